/** How steps, fates and records read. */

import type { Fate, Offer, Step } from "../api/generated";
import { entries, parse } from "../api/json";
import type { Tone } from "../canvas/overlay";
import { cellText } from "../grid/columns";
import { getRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { shapeOf, titleOf } from "../store/rules";

export const FATES: Record<Fate, { word: string; tone: Tone; icon: string }> = {
  passed: { word: "Passed", tone: "accent", icon: "arrow-right" },
  retried: { word: "Sent back", tone: "warning", icon: "rotate-ccw" },
  returned: { word: "Returned", tone: "accent", icon: "corner-down-right" },
  delivered: { word: "Delivered", tone: "success", icon: "circle-check" },
  used: { word: "Used", tone: "success", icon: "merge" },
  waiting: { word: "Waiting", tone: "warning", icon: "clock" },
  dropped: { word: "Dropped", tone: "danger", icon: "ban" },
  failed: { word: "Failed", tone: "danger", icon: "circle-x" },
};

export const isStop = ({ outcome }: Step): boolean => outcome === "dropped" || outcome === "failed";

export function titleAt({ rule_id, rule, shape }: Pick<Step, "rule_id" | "rule" | "shape">): string {
  const owner = getRule(rule_id);
  return shape === "" ? titleOf(owner) || rule : shapeTitle(shapeOf(owner, shape), owner);
}

/** With its rule, where that is deeper than `depth`. */
export const placeAt = (step: Step, depth: number): string =>
  step.depth > depth ? `${titleAt({ ...step, shape: "" })} › ${titleAt(step)}` : titleAt(step);

/** Nothing, for a record that simply went through. */
export function wordFor({ outcome, outputs, output_count }: Step): string {
  if (outcome !== "passed") return FATES[outcome].word;
  if (outputs[0]?.output) return `Left by ${outputs[0].output}`;
  return output_count > 1 ? `Became ${output_count}` : "";
}

/** A record by its first few values. */
export function glimpseOf(record: string): string {
  const values = entries(parse(record)).flatMap(([, value]) => (value == null || value === "" ? [] : cellText(value)));
  return values.slice(0, 3).join(", ");
}

export const offerName = ({ name }: Pick<Offer, "name">): string => name ?? "Without a name";

export const shortNumber = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 4 });
