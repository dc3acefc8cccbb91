import { useVirtualizer } from "@tanstack/react-virtual";
import {
  type ComponentProps,
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
} from "react";
import type { Profile } from "../api/generated";
import { getKey, type Json } from "../api/json";
import { classes } from "../ui";
import { ColumnProfile, coverageOf } from "./ColumnProfile";
import { type Column, formatCount, isNumeric, widthOf } from "./columns";
import { useRowsInSight } from "./rows";
import { Value } from "./Value";
import "./grid.css";

const NUMBER_WIDTH = 48;
const PROFILE_WIDTH = 88;
const PROFILE_HEIGHT = 30;
const ROWS_MEASURED = 2000;
const KEY_STEPS: Record<string, number> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

export interface GridProps {
  label: string;
  columns: Column[];
  records: Json[];
  /** The records that the columns must be wide enough for, where those are not the ones shown. */
  measured?: Json[];
  /** Adds a row of column profiles below the headings, which stays empty until there is one. */
  profiled?: { profile: Profile | undefined };
  /** How many records come before the first one. */
  offset?: number;
  /** The names of the columns to mark. */
  changed?: string[];
  selected?: number;
  onSelect?(row: number): void;
  renderCell?(row: number, column: Column): ReactNode;
  renderRowTool?(row: number): ReactNode;
  /** What a column's heading does, if anything. */
  headingProps?(column: Column): ComponentProps<"th">;
}

/** Records in typed columns. Only the rows and columns in sight are in the page. */
export function Grid(props: GridProps): ReactNode {
  const { label, columns, records, offset = 0, changed = [], selected, onSelect, renderCell, renderRowTool } = props;
  const scroller = useRef<HTMLElement>(null);
  const { measured = records, profiled } = props;
  const headRows = profiled ? 2 : 1;
  const least = profiled ? PROFILE_WIDTH : 0;
  const widths = useMemo(() => {
    const first = measured.slice(0, ROWS_MEASURED);
    return columns.map((column) => Math.max(least, widthOf(column, first)));
  }, [columns, measured, least]);
  const numberWidth = Math.max(NUMBER_WIDTH, formatCount(offset + records.length).length * 8 + 16);
  const { rows, items, above, below } = useRowsInSight(scroller, records.length, profiled ? PROFILE_HEIGHT : 0);
  const across = useVirtualizer({
    getScrollElement: () => scroller.current,
    useFlushSync: false,
    horizontal: true,
    count: columns.length,
    estimateSize: (index) => widths[index] ?? 0,
    overscan: 12,
    paddingStart: numberWidth,
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: the virtualiser keeps widths until it is told to measure
  useLayoutEffect(() => across.measure(), [across, widths]);
  useEffect(() => {
    if (selected !== undefined && selected >= 0) rows.scrollToIndex(selected);
  }, [rows, selected]);

  // What a shape changed is what its preview is for, and new columns are at the far right.
  const newest = columns.findLastIndex(({ name }) => changed.includes(name));
  const allChanged = columns.every(({ name }) => changed.includes(name));
  useEffect(() => {
    if (newest >= 0 && !allChanged) across.scrollToIndex(newest);
  }, [across, newest, allChanged]);

  const shown = across.getVirtualItems().flatMap(({ index }) => {
    const column = columns[index];
    if (!column) return [];
    const className = classes(isNumeric(column.type) && "numeric", changed.includes(column.name) && "changed");
    return [{ column, className, width: widths[index] }];
  });
  const skipped = (across.getVirtualItems()[0]?.start ?? 0) - numberWidth;

  const onKeyDown = (event: KeyboardEvent): void => {
    const step = KEY_STEPS[event.key];
    if (!step || !onSelect || event.target !== event.currentTarget) return;
    event.preventDefault();
    onSelect(Math.max(0, Math.min(records.length - 1, (selected ?? -1) + step)));
  };

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the arrow keys choose a record
    <section ref={scroller} className="grid" aria-label={label} tabIndex={0} onKeyDown={onKeyDown}>
      <table aria-rowcount={records.length + headRows} style={{ minWidth: across.getTotalSize() }}>
        <thead>
          <tr>
            <th className="grid-number" style={{ width: numberWidth }}>
              <span className="visually-hidden">Record</span>
            </th>
            {skipped > 0 && <td aria-hidden className="grid-gap" style={{ width: skipped }} />}
            {shown.map(({ column, className, width }) => (
              <th
                key={column.name}
                className={className}
                style={{ width }}
                title={`${column.name} ${column.type}`}
                {...props.headingProps?.(column)}
              >
                {changed.includes(column.name) && <span className="grid-mark" role="img" aria-label="Changed here" />}
                <span className="grid-name">{column.name}</span> <span className="grid-type">{column.type}</span>
              </th>
            ))}
            <td aria-hidden className="grid-gap" />
          </tr>
          {profiled && (
            <tr className="profile-row">
              <td className="grid-number" title={profiled.profile && `Profiles of ${coverageOf(profiled.profile)}`}>
                {profiled.profile &&
                  `${profiled.profile.complete ? "all" : "first"} ${formatCount(profiled.profile.records)}`}
              </td>
              {skipped > 0 && <td aria-hidden className="grid-gap" />}
              {shown.map(({ column }) => (
                <td key={column.name}>
                  <ColumnProfile column={column} profile={profiled.profile} />
                </td>
              ))}
              <td aria-hidden className="grid-gap" />
            </tr>
          )}
        </thead>
        <tbody>
          {above > 0 && <tr aria-hidden style={{ height: above }} />}
          {items.map(({ index }) => (
            <tr
              key={index}
              aria-rowindex={index + 1 + headRows}
              aria-current={index === selected || undefined}
              onPointerDown={() => onSelect?.(index)}
            >
              <th className="grid-number">
                <span>{formatCount(offset + index + 1)}</span>
                {renderRowTool?.(index)}
              </th>
              {skipped > 0 && <td aria-hidden className="grid-gap" />}
              {shown.map(({ column, className }) => {
                const value = getKey(records[index], column.name);
                return (
                  <td
                    key={column.name}
                    className={className}
                    data-column={column.name}
                    title={typeof value === "string" && value.length > 24 ? value : undefined}
                  >
                    {renderCell ? renderCell(index, column) : <Value name={column.name} value={value} />}
                  </td>
                );
              })}
              <td aria-hidden className="grid-gap" />
            </tr>
          ))}
          {below > 0 && <tr aria-hidden style={{ height: below }} />}
        </tbody>
      </table>
    </section>
  );
}
