import { textOf } from "../api/json";
import { useDocument } from "../store/document";
import { nameOf, type Rule, type Rules, typeOf, unusedName } from "../store/rules";

const storedName = (rule: Rule): string => textOf(rule.stored_as) || nameOf(rule);

/** A renamed rule keeps its data under its first name. A copy of it, or a new rule with that name, gets its own. */
export function withOwnStoredNames(before: Rules, after: Rules): Rules {
  const { saved } = useDocument.getState();
  let rules = after;
  for (const [id, rule] of Object.entries(after).filter(([id]) => !(id in before || id in saved))) {
    const others = Object.values(after).filter((it) => typeOf(it) === typeOf(rule) && nameOf(it) !== nameOf(rule));
    const taken = others.map(storedName);
    if (!taken.includes(storedName(rule))) continue;
    const free = unusedName(nameOf(rule), taken);
    rules = { ...rules, [id]: { ...rule, stored_as: free === nameOf(rule) ? undefined : free } };
  }
  return rules;
}
