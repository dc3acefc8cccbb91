/** The edits of a sheet. Its lines are the rows, then an empty one to type a new row in, then Otherwise. */

import { current } from "immer";
import { clone } from "../../api/json";
import { setAt } from "../../api/pointer";
import { editRule } from "../../store/document";
import type { Rule } from "../../store/rules";
import { type MenuEntry, toast } from "../../ui";
import { type Entry, OTHERWISE, rowsOf, type SheetColumn, type SheetModel } from "./model";

export interface Spot {
  line: number;
  column: number;
}

/** The cursor, and the far corner of what is selected with it. For whole rows, the corner's column is infinite. */
export interface Selection {
  cursor: Spot;
  corner: Spot;
}

export const at = (line: number, column: number): Selection => ({ cursor: { line, column }, corner: { line, column } });

const through = (first: number, last: number): number[] =>
  Array.from({ length: Math.max(0, last - first + 1) }, (_, index) => first + index);

export class Commands {
  readonly count: number;
  readonly lines: number;
  readonly selection: Selection;
  readonly top: number;
  readonly bottom: number;
  readonly left: number;
  readonly right: number;

  constructor(
    private readonly ruleId: string,
    rule: Rule,
    readonly model: SheetModel,
    readonly columns: SheetColumn[],
    private readonly wanted: Selection,
    readonly select: (selection: Selection) => void,
  ) {
    this.count = rowsOf(rule, model.list).length;
    this.lines = this.count + (model.otherwise === undefined ? 1 : 2);
    const [cursor, corner] = [this.within(wanted.cursor), this.within(wanted.corner)];
    this.selection = { cursor, corner };
    [this.top, this.bottom] = [Math.min(cursor.line, corner.line), Math.max(cursor.line, corner.line)];
    [this.left, this.right] = [Math.min(cursor.column, corner.column), Math.max(cursor.column, corner.column)];
  }

  within({ line, column }: Spot): Spot {
    const clamp = (index: number, size: number): number => Math.max(0, Math.min(index, size - 1));
    return { line: clamp(line, this.lines), column: clamp(column, this.columns.length) };
  }

  rowAt = (line: number): number => (line > this.count ? OTHERWISE : line);
  fieldAt = ({ line, column }: Spot): string | undefined => this.columns[column]?.field(this.rowAt(line));
  textAt = (spot: Spot): string =>
    spot.line === this.count || this.fieldAt(spot) === undefined
      ? ""
      : (this.columns[spot.column]?.text(this.rowAt(spot.line)) ?? "");

  /** The selected lines, without the empty one. */
  private selectedLines = (): number[] => through(this.top, this.bottom).filter((line) => line !== this.count);
  /** How many of the selected lines are rows of the list. */
  selectedRows = (): number => Math.max(0, Math.min(this.bottom + 1, this.count) - this.top);

  selectedTexts = (): string[][] =>
    this.selectedLines().map((line) => through(this.left, this.right).map((column) => this.textAt({ line, column })));

  private edit(label: string, recipe: (rule: Rule) => void, mergeKey?: string): boolean {
    return editRule(this.ruleId, label, recipe, mergeKey);
  }

  private splice(rule: Rule, start: number, removed: number, added: number): void {
    const [before, blank] = [current(rule), this.model.blankRow(rule)];
    const [rows, blanks] = [rowsOf(before, this.model.list), through(1, added).map(() => clone(blank))];
    setAt(rule, this.model.list, [...rows.slice(0, start), ...blanks, ...rows.slice(start + removed)]);
  }

  /** Writes a text for each of these rows in each of these columns, adding the rows that are missing. */
  private write(rule: Rule, rows: number[], columns: number[], text: (down: number, across: number) => string): void {
    const missing = (rows.findLast((row) => row !== OTHERWISE) ?? -1) + 1 - this.count;
    if (missing > 0) this.splice(rule, this.count, 0, missing);
    const all = this.model.columnsOf(current(rule));
    for (const [across, index] of columns.entries()) {
      const entries = rows.map((row, down): Entry => [row, text(down, across)]);
      const column = all[index];
      column?.write(
        rule,
        entries.filter(([row]) => column.field(row) !== undefined),
      );
    }
  }

  private fill(label: string, lines: number[], text: (down: number, across: number) => string): void {
    this.edit(label, (rule) => this.write(rule, lines.map(this.rowAt), through(this.left, this.right), text));
  }

  /** Gives whether it added a row. */
  type(spot: Spot, text: string): boolean {
    if (text === this.textAt(spot)) return false;
    const done = this.edit("Edit cell", (rule) => this.write(rule, [this.rowAt(spot.line)], [spot.column], () => text));
    return done && spot.line === this.count;
  }

  toggle = (spot: Spot): void => void this.type(spot, String(this.textAt(spot) !== "true"));
  clear = (): void => this.fill("Clear cells", this.selectedLines(), () => "");

  /** One selected line is filled from the line above it. */
  fillDown = (): void => {
    const from = this.top === this.bottom ? Math.min(this.top, this.count) - 1 : this.top;
    const lines = this.top === this.bottom ? [this.top] : this.selectedLines().slice(1);
    if (from >= 0)
      this.fill("Fill down", lines, (_, across) => this.textAt({ line: from, column: this.left + across }));
  };

  paste(pasted: string[][]): void {
    const [first = [], ...rest] = pasted;
    if (rest.length === 0 && first.length === 1) {
      this.fill("Paste", this.top === this.bottom ? [this.top] : this.selectedLines(), () => first[0] ?? "");
      return;
    }
    const top = Math.min(this.top, rest.length > 0 ? this.count : this.top);
    this.edit("Paste", (rule) => {
      const named = rest.length > 0 ? this.model.takeHeadings?.(rule, first, rest) : undefined;
      const lines = named ? rest : pasted;
      const width = lines.reduce((most, line) => Math.max(most, line.length), 0);
      const columns = named ?? through(this.left, this.left + width - 1);
      this.widen(rule, Math.max(...columns) + 1);
      const rows = top > this.count ? [OTHERWISE] : through(top, top + lines.length - 1);
      this.write(rule, rows, columns, (down, across) => lines[down]?.[across] ?? "");
      this.select({
        cursor: { line: top, column: Math.min(...columns) },
        corner: { line: top + rows.length - 1, column: Math.max(...columns) },
      });
    });
  }

  private widen(rule: Rule, wanted: number): void {
    const missing = wanted - this.model.columnsOf(current(rule)).length;
    const last = this.model.lastColumns?.(current(rule));
    if (missing > 0 && !last) toast("The pasted cells that are right of the last column were left out.", "note");
    for (let added = 0; added < missing; added++) last?.insert(rule, last.size + added);
  }

  insertRows(start: number, count = Math.max(1, this.selectedRows())): void {
    const line = Math.min(start, this.count);
    if (this.edit(`Add ${this.model.noun}`, (rule) => this.splice(rule, line, 0, count))) this.select(at(line, 0));
  }

  deleteRows = (): void => {
    const done = this.edit(`Delete ${this.model.noun}`, (rule) => this.splice(rule, this.top, this.selectedRows(), 0));
    if (done) this.select(at(this.top, this.left));
  };

  moveRows(wanted: number): void {
    const size = this.selectedRows();
    const by = Math.max(-this.top, Math.min(wanted, this.count - this.top - size));
    if (size === 0 || by === 0) return;
    const move = (rule: Rule): void => {
      const rows = rowsOf(current(rule), this.model.list);
      const others = rows.toSpliced(this.top, size);
      const moved = [
        others.slice(0, this.top + by),
        rows.slice(this.top, this.top + size),
        others.slice(this.top + by),
      ];
      setAt(rule, this.model.list, moved.flat());
    };
    if (!this.edit(`Move ${this.model.noun}`, move, `${this.ruleId} ${this.model.list}`)) return;
    const { cursor, corner } = this.wanted;
    this.select({ cursor: { ...cursor, line: this.top + by }, corner: { ...corner, line: this.top + by + size - 1 } });
  }

  moveColumn(column: number, by: number): void {
    const { among, index = 0 } = this.columns[column]?.place ?? {};
    if (!among || index + by < 0 || index + by >= among.size) return;
    const done = this.edit(`Move ${among.noun}`, (rule) => among.move(rule, index, index + by));
    if (done) this.select(at(this.selection.cursor.line, column + by));
  }

  rowMenu(): MenuEntry[] {
    const disabled = this.selectedRows() === 0;
    const noun = this.model.noun + (this.selectedRows() > 1 ? "s" : "");
    return [
      { label: `Insert ${noun} above`, icon: "plus", run: () => this.insertRows(this.top) },
      { label: `Insert ${noun} below`, icon: "plus", run: () => this.insertRows(this.bottom + 1) },
      { label: "Move up", icon: "arrow-up", keys: "Alt+↑", disabled, run: () => this.moveRows(-1) },
      { label: "Move down", icon: "arrow-down", keys: "Alt+↓", disabled, run: () => this.moveRows(1) },
      { label: "Fill down", icon: "arrow-down-to-line", run: this.fillDown },
      { label: `Delete ${noun}`, icon: "trash-2", danger: true, disabled, run: this.deleteRows },
    ];
  }

  columnMenu(column: number): MenuEntry[] {
    const place = this.columns[column]?.place;
    if (!place) return [];
    const { among, index } = place;
    const insert = (to: number) => () => this.edit(`Add ${among.noun}`, (rule) => among.insert(rule, to));
    const remove = () => this.edit(`Delete ${among.noun}`, (rule) => among.remove(rule, index));
    const move = (by: number) => () => this.moveColumn(column, by);
    return [
      { label: `Insert ${among.noun} left`, icon: "plus", run: insert(index) },
      { label: `Insert ${among.noun} right`, icon: "plus", run: insert(index + 1) },
      { label: "Move left", icon: "arrow-left", keys: "Alt+←", disabled: index === 0, run: move(-1) },
      { label: "Move right", icon: "arrow-right", keys: "Alt+→", disabled: index === among.size - 1, run: move(1) },
      { label: `Delete ${among.noun}`, icon: "trash-2", danger: true, run: remove },
    ];
  }
}
