import { type ReactNode, useMemo } from "react";
import { isObject, type Json, type JsonObject } from "../api/json";
import { TypeSettings } from "../editors/TypeSettings";
import { useForm } from "../forms/context";
import { useWrite } from "../forms/Field";
import { Messages } from "../forms/Messages";
import { Segments } from "../forms/Segments";
import { listOf } from "../forms/schema";
import { namesake } from "../forms/widgets/mappings";
import { newProperty, referenceTo } from "../forms/widgets/names";
import { cellText, textWidth } from "../grid/columns";
import { editRule } from "../store/document";
import type { Rule } from "../store/rules";
import { Button } from "../ui";
import { storeCondition, storeValue } from "./cells";
import {
  ClassIfUnknown,
  expressionColumn,
  type Known,
  NamePicker,
  plainName,
  Tested,
  useKnown,
} from "./expressionColumn";
import { useMatch } from "./match";
import { type ColumnList, OTHERWISE, type SheetColumn, type SheetModel, shift } from "./sheet/model";
import { Sheet } from "./sheet/Sheet";

const INPUTS = { heads: "inputs", cells: "when", noun: "condition" } as const;
const OUTPUTS = { heads: "outputs", cells: "then", noun: "result" } as const;
type Side = typeof INPUTS | typeof OUTPUTS;

const HITS = [
  { value: "first", label: "First matching row" },
  { value: "all", label: "Every matching row" },
];

const headsOf = (rule: Rule, side: Side): string[] => listOf(rule[side.heads]).map(cellText);

/** The list under a key, made or padded to this length. */
function cellsIn(holder: JsonObject, key: string, length: number): Json[] {
  if (!Array.isArray(holder[key])) holder[key] = [];
  const cells = listOf(holder[key]);
  while (cells.length < length) cells.push("");
  return cells;
}

function columnList(rule: Rule, side: Side): ColumnList {
  const change = (draft: Rule, apply: (cells: Json[]) => void): void => {
    const size = headsOf(draft, side).length;
    for (const row of listOf(draft.rows).filter(isObject)) apply(cellsIn(row, side.cells, size));
    if (side === OUTPUTS && draft.otherwise != null) apply(cellsIn(draft, "otherwise", size));
    apply(cellsIn(draft, side.heads, size));
  };
  return {
    noun: side.noun,
    size: headsOf(rule, side).length,
    insert: (draft, at) => change(draft, (cells) => cells.splice(at, 0, "")),
    remove: (draft, at) => change(draft, (cells) => cells.splice(at, 1)),
    move: (draft, from, to) => change(draft, (cells) => shift(cells, from, to)),
  };
}

function columnsOn(rule: Rule, side: Side, known: Known): SheetColumn[] {
  const among = columnList(rule, side);
  const result = side === OUTPUTS;
  const settable = known.properties.filter(({ reference }) => reference.startsWith("."));
  return headsOf(rule, side).map((expression, index) => {
    const head = `${side.heads}/${index}`;
    const name = `${result ? "Result" : "Condition"} ${index + 1}`;
    const cells = expressionColumn(rule, known, {
      list: "rows",
      type: known.typeAt(rule, head),
      store: result ? storeValue : storeCondition,
      field: (row) =>
        row !== OTHERWISE ? `rows/${row}/${side.cells}/${index}` : result ? `otherwise/${index}` : undefined,
      put(draft, row, text) {
        const holder = row === OTHERWISE ? draft : listOf(draft.rows)[row];
        if (!isObject(holder)) return;
        const line = cellsIn(holder, row === OTHERWISE ? "otherwise" : side.cells, among.size);
        line[index] = text;
        if (row === OTHERWISE && line.every((cell) => cell === "")) delete draft.otherwise;
      },
    });
    return {
      ...cells,
      // Comparisons and ranges read better from the left.
      numeric: result && cells.numeric,
      label: plainName(expression) || name,
      result,
      placeholder: result ? "unchanged" : "any",
      leastWidth: Math.min(280, Math.max(150, textWidth(plainName(expression).length) + 84)),
      place: { among, index },
      head: (
        <>
          <span className="sheet-word">{result ? "Set" : index === 0 ? "If" : "and"}</span>
          {result ? (
            <NamePicker field={head} label={name} properties={settable} custom={newProperty} />
          ) : (
            <Tested field={head} label={name} />
          )}
        </>
      ),
    };
  });
}

/** Headings name the present columns or, in a table that is still blank, make them. */
function takeHeadings(rule: Rule, line: string[], known: Known): number[] | undefined {
  const heads = [...headsOf(rule, INPUTS), ...headsOf(rule, OUTPUTS)];
  const names = heads.map((head) => plainName(head).toLowerCase());
  if (names.join("\t") === line.join("\t").toLowerCase()) return [...line.keys()];
  const places = line.map((text) => (text === "" ? -1 : names.indexOf(text.trim().toLowerCase())));
  if (!places.includes(-1) && new Set(places).size === line.length) return places;

  const found = line.map((text) => namesake(text, known.properties));
  const written = listOf(rule.rows).flatMap((row) =>
    isObject(row) ? [listOf(row.when), listOf(row.then)].flat() : [],
  );
  const blank = [...heads, ...written, ...listOf(rule.otherwise)].every((text) => text === "");
  if (!blank || line.length < 2 || found[0] === undefined) return undefined;
  const tests = found.includes(undefined) ? found.indexOf(undefined) : line.length - 1;
  const references = line.map((text, index) => found[index] ?? (text.trim() && referenceTo(text.trim())));
  [rule.inputs, rule.outputs] = [references.slice(0, tests), references.slice(tests)];
  rule.rows = listOf(rule.rows).map(() => blankRow(rule));
  delete rule.otherwise;
  return [...line.keys()];
}

const blankRow = (rule: Rule): Json =>
  Object.fromEntries([INPUTS, OUTPUTS].map((side) => [side.cells, headsOf(rule, side).map(() => "")]));

const tableModel = (known: Known): SheetModel => ({
  label: "Rows",
  list: "rows",
  noun: "row",
  otherwise: "otherwise",
  columnsOf: (rule) => [...columnsOn(rule, INPUTS, known), ...columnsOn(rule, OUTPUTS, known)],
  blankRow,
  lastColumns: (rule) => columnList(rule, OUTPUTS),
  takeHeadings: (rule, line) => takeHeadings(rule, line, known),
});

export function HitPolicy(): ReactNode {
  const write = useWrite()("hit");
  return (
    <Segments
      label="Rows to apply"
      value={cellText(useForm().rule.hit) || "first"}
      options={HITS}
      onChange={(hit) => write(hit === "first" ? undefined : hit)}
    />
  );
}

export function TableEditor(): ReactNode {
  const { ruleId, rule } = useForm();
  const known = useKnown();
  const model = useMemo(() => tableModel(known), [known]);
  const tools = [INPUTS, OUTPUTS].map((side) => {
    const { noun, size, insert } = columnList(rule, side);
    const add = () => editRule(ruleId, `Add ${noun}`, (draft) => insert(draft, size));
    return (
      <Button key={noun} small variant="ghost" icon="plus" onClick={add}>
        Add {noun}
      </Button>
    );
  });
  const isNew = [...headsOf(rule, INPUTS), ...headsOf(rule, OUTPUTS)].every((head) => head === "");
  return (
    <>
      <ClassIfUnknown />
      <Sheet model={model} match={useMatch(ruleId)} tools={tools} />
      <p className="help">
        {isNew && "Choose what to test and what to set, or paste a table from a spreadsheet with its headings. "}A
        condition is a value, a list such as <code>NL, BE</code>, a comparison such as <code>&gt;= 18</code> or a range
        such as <code>18..65</code>. Start an expression with <code>=</code>.
      </p>
      <Messages field="inputs" />
      <Messages field="outputs" />
      <TypeSettings except={["inputs", "outputs", "rows", "otherwise", "hit"]} />
    </>
  );
}
