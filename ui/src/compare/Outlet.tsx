import { type ReactNode, useMemo, useState } from "react";
import type { OutletComparison, Shift } from "../api/generated";
import { Picker } from "../forms/Picker";
import { formatCount, isNested, plural } from "../grid/columns";
import { PairGrids } from "../grid/PairGrids";
import { humanise } from "../store/rules";
import { EmptyState } from "../ui";

const SHIFTS: Shift[] = ["same", "changed", "added", "removed"];

export const differencesIn = ({ changed, added, removed }: OutletComparison): number => changed + added + removed;

interface OutletProps {
  outlet: OutletComparison;
  labels: [string, string];
  /** Whether the user can choose the property by which records are matched, and which is chosen. */
  hasKeys: boolean;
  keys: string[];
  onKeys(keys: string[]): void;
}

/** The counts, the properties that changed and the records of one destination. */
export function Outlet({ outlet, labels, hasKeys, keys, onKeys }: OutletProps): ReactNode {
  const [only, setOnly] = useState<Shift>();
  const pairs = useMemo(() => outlet.records.filter(({ shift }) => shift === (only ?? shift)), [outlet, only]);
  const total = only ? outlet[only] : differencesIn(outlet);
  const usual = keys.length > 0 ? "As usual" : outlet.keys.join(" and ") || "Row in the source";
  const scalars = outlet.schema.properties.filter(({ type }) => !isNested(type));
  return (
    <div className="compare-outlet">
      <div className="compare-side">
        <div className="compare-counts">
          {SHIFTS.map((shift) => (
            <button
              key={shift}
              type="button"
              data-shift={outlet[shift] > 0 ? shift : undefined}
              aria-pressed={only === shift}
              disabled={shift === "same" || outlet[shift] === 0}
              onClick={() => setOnly(only === shift ? undefined : shift)}
            >
              <strong>{formatCount(outlet[shift])}</strong> {humanise(shift)}
            </button>
          ))}
        </div>
        {outlet.properties.length > 0 && (
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
          <ul className="compare-properties" aria-label="Changed properties" tabIndex={0}>
            {outlet.properties.map(([name, count]) => (
              <li key={name} title={`${name} changes in ${plural(count, "record")}`}>
                <span className="truncate">{name}</span> <span className="muted">{formatCount(count)}</span>
                <span className="compare-bar" style={{ width: `${(100 * count) / outlet.changed}%` }} />
              </li>
            ))}
          </ul>
        )}
        {hasKeys && (
          <div className="labelled compare-keys">
            <span className="field-label">Match records by</span>
            <Picker
              label="Match records by"
              value={keys[0] ?? ""}
              options={[{ value: "", label: usual }, ...scalars.map(({ name }) => ({ value: name }))]}
              onPick={(name) => onKeys(name ? [name] : [])}
            />
          </div>
        )}
      </div>
      {total === 0 ? (
        <EmptyState icon="circle-check" title="No record changes here">
          {outlet.same > 0
            ? `Both versions give the same ${plural(outlet.same, "record")}.`
            : "Neither version gives any."}
        </EmptyState>
      ) : (
        <div className="compare-records">
          <PairGrids pairs={pairs} columns={outlet.schema.properties} labels={labels} />
          {pairs.length < total && (
            <p className="help">
              The first {formatCount(pairs.length)} of {formatCount(total)} are shown.
            </p>
          )}
        </div>
      )}
    </div>
  );
}
