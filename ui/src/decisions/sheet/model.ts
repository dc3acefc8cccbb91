/** What a sheet needs to know about the list that it edits. Functions that take a rule change it in place. */

import type { ReactNode } from "react";
import type { Json } from "../../api/json";
import { getAt, setAt } from "../../api/pointer";
import { listOf } from "../../forms/schema";
import { cellText, isNumeric } from "../../grid/columns";
import type { Rule } from "../../store/rules";

/** The row number of the Otherwise row. */
export const OTHERWISE = -1;

export type Entry = [row: number, text: string];

/** Columns that can be added, removed and moved among each other. */
export interface ColumnList {
  noun: string;
  size: number;
  insert(rule: Rule, at: number): void;
  remove(rule: Rule, at: number): void;
  move(rule: Rule, from: number, to: number): void;
}

export interface SheetColumn {
  label: string;
  /** Takes the place of the label. */
  head?: ReactNode;
  /** Whether it holds results, as opposed to tests. */
  result?: boolean;
  numeric?: boolean;
  /** Whether its cells are ticks, with the texts "true" and "false". */
  ticks?: boolean;
  /** What an empty cell means. */
  placeholder?: string;
  leastWidth?: number;
  /** Undefined where the Otherwise row has no cell. */
  field(row: number): string | undefined;
  text(row: number): string;
  write(rule: Rule, entries: Entry[]): void;
  place?: { among: ColumnList; index: number };
}

export interface SheetModel {
  label: string;
  /** The field of the list of rows. */
  list: string;
  noun: string;
  /** The field of the Otherwise row, if there is one. */
  otherwise?: string;
  columnsOf(rule: Rule): SheetColumn[];
  blankRow(rule: Rule): Json;
  /** The columns that grow when a paste is too wide. */
  lastColumns?(rule: Rule): ColumnList;
  /** If a pasted line names columns, makes those that are missing and gives the place of each. */
  takeHeadings?(rule: Rule, line: string[], below: string[][]): number[] | undefined;
}

export const rowsOf = (rule: Rule, list: string): Json[] => listOf(getAt(rule, list));

/** A column whose cells hold values, not expressions. */
export function valueColumn(
  rule: Rule,
  look: Pick<SheetColumn, "label" | "field"> & Partial<SheetColumn>,
  type: string,
  store: (text: string) => Json | undefined,
): SheetColumn {
  return {
    numeric: isNumeric(type),
    text: (row) => cellText(getAt(rule, look.field(row) ?? "")),
    write(draft, entries) {
      for (const [row, text] of entries) setAt(draft, look.field(row) ?? "", store(text));
    },
    ...look,
  };
}

/** Moves one item of a list, in place. */
export function shift<T>(items: T[], from: number, to: number): void {
  items.splice(to, 0, ...items.splice(from, 1));
}
