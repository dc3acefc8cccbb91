import type { ReactNode } from "react";
import type { Winners as Found } from "../api/generated";
import { formatCount } from "../grid/columns";

const MOST_SHOWN = 200;

const offerName = (offer: string | null): ReactNode => offer ?? <span className="value-null">No offer</span>;

function Shift({ by }: { by: number }): ReactNode {
  if (by === 0) return <span className="muted">0</span>;
  return (
    <span className={`badge ${by > 0 ? "success" : "danger"}`}>{(by > 0 ? "+" : "−") + formatCount(Math.abs(by))}</span>
  );
}

/** For how many customers each offer comes first, and where those go whose first offer changes. */
export function Winners({
  winners: { offers, moves },
  labels,
}: {
  winners: Found;
  labels: [string, string];
}): ReactNode {
  const most = Math.max(1, ...offers.slice(0, MOST_SHOWN).flatMap(({ before, after }) => [before, after]));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section className="compare-winners" aria-label="Winning offers" tabIndex={0}>
      <table>
        <caption>Customers for whom an offer comes first</caption>
        <thead>
          <tr>
            <th>Offer</th>
            <td />
            <th className="numeric">{labels[0]}</th>
            <th className="numeric">{labels[1]}</th>
            <th className="numeric">Change</th>
          </tr>
        </thead>
        <tbody>
          {offers.slice(0, MOST_SHOWN).map(({ offer, before, after }) => (
            <tr key={String(offer)}>
              <th>{offerName(offer)}</th>
              <td className="compare-wins">
                <span className="compare-bar earlier" style={{ width: `${(100 * before) / most}%` }} />
                <span className="compare-bar" style={{ width: `${(100 * after) / most}%` }} />
              </td>
              <td className="numeric">{formatCount(before)}</td>
              <td className="numeric">{formatCount(after)}</td>
              <td className="numeric">
                <Shift by={after - before} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      <table>
        <caption>
          {moves.length > 0 ? "Customers whose first offer changes" : "No customer's first offer changes."}
        </caption>
        {moves.length > 0 && (
          <thead>
            <tr>
              <th>From</th>
              <th>To</th>
              <th className="numeric">Customers</th>
            </tr>
          </thead>
        )}
        <tbody>
          {moves.slice(0, MOST_SHOWN).map(({ from, to, customers }) => (
            <tr key={JSON.stringify([from, to])}>
              <td>{offerName(from)}</td>
              <td>{offerName(to)}</td>
              <td className="numeric">{formatCount(customers)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
