/** Which row or branch the record that is selected in Preview took. */

import type { Table } from "../api/generated";
import { getKey, isObject, type Json, parse, setKey, stringify, textOf } from "../api/json";
import { useSelectedRecord } from "../preview/selection";
import { nameOf, type Rule, type Rules, shapesOf, typeOf } from "../store/rules";

const MATCHED = "Matched at";
const TYPES = ["decision_table", "decision_tree", "scorecard", "predictive_model"];

export const isBusinessRule = (rule: Rule | undefined): boolean => TYPES.includes(typeOf(rule));

export const isUnused = (rule: Rule | undefined, rules: Rules): boolean =>
  isBusinessRule(rule) &&
  !Object.values(rules)
    .flatMap(shapesOf)
    .some((shape) => shape.kind === typeOf(rule) && shape.rule === nameOf(rule));

export interface Match {
  field: string;
  /** The record's name. */
  label: string;
}

/** `1.2` for `branches/0/branches/1`. */
export const numberOf = (field: string): string =>
  (field.match(/\d+/g) ?? []).map((index) => Number(index) + 1).join(".");

/** The selected record as this rule left it. */
export function useOutcome(ruleId: string): { label: string; record: Json } | undefined {
  const selected = useSelectedRecord();
  if (selected?.ruleId !== ruleId || selected.output === undefined) return undefined;
  return { label: `Record ${selected.number}`, record: parse(selected.output) };
}

export function useMatch(ruleId: string): Match | undefined {
  const outcome = useOutcome(ruleId);
  const field = textOf(getKey(outcome?.record, MATCHED));
  return outcome && field !== "" ? { field, label: outcome.label } : undefined;
}

/** The records with "Row 3" in place of `rows/2`. */
export function withNamedMatches(table: Table): Table {
  const name = (text: string): string => {
    const record = parse(text);
    const field = textOf(getKey(record, MATCHED));
    if (field === "" || !isObject(record)) return text;
    const noun = field.startsWith("rows") ? "Row" : "Branch";
    setKey(record, MATCHED, field === "otherwise" ? "Otherwise" : `${noun} ${numberOf(field)}`);
    return stringify(record);
  };
  return { ...table, records: table.records.map(name) };
}
