import { type ReactNode, type UIEvent, useMemo, useState } from "react";
import type { RecordPair } from "../api/generated";
import { getKey, type Json, parse } from "../api/json";
import { type Column, columnsOf } from "./columns";
import { Grid } from "./Grid";
import { Value } from "./Value";
import "./pairs.css";

interface PairGridsProps {
  pairs: RecordPair[];
  columns: Column[];
  /** The headings of the two sides. */
  labels: [string, string];
}

/** Those that differ come right after the first, which usually says whose record it is. Unset ones come last. */
function tellingFirst(columns: Column[], pairs: RecordPair[], records: Json[]): Column[] {
  const changed = new Set(pairs.flatMap((pair) => pair.changed));
  const isSet = ({ name }: Column): boolean => records.some((record) => getKey(record, name) != null);
  const first = columns.find(({ name }) => name === "SubjectID") ?? columns.find(isSet);
  const leading = first?.name === "SubjectID" ? ["SubjectID", "Name"] : [first?.name];
  const rank = (column: Column): number => {
    if (leading.includes(column.name)) return leading.indexOf(column.name) - leading.length;
    return changed.has(column.name) ? 0 : isSet(column) ? 1 : 2;
  };
  const ranked = columns.map((column) => ({ column, rank: rank(column) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ column }) => column);
}

function scrollTogether({ target, currentTarget }: UIEvent): void {
  const grids = [...currentTarget.querySelectorAll(".grid")];
  const moved = grids.find((grid) => grid === target);
  for (const grid of grids) if (moved && grid !== moved) grid.scrollTo(moved.scrollLeft, moved.scrollTop);
}

/** Each record as it was and as it is, row by row, with the cells that differ marked. */
export function PairGrids({ pairs, columns, labels }: PairGridsProps): ReactNode {
  const [selected, setSelected] = useState<number>();
  const { sides, all, shown } = useMemo(() => {
    const sides = (["before", "after"] as const).map((side) => pairs.map((pair) => parse(pair[side] ?? "null")));
    const all = sides[0]?.flatMap((record, row) => [record, sides[1]?.[row] ?? null]) ?? [];
    return { sides, all, shown: tellingFirst(columnsOf(all, columns), pairs, all) };
  }, [pairs, columns]);
  return (
    <div className="pair-grids" onScrollCapture={scrollTogether}>
      {sides.map((records, side) => {
        const differs = (row: number, { name }: Column): boolean =>
          pairs[row]?.shift === "added" || pairs[row]?.shift === "removed" || !!pairs[row]?.changed.includes(name);
        const cell = (row: number, column: Column): ReactNode => {
          if (records[row] === null) return column === shown[0] && <span className="value-null">no record</span>;
          const value = <Value name={column.name} value={getKey(records[row], column.name)} />;
          const Mark = side === 0 ? "del" : "ins";
          return differs(row, column) ? <Mark>{value}</Mark> : value;
        };
        return (
          <div key={labels[side]}>
            <h3>{labels[side]}</h3>
            <Grid
              label={labels[side] ?? ""}
              columns={shown}
              records={records}
              measured={all}
              selected={selected}
              onSelect={setSelected}
              renderCell={cell}
            />
          </div>
        );
      })}
    </div>
  );
}
