/** Instants on axes and in sentences. They are in UTC, as the records spell them. */

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const DAY = 24 * 60 * MINUTE;

export const dayText = (time: number): string =>
  new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });

/** The time of day, without the parts that are zero. */
export function clockText(time: number): string {
  const text = new Date(time).toISOString().slice(-13, -1);
  return text.slice(0, time % SECOND !== 0 ? 12 : time % MINUTE !== 0 ? 8 : 5);
}

/** Midnight shows as its date, and all other ticks are equally precise. */
export function tickText(tick: Date, all: Date[]): string {
  if (+tick % DAY === 0) return dayText(+tick);
  const length = Math.max(...all.map((other) => clockText(+other).length));
  return tick.toISOString().slice(-13, -1).slice(0, length);
}
