/** The results of time windows, as a line for each key. */

import { scaleLinear, scaleUtc } from "d3-scale";
import { type ReactNode, useState } from "react";
import type { Table } from "../api/generated";
import { isNumeric } from "../grid/columns";
import { Select } from "../ui";
import { tickText } from "../ui/time";
import { useSize } from "../ui/useSize";

const TIME = "WindowEnd";
const COLOURS = ["--accent-text", "--orange", "--teal", "--pink", "--blue", "--slate"];
const MARGIN = { top: 12, right: 16, bottom: 22, left: 40 };

type Row = Record<string, unknown>;

interface Trend {
  /** The properties that can be drawn. */
  numbers: string[];
  lines: [key: string, rows: Row[]][];
}

/** There is none when the records are not windows, or have too many keys to tell apart. */
export function trendOf(table: Table | undefined): Trend | undefined {
  const properties = table?.schema.properties ?? [];
  const numbers = properties.filter(({ type }) => isNumeric(type)).map(({ name }) => name);
  if (!table || numbers.length === 0 || !properties.some(({ name }) => name === TIME)) return undefined;
  const key = properties.find(({ type }) => type === "text")?.name;
  const lines = new Map<string, Row[]>();
  for (const row of table.records.map((record): Row => JSON.parse(record))) {
    const name = key === undefined ? "" : String(row[key]);
    lines.set(name, [...(lines.get(name) ?? []), row]);
  }
  if (key === undefined || lines.size === 0 || lines.size > COLOURS.length) return undefined;
  return { numbers, lines: [...lines].sort(([a], [b]) => a.localeCompare(b)) };
}

export function Chart({ trend: { numbers, lines } }: { trend: Trend }): ReactNode {
  const [chosen, setChosen] = useState<string>();
  const [element, { width, height }] = useSize<HTMLDivElement>();
  const property = chosen ?? numbers.at(-1) ?? "";
  const series = lines.map(([key, rows], index) => ({
    key,
    colour: `var(${COLOURS[index]})`,
    points: rows
      .flatMap((row) =>
        row[property] == null ? [] : { time: Date.parse(String(row[TIME])), value: Number(row[property]) },
      )
      .sort((a, b) => a.time - b.time),
  }));
  const points = series.flatMap((line) => line.points);
  const [times, values] = [points.map(({ time }) => time), points.map(({ value }) => value)];
  const x = scaleUtc([Math.min(...times), Math.max(...times)], [MARGIN.left, width - MARGIN.right]);
  const y = scaleLinear([Math.min(0, ...values), Math.max(0, ...values)], [height - MARGIN.bottom, MARGIN.top]).nice(4);
  return (
    <div className="trend">
      <div ref={element} className="trend-plot">
        <svg width={width} height={height} role="img" aria-label={`${property} over time`}>
          {y.ticks(Math.min(3, height / 40)).map((tick) => (
            <g key={tick} transform={`translate(0 ${y(tick)})`}>
              <line x1={MARGIN.left} x2={width - MARGIN.right} />
              <text x={MARGIN.left - 6} dy="0.32em" textAnchor="end">
                {tick.toLocaleString("en", { notation: "compact" })}
              </text>
            </g>
          ))}
          {x.ticks(width / 110).map((tick) => (
            <text key={+tick} x={x(tick)} y={height - 6} textAnchor="middle">
              {tickText(tick, x.ticks(width / 110))}
            </text>
          ))}
          {series.map(({ key, colour, points: line }) => (
            <g key={key} color={colour}>
              <polyline points={line.map(({ time, value }) => `${x(time)},${y(value)}`).join(" ")} />
              {line.slice(-1).map(({ time, value }) => (
                <circle key={time} cx={x(time)} cy={y(value)} r={3.5} />
              ))}
            </g>
          ))}
        </svg>
      </div>
      <div className="trend-legend">
        <Select
          aria-label="Property drawn"
          value={property}
          options={numbers.map((value) => ({ value, label: value }))}
          onChange={setChosen}
        />
        <ul aria-label="Latest values">
          {series.map(({ key, colour, points: line }) => (
            <li key={key}>
              <span className="lamp" style={{ background: colour }} />
              <span className="truncate spacer">{key}</span>
              <strong>{line.at(-1)?.value.toLocaleString("en")}</strong>
            </li>
          ))}
        </ul>
      </div>
    </div>
  );
}
