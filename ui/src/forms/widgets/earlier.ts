import { entries, type Json } from "../../api/json";
import { getAt, steps } from "../../api/pointer";

/**
 * Whether something before this field may have changed what its formula reads: an earlier step, or an earlier
 * entry of the same table. Its value for the record as that came in would then mislead.
 */
export function readsEarlierChange(settings: Json, field: string, text: string): boolean {
  const path = steps(field);
  if (path[0] === "steps" && path.some((step) => /^[1-9]\d*$/.test(step))) return true;
  const siblings = entries(getAt(settings, field.replace(/\/?[^/]*$/, ""))).map(([key]) => key);
  const before = siblings.slice(0, Math.max(0, siblings.indexOf(path.at(-1) ?? "")));
  return before.some((target) => target.startsWith(".") && text.includes(target.replace(/^(\.[^.`]+)\..*/, "$1")));
}
