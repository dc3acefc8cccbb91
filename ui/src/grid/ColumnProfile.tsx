import type { ReactNode } from "react";
import type { Bar, ColumnProfile as Described, Profile } from "../api/generated";
import { Popover } from "../ui";
import { baseType, type Column, formatCount, plural } from "./columns";
import { Scalar } from "./Value";
import "./profile.css";

const share = (count: number, total: number): string => `${(100 * count) / Math.max(1, total)}%`;

/** Only none is 0%, and only all is 100%. */
function percent(count: number, total: number): string {
  const rounded = Math.round((100 * count) / Math.max(1, total));
  return rounded === 0 && count > 0 ? "<1%" : rounded === 100 && count < total ? ">99%" : `${rounded}%`;
}

export const coverageOf = ({ records, complete }: Profile): string =>
  complete ? `${records === 1 ? "" : "all "}${plural(records, "record")}` : `the first ${plural(records, "record")}`;

/** A histogram, or else the share that each of the commonest values has. */
function Spark({ column: { bars, is_histogram }, records }: { column: Described; records: number }): ReactNode {
  const highest = Math.max(...bars.map(({ count }) => count));
  return (
    <span className={is_histogram ? "profile-histogram" : "profile-shares"}>
      {bars.map(({ count }, index) => (
        <span
          // biome-ignore lint/suspicious/noArrayIndexKey: a bar is its place
          key={index}
          data-empty={count === 0 || undefined}
          style={is_histogram ? { height: share(count, highest) } : { width: share(count, records) }}
        />
      ))}
    </span>
  );
}

function BarRow({ bar: { from, to, count }, highest }: { bar: Bar; highest: number }): ReactNode {
  return (
    <tr>
      <th className="truncate" title={from ?? undefined}>
        <Scalar value={from} />
        {to !== from && ` – ${to}`}
      </th>
      <td className="profile-bar">
        <span style={{ width: share(count, highest) }} />
      </td>
      <td>{formatCount(count)}</td>
    </tr>
  );
}

function Details({ column, profile, noValue }: { column: Described; profile: Profile; noValue: string }): ReactNode {
  const { nulls, distinct, least, most, bars, is_histogram } = column;
  const highest = Math.max(...bars.map(({ count }) => count));
  const facts: [string, ReactNode][] = [
    [noValue, `${formatCount(nulls)} (${percent(nulls, profile.records)})`],
    ["Distinct", formatCount(distinct)],
  ];
  if (least !== null) facts.push(["Least", <Scalar key="" value={least} />], ["Most", <Scalar key="" value={most} />]);
  return (
    <>
      <p>
        <strong>{column.name}</strong> <span className="muted">in {coverageOf(profile)}</span>
      </p>
      <dl>
        {facts.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd className="truncate">{value}</dd>
          </div>
        ))}
      </dl>
      {bars.length > 0 && (
        <table>
          <caption>{is_histogram ? "Spread" : bars.length < distinct ? "Commonest values" : "Values"}</caption>
          <tbody>{bars.map((bar) => bar.count > 0 && <BarRow key={bar.from} bar={bar} highest={highest} />)}</tbody>
        </table>
      )}
    </>
  );
}

/** A glance at a column's values, which opens to the figures. */
export function ColumnProfile({ column, profile }: { column: Column; profile: Profile | undefined }): ReactNode {
  const described = profile?.columns.find(({ name }) => name === column.name);
  if (!profile || !described) return null;
  const noValue = baseType(column.type) === "list" ? "Empty" : "Null";
  const { nulls, distinct } = described;
  const trigger = (
    <button type="button" className="profile-glance" aria-label={`Profile of ${column.name}`}>
      <Spark column={described} records={profile.records} />
      <span className="truncate">
        {nulls > 0
          ? `${percent(nulls, profile.records)} ${noValue.toLowerCase()}`
          : `${formatCount(distinct)} distinct`}
      </span>
    </button>
  );
  return (
    <Popover trigger={trigger} className="profile-popup" aria-label={`Profile of ${column.name}`}>
      <Details column={described} profile={profile} noValue={noValue} />
    </Popover>
  );
}
