/** What became of an event, in a word and a colour. */

import type { BenchEvent, Stop, StopReason } from "../api/generated";

export const TONES = {
  emitted: "Emitted",
  counted: "Took part",
  stopped: "Left out",
  waiting: "Held back",
  failed: "Failed",
};

export type Tone = keyof typeof TONES;

/** Of an event's several paths, the one whose reason comes first here speaks for it. */
const REASONS: Record<StopReason, { label: string; tone: Tone }> = {
  late: { label: "Late", tone: "failed" },
  failed: { label: "Failed", tone: "failed" },
  silenced: { label: "Silenced", tone: "waiting" },
  used: { label: "Used as a partner", tone: "counted" },
  counted: { label: "Counted", tone: "counted" },
  waiting: { label: "Waiting", tone: "waiting" },
  cancelled: { label: "Cancelled", tone: "stopped" },
  no_partner: { label: "No partner", tone: "stopped" },
  filtered: { label: "Filtered out", tone: "stopped" },
};

const rank = ({ reason }: Stop): number => Object.keys(REASONS).indexOf(reason);

export const stopsOf = ({ stops }: BenchEvent): Stop[] => stops.toSorted((a, b) => rank(a) - rank(b));

/** An event that went into a window has had an effect, even when the window's result was then filtered out. */
export function fateOf(event: BenchEvent, inWindow: boolean): { label: string; tone: Tone } {
  if (event.emitted) return { label: "Emitted", tone: "emitted" };
  const fate = REASONS[stopsOf(event)[0]?.reason ?? "filtered"];
  return inWindow && fate.tone === "stopped" ? { ...fate, tone: "counted" } : fate;
}
