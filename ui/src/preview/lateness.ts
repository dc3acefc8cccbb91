const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 });

/** The milliseconds in a text such as `90s`. */
export function durationOf(text: string): number {
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)/g)];
  return parts.reduce(
    (sum, [, amount, unit]) => sum + Number(amount) * (UNITS.find(([name]) => name === unit)?.[1] ?? 0),
    0,
  );
}

/** Rounded up to a whole number of its largest unit. */
export function durationText(millis: number): string {
  const [unit, size] = UNITS.find(([, length]) => length <= millis) ?? ["ms", 1];
  return `${Math.ceil(millis / size)}${unit}`;
}

/** How many milliseconds behind its key's clock an event was, for the message of a late one. */
export function lateBy(message: string): number | undefined {
  const [, seconds] = /event is late by ([\d.]+)s/.exec(message) ?? [];
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}
