import { textOf } from "../api/json";
import { useDocument } from "../store/document";
import { DEFAULT_RULESET, type Rule, type Rules, rulesetOf, typeOf } from "../store/rules";

const RULESET = /^(.+):(\d+)-(\d+)-(\d+)$/;

const currentRules = (): Rules => useDocument.getState().rules;
const byVersion = (a: string, b: string): number => a.localeCompare(b, "en", { numeric: true });

/** "High-value customers" as "HighValueCustomers". */
export function identifierFrom(label: string): string {
  const words = label.match(/[\p{L}\p{M}\p{N}_]+/gu) ?? [];
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

export function projectRuleId(rules = currentRules()): string | undefined {
  return Object.keys(rules).find((id) => typeOf(rules[id]) === "project");
}

function projectList(key: string, rules = currentRules()): string[] {
  const list = rules[projectRuleId(rules) ?? ""]?.[key];
  return Array.isArray(list) ? list.map(textOf) : [];
}

const isLocked = (ruleset: string, rules?: Rules): boolean => projectList("locked", rules).includes(ruleset);

export function rulesetFault(ruleset: string): string | undefined {
  if (!RULESET.test(ruleset)) return `Write a name and a version, such as ${DEFAULT_RULESET}.`;
  return isLocked(ruleset) ? `${ruleset} is locked.` : undefined;
}

/** The first version after this one that can be edited. */
export function nextVersion(ruleset: string): string {
  const [, name, major, minor, patch] = RULESET.exec(ruleset) ?? [];
  if (name === undefined) return DEFAULT_RULESET;
  const next = `${name}:${major}-${minor}-${String(Number(patch) + 1).padStart(2, "0")}`;
  return isLocked(next) ? nextVersion(next) : next;
}

/** Where new rules go: the highest version of the project's first ruleset, or the next one when that is locked. */
export function openRuleset(): string {
  const first = DEFAULT_RULESET.replace("Main", () => projectList("rulesets")[0] || "Main");
  const prefix = first.slice(0, first.lastIndexOf(":") + 1);
  const versions = Object.values(currentRules())
    .map(rulesetOf)
    .filter((ruleset) => ruleset.startsWith(prefix));
  const highest = [first, ...versions].sort(byVersion).at(-1) ?? first;
  return isLocked(highest) ? nextVersion(highest) : highest;
}

/** The default ruleset is left unwritten. */
export const withRuleset = (ruleset: string, rule: Rule): Rule => ({
  ...rule,
  ruleset: ruleset === DEFAULT_RULESET ? undefined : ruleset,
});
