/** The plain values of a condition's rows, and their spelling in an expression. */

import { baseType, isNumeric } from "../../grid/columns";

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const NUMBER = String.raw`-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?`;
const LITERAL = new RegExp(String.raw`(?:date|datetime)\((${STRING})\)|(${STRING})|(${NUMBER})`, "g");

function spell(plain: string, type: string): string {
  if (isNumeric(type) && new RegExp(`^${NUMBER}$`).test(plain.trim())) return plain.trim();
  const base = baseType(type);
  return base === "date" || base === "datetime" ? `${base}(${JSON.stringify(plain.trim())})` : JSON.stringify(plain);
}

/** Whatever is typed ends up as one literal, or as a list of them, and never as more of the condition. */
export function toExpression(plain: string, type: string, several: boolean): string {
  if (!several) return plain === "" ? "" : spell(plain, type);
  const items = plain
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
  return items.length === 0 ? "" : `[${items.map((item) => spell(item, type)).join(", ")}]`;
}

/** Undefined when no plain value spells this expression. */
export function toPlain(expression: string, type: string, several: boolean): string | undefined {
  try {
    const items = [...expression.matchAll(LITERAL)].map(
      ([, date, text, number]): string => number ?? JSON.parse(date ?? text ?? ""),
    );
    const plain = items.join(", ");
    const tight = (text: string): string => text.replace(new RegExp(`(${STRING})|\\s+`, "g"), "$1");
    return !/[\n\r]/.test(plain) && tight(toExpression(plain, type, several)) === tight(expression) ? plain : undefined;
  } catch {
    return undefined;
  }
}
