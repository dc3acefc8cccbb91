import type { Diagnostic } from "../../api/generated";
import { useMessages } from "../../forms/context";
import type { Commands, Spot } from "./commands";

const isWithin = (field: string, outer: string | undefined): boolean =>
  field === outer || field.startsWith(`${outer}/`);

/** The line that a field is on. */
function lineOf({ model, count }: Commands, field: string): number | undefined {
  if (isWithin(field, model.otherwise)) return count + 1;
  return field.startsWith(`${model.list}/`) ? Number.parseInt(field.slice(model.list.length + 1), 10) : undefined;
}

/** The cell of a field, or else the first on its line. */
export function spotOf(sheet: Commands, field: string): Spot | undefined {
  const line = lineOf(sheet, field);
  if (line === undefined) return undefined;
  const column = sheet.columns.findIndex((_, index) => isWithin(field, sheet.fieldAt({ line, column: index })));
  return { line, column: Math.max(0, column) };
}

/** The sheet's errors and warnings by line. Those of the whole list are under undefined. */
export function useFaultsByLine(sheet: Commands): Map<number | undefined, Diagnostic[]> {
  const { list, otherwise = list } = sheet.model;
  const byLine = new Map<number | undefined, Diagnostic[]>();
  const faults = new Set([...useMessages(list), ...useMessages(otherwise)]);
  for (const fault of faults) {
    const line = lineOf(sheet, fault.field ?? "");
    byLine.set(line, [...(byLine.get(line) ?? []), fault]);
  }
  return byLine;
}

/** The fault of a cell, as opposed to one of its neighbours or its whole row. */
export const faultAt = (sheet: Commands, faults: Diagnostic[], spot: Spot): Diagnostic | undefined =>
  faults.find(({ field }) => isWithin(field ?? "", sheet.fieldAt(spot)));
