/** A strategy is previewed for a sample of customers, or for a chosen one. */

import { type ReactNode, useState } from "react";
import { create } from "zustand";
import type { Table } from "../api/generated";
import { Picker } from "../forms/Picker";
import { useRule } from "../store/document";

const useChosen = create<Record<string, string>>(() => ({}));

/** The chosen customer's SubjectID, or else nothing. */
export function useChosenCustomer(ruleId: string): string {
  const hasSubject = !!useRule(ruleId)?.subject;
  return useChosen((all) => (hasSubject && all[ruleId]) || "");
}

const subjectsIn = (table: Table | undefined): string[] =>
  table?.records.flatMap((record) => JSON.parse(record).SubjectID ?? []) ?? [];

/** Offers the customers that the sample has shown. Any other can be typed. */
export function CustomerPicker({ ruleId, shown }: { ruleId: string; shown: Table | undefined }): ReactNode {
  const hasSubject = !!useRule(ruleId)?.subject;
  const chosen = useChosenCustomer(ruleId);
  const [seen, setSeen] = useState<string[]>([]);
  const subjects = [...new Set([...seen, ...subjectsIn(shown), ...(chosen ? [chosen] : [])])];
  const pick = (subject: string): void => {
    setSeen(subjects);
    useChosen.setState({ [ruleId]: subject });
  };
  if (!hasSubject) return null;
  return (
    <span className="customer-picker">
      <Picker
        label="Customer"
        value={chosen}
        options={[{ value: "", label: "All customers" }, ...subjects.map((value) => ({ value }))]}
        custom={(typed) => ({ value: typed, label: `Customer ${typed}` })}
        onPick={pick}
      />
    </span>
  );
}

const LEADING = ["SubjectID", "Name", "Rank", "Priority", "Propensity"];

/** Every result has many properties. Those that tell results apart come first, and those that nothing has set last. */
export function withTellingFirst(table: Table): Table {
  const records = table.records.map((record): Record<string, unknown> => JSON.parse(record));
  const rank = (name: string): number => {
    if (records.every((record) => record[name] == null)) return LEADING.length + 2;
    return LEADING.includes(name) ? LEADING.indexOf(name) : LEADING.length + Number(name === "InteractionID");
  };
  const ranked = table.schema.properties.map((property) => ({ property, rank: rank(property.name) }));
  const properties = ranked.sort((a, b) => a.rank - b.rank).map(({ property }) => property);
  return { ...table, schema: { ...table.schema, properties } };
}
