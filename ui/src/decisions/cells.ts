/** What people type in the cells of tables and scorecards, and its spelling as an expression. */

import { toExpression } from "../forms/widgets/literals";
import { isNumeric } from "../grid/columns";
import { truthOf } from "../grid/typed";

interface Spelling {
  /** The type of the column, or "" when it is not known. */
  type: string;
  /** The properties that an expression can read. */
  references: ReadonlySet<string>;
}

export type Store = (typed: string, spelling: Spelling) => string;

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?`;
const QUOTED = new RegExp(`^${STRING}$`);
const LITERALS = new RegExp(String.raw`(?:date|datetime)\((${STRING})\)|(${STRING})`, "g");
const PARTS = new RegExp(String.raw`(?:${STRING}|[[(][^\])]*[\])]|[^,])+`, "g");
const SPAN = new RegExp(String.raw`^(${NUMBER})\s*(?:-|–|to)\s*(${NUMBER})$`);
const REFERENCES = /(?<=^|[\s(=<>[,+*/-]|\.\.)(?:Primary|Param)?(?:\.(?:[\p{L}_][\p{L}\p{N}_]*|`[^`]*`))+/gu;
const OPERATORS: Record<string, string> = { "≥": ">=", "≤": "<=", "≠": "!=", "<>": "!=" };

const readsProperty = (text: string, { references }: Spelling): boolean =>
  (text.match(REFERENCES) ?? []).some((reference) => references.has(reference));

/** An output. In a text column, an expression starts with `=` or reads a property. */
export function storeValue(typed: string, spelling: Spelling): string {
  const text = typed.trim();
  if (text.startsWith("=")) return text.slice(1).trim();
  if (text === "null" || QUOTED.test(text) || isNumeric(spelling.type) || readsProperty(text, spelling)) return text;
  if (spelling.type === "boolean") return String(truthOf(text) ?? text);
  if (spelling.type.startsWith("date") && !/^\d/.test(text)) return text;
  return toExpression(text, spelling.type, false);
}

function storeTest(part: string, spelling: Spelling): string {
  const value = (text = ""): string => storeValue(text, spelling);
  const [, sign = "", rest = ""] = /^(<=|>=|!=|<>|==|[<>=≥≤≠]|)\s*(.*)$/s.exec(part) ?? [];
  const operator = OPERATORS[sign] ?? sign;
  if (operator.startsWith("=")) return value(rest);
  if (operator === "!=") return `!= ${value(rest)}`;
  // Categories such as "<5 years" are common, so text is ordered only against a value in quotes.
  if (["text", ""].includes(spelling.type)) return /^[<>[(]=?[\s.]*"/.test(part) ? part : value(part);
  if (operator !== "") return `${operator} ${value(rest)}`;
  const [, open, low, high, close] = /^([[(])(.*?)\.\.(.*)([\])])$/s.exec(part) ?? [];
  if (open) return `${open}${value(low)}..${value(high)}${close}`;
  // As arithmetic, 18-65 would match -47 in silence.
  const [, from, to] = SPAN.exec(part) ?? /^(.*?)\.\.(.*)$/s.exec(part) ?? [];
  if (from !== undefined) return `[${value(from)}..${value(to)}]`;
  return /^[\d.]+\+$/.test(part) ? `>= ${part.slice(0, -1)}` : value(part);
}

/** Drops the commas of `>= 1,500` and `2,000`, which would make lists. `100,200` stays one. */
function withoutThousands(text: string): string {
  if (/\p{L}/u.test(text)) return text;
  const join = (digits: string): string =>
    /^[<>≥≤[(]|\.\.|\d\s*[-–+]/.test(text) || digits.includes(",0") ? digits.replaceAll(",", "") : digits;
  return text.replace(/(?<!\d|\d\.)\d{1,3}(?:,\d{3})+(?!\d)/g, join);
}

/** A condition: values, comparisons and ranges, with commas between them. */
export function storeCondition(typed: string, spelling: Spelling): string {
  const text = typed.trim();
  if (text === "-" || text === "*") return "";
  if (/^=(?!=).*(\(|\.[\p{L}`])/su.test(text)) return text.slice(1).trim();
  const parts = (isNumeric(spelling.type) ? withoutThousands(text) : text).match(PARTS) ?? [];
  return parts.flatMap((part) => (part.trim() === "" ? [] : storeTest(part.trim(), spelling))).join(", ");
}

function unquoted(literal: string): string {
  try {
    return JSON.parse(literal);
  } catch {
    return literal;
  }
}

/** The plainest text that `store` turns into this expression again. */
export function shown(stored: string, spelling: Spelling, store: Store): string {
  const tight = (text: string): string => text.replace(new RegExp(`(${STRING})|\\s+`, "g"), "$1");
  const plain = stored.replace(LITERALS, (_, date, text) => unquoted(date ?? text));
  const fits = (text: string): boolean => !/[\n\r]/.test(text) && tight(store(text, spelling)) === tight(stored);
  return [plain, stored].find(fits)?.trim() ?? `=${stored}`;
}

const LOOKS: [type: string, looks: RegExp][] = [
  ["date", /^(?:[\s<>=!≥≤[\](),.]|\d{4}-\d\d-\d\d)+$/],
  ["double", /^(?!.*(?<![\d.,])0\d)(?=.*\d)[\s\d<>=!≥≤[\](),.+–-]+$/],
  ["boolean", /^(?:true|false)$/i],
];

/** The type of a column that no property gives one: that of its stored values, or else of what is typed. */
export function likelyType(stored: string[], typed: string[], references: Spelling["references"]): string {
  const isValue = (text: string): boolean =>
    !["", "null", "-", "*"].includes(text) && !readsProperty(text, { type: "", references });
  for (const text of stored.filter(isValue)) {
    const [, date, string] = /^[^"\p{L}]*(?:(date|datetime)\(|("))/u.exec(text) ?? [];
    const type = date ?? (string ? "text" : LOOKS.slice(1).find(([, looks]) => looks.test(text))?.[0]);
    if (type) return type;
  }
  const values = typed.map((text) => text.trim()).filter((text) => isValue(text) && !text.startsWith("="));
  if (values.length === 0) return "";
  return LOOKS.find(([, looks]) => values.every((text) => looks.test(text)))?.[0] ?? "text";
}
