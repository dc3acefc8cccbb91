/** The project's rules as saved and as edited, with the undo history. */

import { freeze, produce } from "immer";
import { create } from "zustand";
import { type Json, type JsonObject, sameJson } from "../api/json";
import { setAt } from "../api/pointer";
import { type Rule, type Rules, shapeOf } from "./rules";

interface Step {
  label: string;
  /** The rules on the other side of the step. */
  rules: Rules;
}

interface DocumentState {
  saved: Rules;
  rules: Rules;
  past: Step[];
  future: Step[];
  /** Goes up with every change but those of layout. */
  revision: number;
}

const MAX_STEPS = 500;
/** Edits with the same merge key make one undo step until there is a pause of this length. */
const MERGE_MS = 1500;

export const useDocument = create<DocumentState>(() => ({ saved: {}, rules: {}, past: [], future: [], revision: 0 }));

let lastEdit: { mergeKey?: string; at: number } = { at: 0 };
let refusal: (before: Rules, after: Rules) => boolean = () => false;

let completion: (before: Rules, after: Rules) => Rules = (_, after) => after;

/** Lets the project add what follows from an edit, in the same undo step. */
export function completeEdits(complete: typeof completion): void {
  completion = complete;
}

/** Lets the project turn down edits, such as those of a locked rule. */
export function guardEdits(refuses: typeof refusal): void {
  refusal = refuses;
}

/** The ids whose rules are not the very same object on both sides. */
export function touchedIds(a: Rules, b: Rules): string[] {
  return Object.keys({ ...a, ...b }).filter((id) => a[id] !== b[id]);
}

export const changedIds = (a: Rules, b: Rules): string[] => touchedIds(a, b).filter((id) => !sameJson(a[id], b[id]));

function show(rules: Rules, history: Pick<DocumentState, "past" | "future">): void {
  const { rules: before, revision } = useDocument.getState();
  const logicOf = (rule: Rule | undefined): Rule | undefined => rule && { ...rule, layout: undefined };
  const matters = touchedIds(before, rules).some((id) => !sameJson(logicOf(before[id]), logicOf(rules[id])));
  useDocument.setState({ rules, ...history, revision: revision + Number(matters) });
}

export function loadDocument(saved: Rules, rules: Rules): void {
  lastEdit = { at: 0 };
  useDocument.setState(({ revision }) => ({
    saved: freeze(saved, true),
    rules: freeze(rules, true),
    past: [],
    future: [],
    revision: revision + 1,
  }));
}

/** Makes `rules` the current ones, as one undo step. */
export function replaceRules(label: string, rules: Rules, mergeKey?: string): void {
  const { rules: before, past } = useDocument.getState();
  if (changedIds(before, rules).length === 0) return;
  const merges = mergeKey !== undefined && mergeKey === lastEdit.mergeKey && Date.now() - lastEdit.at < MERGE_MS;
  lastEdit = { mergeKey, at: Date.now() };
  show(rules, { past: merges ? past : [...past.slice(1 - MAX_STEPS), { label, rules: before }], future: [] });
}

/** Changes any rules as one undo step. The recipe changes its argument in place. False when it is turned down. */
export function edit(label: string, recipe: (rules: Rules) => void, mergeKey?: string): boolean {
  const before = useDocument.getState().rules;
  const after = produce<Rules, Rules>(before, (draft) => void recipe(draft));
  if (refusal(before, after)) return false;
  replaceRules(label, freeze(completion(before, after), true), mergeKey);
  return true;
}

export function editRule(id: string, label: string, recipe: (rule: Rule) => void, mergeKey?: string): boolean {
  return edit(label, (rules) => rules[id] && recipe(rules[id]), mergeKey);
}

/** Changes a shape or, without one, the rule itself. */
export function editSettings(
  ruleId: string,
  shapeId: string | null | undefined,
  label: string,
  recipe: (settings: JsonObject) => void,
  mergeKey?: string,
): boolean {
  const change = (rule: Rule): void => {
    const settings = shapeId == null ? rule : shapeOf(rule, shapeId);
    if (settings) recipe(settings);
  };
  return editRule(ruleId, label, change, mergeKey);
}

/** Sets one field, or removes it for undefined. Typing into a field makes one undo step. */
export function setField(
  ruleId: string,
  shapeId: string | null | undefined,
  field: string,
  value: Json | undefined,
): void {
  const mergeKey = JSON.stringify([ruleId, shapeId, field]);
  editSettings(ruleId, shapeId, "Change setting", (settings) => setAt(settings, field, value), mergeKey);
}

export function undo(): void {
  const { rules, past, future } = useDocument.getState();
  const step = past.at(-1);
  lastEdit = { at: 0 };
  if (step) show(step.rules, { past: past.slice(0, -1), future: [...future, { label: step.label, rules }] });
}

export function redo(): void {
  const { rules, past, future } = useDocument.getState();
  const step = future.at(-1);
  lastEdit = { at: 0 };
  if (step) show(step.rules, { past: [...past, { label: step.label, rules }], future: future.slice(0, -1) });
}

export const unsavedIds = ({ saved, rules } = useDocument.getState()): string[] => changedIds(saved, rules);
export const getRule = (id: string | null): Rule | undefined =>
  id === null ? undefined : useDocument.getState().rules[id];
export const useRule = (id: string | null): Rule | undefined =>
  useDocument((state) => (id === null ? undefined : state.rules[id]));
export const useRevision = (): number => useDocument((state) => state.revision);
export const useUnsaved = (id: string): boolean => useDocument((state) => !sameJson(state.saved[id], state.rules[id]));
