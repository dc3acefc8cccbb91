/** A shape's side inputs: the settings, other than `from`, that name a shape. The palette gives them as patterns. */

import { clone, entries, fromEntries, getKey, isNumber, type Json, textOf } from "../api/json";
import { getAt, pointer, setAt } from "../api/pointer";
import { cellText } from "../grid/columns";
import type { Shape } from "../store/rules";

export interface Side {
  /** The pointer of the setting, which is also the name of its port. */
  name: string;
  label: string;
  /** Empty while nothing is connected. */
  reference: string;
  /** Whether connecting it adds an entry, such as one more case. */
  spare: boolean;
}

/** What a challenger takes from the champion. */
const FIRST_SHARE = 10;

export const percentOf = (share: Json | undefined): number => (isNumber(share) ? Number(share) : 0);

function matching(shape: Shape, pattern: string): Side[] {
  const [setting = "", each, inner] = pattern.split("/");
  const value = shape[setting];
  const side = (name: string, label: string, reference = textOf(getAt(shape, name))): Side => ({
    name,
    label,
    reference,
    spare: false,
  });
  const spare = (name: string, label: string): Side => ({ name, label, reference: "", spare: true });
  if (each === undefined) return [side(setting, setting.replaceAll("_", " "))];
  if (each === "#") {
    const shares = entries(value).filter(([key]) => key !== "");
    return [
      ...shares.map(([key, share]) => side(pointer(setting, key), `${cellText(share)}%`, key)),
      spare(pointer(setting, ""), "new share"),
    ];
  }
  if (inner === undefined) return entries(value).map(([key]) => side(pointer(setting, key), key));
  const items = Array.isArray(value) ? value : [];
  return [
    ...items.map((_, index) => side(`${setting}/${index}/${inner}`, `case ${index + 1}`)),
    spare(`${setting}/${items.length}/${inner}`, "new case"),
  ];
}

export const sidesOf = (shape: Shape, patterns: string[]): Side[] =>
  patterns.flatMap((pattern) => matching(shape, pattern));

/** A new entry gets what the others leave of 100%, or else a part of the largest. */
export function withShare(shares: [string, Json][], reference: string): [string, Json][] {
  const percents = shares.map(([, share]) => percentOf(share));
  const left = 100 - percents.reduce((sum, percent) => sum + percent, 0);
  if (left > 0) return [...shares, [reference, left]];
  const largest = Math.max(...percents);
  const taken = Math.min(FIRST_SHARE, Math.floor(largest / 2));
  const giver = percents.indexOf(largest);
  const rest = shares.map(([key, share], index): [string, Json] => [key, index === giver ? largest - taken : share]);
  return [...rest, [reference, taken]];
}

/** Two shares that come to name the same shape become one. */
function rewiredShares(shares: Json | undefined, sides: Side[], next: (side: Side) => string): Json {
  let kept = new Map<string, Json>();
  for (const side of sides) {
    const [reference, share] = [next(side), getKey(shares, side.reference) ?? 0];
    if (reference === "") continue;
    if (!side.spare)
      kept.set(reference, kept.has(reference) ? percentOf(kept.get(reference)) + percentOf(share) : share);
    else if (!kept.has(reference)) kept = new Map(withShare([...kept], reference));
  }
  return fromEntries(kept);
}

/** A copy of the shape in which each side input names what `next` gives for it. An entry outlives its connector. */
export function rewired(shape: Shape, patterns: string[], next: (side: Side) => string): Shape {
  const copy = clone(shape);
  for (const pattern of patterns) {
    const [setting = "", each, inner = ""] = pattern.split("/");
    const sides = matching(shape, pattern);
    const changed = sides.filter((side) => next(side) !== side.reference);
    if (each === "#" && changed.length > 0) copy[setting] = rewiredShares(shape[setting], sides, next);
    for (const side of each === "#" ? [] : changed) {
      const items = Array.isArray(copy[setting]) ? copy[setting] : [];
      if (side.spare) copy[setting] = [...items, { condition: "", [inner]: next(side) }];
      else setAt(copy, side.name, next(side) || (each === undefined ? undefined : ""));
    }
  }
  return copy;
}
