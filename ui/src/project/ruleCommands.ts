/** What the explorer's menu does to a rule. */

import { confirmDelete } from "../rename/confirmDelete";
import { edit, getRule, replaceRules, useDocument } from "../store/document";
import { ruleKind, starterOf } from "../store/kinds";
import { keyOf, nameOf, namesOf, newId, type Rule, rulesetOf, titleOf, typeOf, unusedName } from "../store/rules";
import { openRule } from "../store/session";
import { toast } from "../ui";
import { identifierFrom, nextVersion, openRuleset, projectRuleId, withRuleset } from "./rulesets";
import { saveRules } from "./save";

const freeName = (type: string, wanted: string): string =>
  unusedName(wanted, namesOf(useDocument.getState().rules, type));

export function addRule(label: string, rule: Rule): string {
  const id = newId();
  if (edit(label, (rules) => Object.assign(rules, { [id]: rule }))) openRule(id);
  return id;
}

export function newFlow(label: string): Rule {
  const header = { type: "data_flow", name: freeName("data_flow", identifierFrom(label)), label };
  return withRuleset(openRuleset(), { ...header, ...starterOf(ruleKind("data_flow")) });
}

export function duplicateRule(id: string): void {
  const rule = getRule(id);
  const name = freeName(typeOf(rule), `${nameOf(rule)}Copy`);
  const label = rule?.label === undefined ? undefined : `${titleOf(rule)} copy`;
  addRule("Duplicate", withRuleset(openRuleset(), { ...rule, name, label }));
}

export async function deleteRule(id: string): Promise<void> {
  if (!(await confirmDelete(id))) return;
  const title = titleOf(getRule(id));
  if (edit(`Delete ${title}`, (rules) => delete rules[id])) toast(`Deleted ${title}. Undo brings it back.`);
}

export function revertRule(id: string): void {
  edit("Revert", (rules) => Object.assign(rules, { [id]: useDocument.getState().saved[id] }));
}

/** Saves the rule, as edited, in the next free version of its ruleset. The old version goes back to what is saved. */
export async function saveAsNewVersion(id: string): Promise<void> {
  const { rules, saved } = useDocument.getState();
  const taken = new Set(Object.values(rules).map(keyOf));
  let next: Rule = { ...rules[id] };
  do next = withRuleset(nextVersion(rulesetOf(next)), next);
  while (taken.has(keyOf(next)));
  const copy = newId();
  replaceRules("Save as new version", { ...rules, ...(saved[id] && { [id]: saved[id] }), [copy]: next });
  openRule(copy);
  if (await saveRules([copy])) toast(`Saved as ${rulesetOf(next)}.`);
}

export function openProjectSettings(): void {
  const id = projectRuleId();
  if (id !== undefined) openRule(id);
  else addRule("Create project settings", { type: "project", name: "Project", ...starterOf(ruleKind("project")) });
}
