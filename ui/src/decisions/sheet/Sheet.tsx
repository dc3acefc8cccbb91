import { type MouseEvent, type ReactNode, useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "react";
import { useForm } from "../../forms/context";
import { MessageList } from "../../forms/Messages";
import { plural, textWidth } from "../../grid/columns";
import { ROW_HEIGHT, useRowsInSight } from "../../grid/rows";
import { useSession } from "../../store/session";
import { Button, classes, Icon, Menu } from "../../ui";
import { useSize } from "../../ui/useSize";
import type { Match } from "../match";
import { Cursor, openMenu, useEditing } from "./Cursor";
import { at, Commands, type Spot } from "./commands";
import { faultAt, spotOf, useFaultsByLine } from "./faults";
import { Line } from "./Line";
import type { SheetColumn, SheetModel } from "./model";
import "../../grid/grid.css";
import "./sheet.css";

const HEAD_HEIGHT = 32;
const NUMBER_WIDTH = 40;
const ROWS_MEASURED = 200;
const MOST_CHARACTERS = 36;

function widthOf(column: SheetColumn, count: number): number {
  const lengths = Array.from({ length: Math.min(count, ROWS_MEASURED) }, (_, row) => column.text(row).length);
  return Math.max(column.leastWidth ?? 110, textWidth(Math.min(MOST_CHARACTERS, Math.max(0, ...lengths))));
}

/** The cell under the pointer. A row's number has no column. */
function spotUnder({ target }: MouseEvent): { line: number; column?: number } | undefined {
  const cell = target instanceof Element ? target.closest<HTMLElement>("td[data-index], th") : null;
  const { line } = cell?.parentElement?.dataset ?? {};
  if (!cell || line === undefined) return undefined;
  return { line: Number(line), column: cell.dataset.index === undefined ? undefined : Number(cell.dataset.index) };
}

interface SheetProps {
  model: SheetModel;
  match?: Match;
  /** Buttons for the foot. */
  tools?: ReactNode;
  /** Its first column takes the room that would go to notes. */
  narrow?: boolean;
}

/** A list of a rule, edited as in a spreadsheet. */
export function Sheet({ model, match, tools, narrow }: SheetProps): ReactNode {
  const { ruleId, rule } = useForm();
  const [scroller, { width: room, height }] = useSize<HTMLDivElement>();
  const input = useRef<HTMLTextAreaElement>(null);
  const foot = useRef<HTMLDivElement>(null);
  const cursorId = useId();
  const [wanted, select] = useState(at(0, 0));
  const columns = useMemo(() => model.columnsOf(rule), [model, rule]);
  const sheet = new Commands(ruleId, rule, model, columns, wanted, select);
  const { count, selection } = sheet;
  const { cursor } = selection;
  const editing = useEditing(sheet);
  const faults = useFaultsByLine(sheet);
  const { items, above, below } = useRowsInSight(scroller, sheet.lines);
  const needed = useMemo(() => columns.map((column) => widthOf(column, count)), [columns, count]);
  const numberWidth = NUMBER_WIDTH + (count > 99 ? 24 : 0);
  const spare = narrow
    ? Math.max(
        0,
        needed.reduce((left, width) => left - width, room - numberWidth),
      )
    : 0;
  const widths = needed.map((width, index) => width + (index === 0 ? spare : 0));
  const leftOf = (column: number): number => widths.slice(0, column).reduce((sum, width) => sum + width, numberWidth);
  const focus = (): void => input.current?.focus({ preventScroll: true });

  const reveal = (line: number, column?: number): void => {
    const view = scroller.current;
    if (!view) return;
    const near = (now: number, least: number, most: number): number => Math.min(Math.max(now, least), most);
    const top = line * ROW_HEIGHT;
    view.scrollTop = near(view.scrollTop, top + HEAD_HEIGHT + ROW_HEIGHT - view.clientHeight, top);
    if (column !== undefined)
      view.scrollLeft = near(view.scrollLeft, leftOf(column + 1) - view.clientWidth, leftOf(column) - numberWidth);
  };
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a new selection scrolls
  useLayoutEffect(() => {
    const wholeRows = wanted.corner.column === Infinity;
    reveal(selection.corner.line, wholeRows ? undefined : selection.corner.column);
  }, [wanted]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a message below takes room, and must not hide the cursor
  useLayoutEffect(() => {
    if (document.activeElement === input.current) reveal(selection.corner.line);
  }, [height]);
  const litLine = match && spotOf(sheet, match.field)?.line;
  // biome-ignore lint/correctness/useExhaustiveDependencies: only another record scrolls, and not while typing here
  useEffect(() => {
    if (litLine !== undefined && document.activeElement !== input.current) reveal(litLine);
  }, [litLine, match?.label]);

  // The form answers a request for a field first, and knows nothing of cells.
  const latest = useRef(sheet);
  latest.current = sheet;
  const request = useSession((state) => state.focusedField);
  useEffect(() => {
    const spot = request?.ruleId === ruleId && spotOf(latest.current, request.field);
    if (!spot) return;
    select(at(spot.line, spot.column));
    return () => input.current?.focus({ preventScroll: true });
  }, [request, ruleId]);

  const dragging = useRef<"cells" | "rows" | "move">(undefined);
  const onMouseDown = (event: MouseEvent): void => {
    event.preventDefault();
    const spot = spotUnder(event);
    const added = editing.commit();
    focus();
    if (!spot) return;
    const { column } = spot;
    const line = spot.line + Number(added && spot.line > count);
    const inRows = line >= sheet.top && line <= sheet.bottom;
    const inside = inRows && (column === undefined || (column >= sheet.left && column <= sheet.right));
    if (event.button !== 0 && inside) return;
    const grabs = inRows && column === undefined && wanted.corner.column === Infinity && !event.shiftKey;
    dragging.current = grabs ? "move" : column === undefined ? "rows" : "cells";
    window.addEventListener("mouseup", () => (dragging.current = undefined), { once: true });
    if (grabs) return;
    const start: Spot = { line: event.shiftKey ? cursor.line : line, column: column ?? 0 };
    select({
      cursor: event.shiftKey && column !== undefined ? cursor : start,
      corner: { line, column: column ?? Infinity },
    });
    const onTick = event.target instanceof Element && event.target.closest(".sheet-tick");
    if (onTick && event.button === 0 && column !== undefined) sheet.toggle({ line, column });
  };
  const onMouseMove = (event: MouseEvent): void => {
    const spot = dragging.current && event.buttons === 1 && spotUnder(event);
    if (!spot) return;
    const column = dragging.current === "cells" ? (spot.column ?? 0) : Infinity;
    if (dragging.current === "move") sheet.moveRows(spot.line - Math.max(sheet.top, Math.min(spot.line, sheet.bottom)));
    else if (spot.line !== wanted.corner.line || column !== wanted.corner.column)
      select({ cursor, corner: { line: spot.line, column } });
  };

  const here = faults.get(cursor.line) ?? [];
  const faultyRows = [...faults.keys()].filter((line): line is number => line !== undefined && line < count);
  const goToNextFault = (): void => {
    const lines = faultyRows.toSorted((a, b) => a - b);
    const [fault] = faults.get(lines.find((line) => line > cursor.line) ?? lines[0]) ?? [];
    const spot = spotOf(sheet, fault?.field ?? "");
    if (spot) select(at(spot.line, spot.column));
    focus();
  };
  const addRow = (): void => {
    sheet.insertRows(count, 1);
    focus();
  };

  return (
    <div className={classes("sheet", narrow && "narrow")} data-field={model.list}>
      <div className="editable-grid">
        <div ref={scroller} className="grid">
          <table aria-label={model.label} aria-rowcount={sheet.lines + 1} style={{ minWidth: leftOf(columns.length) }}>
            <thead>
              <tr style={{ height: HEAD_HEIGHT }}>
                <th className="grid-number" style={{ width: numberWidth }}>
                  <span className="visually-hidden">Number</span>
                </th>
                {columns.map((column, index) => (
                  // biome-ignore lint/suspicious/noArrayIndexKey: a head must keep the focus while it is renamed
                  <th key={index} className={classes(column.result && "result")} style={{ width: widths[index] }}>
                    <div className={classes("sheet-head", column.numeric && !column.head && "numeric")}>
                      {column.head ?? <span className="grid-name truncate">{column.label}</span>}
                      {column.place && (
                        <Menu
                          items={sheet.columnMenu(index)}
                          trigger={
                            <button type="button" className="sheet-tool" aria-label={`Menu of ${column.label}`}>
                              <Icon name="ellipsis" size={14} />
                            </button>
                          }
                        />
                      )}
                    </div>
                  </th>
                ))}
                <td className="sheet-note" />
              </tr>
            </thead>
            <tbody
              onMouseDown={onMouseDown}
              onMouseMove={onMouseMove}
              onDoubleClick={(event) =>
                spotUnder(event)?.column !== undefined && !columns[cursor.column]?.ticks && editing.begin()
              }
              onContextMenu={({ clientX, clientY }) => openMenu(sheet, { x: clientX, y: clientY })}
            >
              {above > 0 && <tr aria-hidden style={{ height: above }} />}
              {items.map(({ index: line }) => (
                <Line
                  key={line}
                  {...{ sheet, line, cursorId }}
                  faults={faults.get(line) ?? []}
                  lit={line === litLine ? match?.label : undefined}
                />
              ))}
              {below > 0 && <tr aria-hidden style={{ height: below }} />}
            </tbody>
          </table>
          <Cursor
            {...{ sheet, editing, input }}
            cellId={cursorId}
            invalid={faultAt(sheet, here, cursor)?.severity === "error"}
            style={{
              top: HEAD_HEIGHT + cursor.line * ROW_HEIGHT,
              left: leftOf(cursor.column),
              width: widths[cursor.column],
              height: ROW_HEIGHT,
            }}
            onLeave={() => foot.current?.querySelector("button")?.focus()}
          />
        </div>
        <div ref={foot} className="grid-foot">
          <Button small variant="ghost" icon="plus" onClick={addRow}>
            Add {model.noun}
          </Button>
          {tools}
          <span className="spacer" />
          {faultyRows.length > 0 && (
            <Button small variant="ghost" icon="triangle-alert" title="Go to the next one" onClick={goToNextFault}>
              {faultyRows.length} to check
            </Button>
          )}
          <span className="muted sheet-count">{plural(count, model.noun)}</span>
        </div>
      </div>
      <MessageList
        faults={[...new Set([...here, ...(faults.get(count + 1) ?? []), ...(faults.get(undefined) ?? [])])]}
      />
    </div>
  );
}
