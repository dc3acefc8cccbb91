/** A record's or an offer's path, as an overlay on one rule's canvas. */

import type { Offer, Step } from "../api/generated";
import type { Overlay, ShapeMark } from "../canvas/overlay";
import { MAIN } from "../graph/graph";
import { FATES, isStop, offerName } from "./words";

/** A shape that was come by several times shows the fate that is latest here. */
const WEIGHTS = Object.keys(FATES);

export function pathOf(ruleId: string, all: Step[]): Overlay | undefined {
  const steps = all.filter(({ rule_id, shape }) => rule_id === ruleId && shape !== "");
  if (steps.length === 0) return undefined;
  const shapes = new Map<string, ShapeMark>();
  for (const step of steps.toSorted((a, b) => WEIGHTS.indexOf(a.outcome) - WEIGHTS.indexOf(b.outcome))) {
    const { word, tone, icon } = FATES[step.outcome];
    const badge = step.outcome === "passed" ? undefined : { text: word, tone, icon, title: step.reasons.join("\n") };
    shapes.set(step.shape, { tone, badge });
  }
  const left = new Set(
    steps.flatMap(({ shape, outputs }) => outputs.map(({ output }) => `${output || MAIN} ${shape}`)),
  );
  return {
    ruleId,
    shapes,
    linkTone: ({ from, to }) => (left.has(`${from.name} ${from.shape}`) && shapes.has(to.shape) ? "accent" : undefined),
    dimsOthers: true,
  };
}

const NAMES_SHOWN = 2;

/** The paths of all a customer's offers. A shape that removes some of them names those. */
export function pathsOf(ruleId: string, offers: Offer[]): Overlay | undefined {
  const overlay = pathOf(
    ruleId,
    offers.flatMap(({ steps }) => steps),
  );
  for (const shape of overlay?.shapes.keys() ?? []) {
    const isHere = (step: Step): boolean => step.rule_id === ruleId && step.shape === shape;
    const endsHere = ({ rank, steps }: Offer): boolean =>
      rank === null && steps.some((step) => isHere(step) && isStop(step));
    const names = offers.filter(endsHere).map(offerName);
    const text = names.length > NAMES_SHOWN ? `${names.length} offers` : names.join(", ");
    const badge =
      names.length > 0 ? { text, tone: "danger" as const, icon: "ban", title: names.join("\n") } : undefined;
    const isPassed = offers.some(({ steps }) => steps.some((step) => isHere(step) && !isStop(step)));
    overlay?.shapes.set(shape, { tone: isPassed ? "accent" : "danger", badge });
  }
  return overlay;
}
