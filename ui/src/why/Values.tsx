/** A record's values at one step, with what the step changed standing out. */

import type { ReactNode } from "react";
import type { Step, Story } from "../api/generated";
import { entries, parse } from "../api/json";
import { TableGrid } from "../grid/TableGrid";
import { Value } from "../grid/Value";
import { Brief } from "./Steps";
import { titleAt } from "./words";

/** The events with the same key, under the numbers that the reasons call them by. */
function Neighbours({ table, row }: { table: NonNullable<Step["neighbours"]>; row: number }): ReactNode {
  const numbered = {
    ...table,
    // The trailing space keeps it apart from a property of the same name.
    schema: {
      ...table.schema,
      properties: [{ name: "Event ", reference: "", type: "", children: [] }, ...table.schema.properties],
    },
    records: table.records.map((record, index) => `{"Event ":${(table.rows[index] ?? 0) + 1},${record.slice(1)}`),
  };
  return (
    <>
      <h3 className="why-title">The events with its key</h3>
      <TableGrid label="Events with its key" table={numbered} selected={table.rows.indexOf(row)} />
    </>
  );
}

export function Values({ story, step }: { story: Story; step: Step }): ReactNode {
  if (step.neighbours) return <Neighbours table={step.neighbours} row={story.row} />;
  const [left] = step.outputs;
  const changes = new Map(left?.changes.map((change) => [change.name, change]));
  const values = entries(parse(left?.record ?? step.record ?? story.record));
  const changedFirst = values.toSorted(([a], [b]) => Number(changes.has(b)) - Number(changes.has(a)));
  return (
    <>
      <h3 className="why-title">
        {left && step.outcome === "passed" ? "Leaving" : "At"} {titleAt(step)}
        {step.output_count > 1 && <span className="muted">the first of {step.output_count}</span>}
      </h3>
      <table className="why-values" aria-label="Values">
        <tbody>
          {changedFirst.map(([name, value]) => {
            const change = changes.get(name);
            return (
              <tr key={name} className={change && "changed"}>
                <th scope="row">{name}</th>
                <td>
                  <Value name={name} value={value} />
                  {change && (
                    <span className="why-before">
                      {change.before === null ? "new" : "was "}
                      {change.before !== null && <Brief json={change.before} />}
                    </span>
                  )}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </>
  );
}
