import { create } from "zustand";

/** The record that entered the previewed shape and became the selected row. Expressions show their value for it. */
interface SelectedRecord {
  ruleId: string;
  shapeId: string | null;
  class: string | null;
  /** Its row in the grid, from 1. */
  number: number;
  /** JSON text. */
  record: string;
  /** In a decision strategy the record is a result, and this is its customer. */
  customer?: string;
  /** What it became, for the main output. */
  output?: string;
}

export const useSelectedRecord = create<SelectedRecord | null>(() => null);
