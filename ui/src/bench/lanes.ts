/** Where things go on a timeline. */

import type { Bench, BenchWindow } from "../api/generated";
import { entries, isNumber, type Json, parse } from "../api/json";
import { cellText } from "../grid/columns";

export type Span = [start: number, end: number];

/** Gives each span the first row in which it overlaps no other, or nothing when that takes more than `most` rows. */
export function stack(spans: Span[], most: number): number[] | undefined {
  const ends: number[] = [];
  const rows = spans.map(() => 0);
  for (const [index, [start, end]] of [...spans.entries()].sort(([, a], [, b]) => a[0] - b[0])) {
    const free = ends.findIndex((taken) => taken <= start);
    const row = free < 0 ? ends.length : free;
    if (row >= most) return undefined;
    [rows[index], ends[row]] = [row, end];
  }
  return rows;
}

/** A window by count reaches from its first event to its last. */
export function spanOf({ start, end, members }: BenchWindow, { events }: Bench): Span {
  const timeOf = (event: number | undefined): number => events[event ?? 0]?.time ?? 0;
  return [start ?? timeOf(members[0]), end ?? timeOf(members.at(-1))];
}

/** The time that is drawn: that of the events, and of their windows unless those would crowd the events together. */
export function extentOf(bench: Bench): Span {
  const times = bench.events.flatMap(({ key, time }) => (key === null || time === null ? [] : time));
  const [first, last] = times.length > 0 ? [Math.min(...times), Math.max(...times)] : [0, 0];
  const reach = last > first ? (last - first) / 6 : Number.POSITIVE_INFINITY;
  const edges = bench.keys.flatMap(({ windows }) => windows.flatMap((window) => spanOf(window, bench)));
  const start = Math.max(Math.min(first, ...edges), first - reach);
  const end = Math.min(Math.max(last, ...edges), last + reach);
  return end > start ? [start, end] : [start - 60_000, end + 60_000];
}

export const isWindowEdge = (name: string): boolean => name === "WindowStart" || name === "WindowEnd";

export const resultsOf = ({ results }: BenchWindow): [string, Json][] =>
  results.flatMap(({ values }) => entries(parse(values))).filter(([name]) => !isWindowEdge(name));

export const shortValue = (value: Json): string =>
  isNumber(value) ? Number(value).toLocaleString("en", { maximumFractionDigits: 2 }) : cellText(value) || "null";
