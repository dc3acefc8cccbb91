/** A new adaptive model gets its predictors written out as soon as it has a class, whether or not it is open. */

import type { Inspection, PropertyView } from "../../api/generated";
import { paths } from "../../forms/context";
import { listOf } from "../../forms/schema";
import { isNested } from "../../grid/columns";
import { editRule, touchedIds, useDocument } from "../../store/document";
import { classOf, typeOf } from "../../store/rules";
import { query } from "../../store/sync";
import { showError } from "../../ui";
import { reasonToSkip } from "./personal";

export const candidatesOf = (inspection: Inspection | undefined): PropertyView[] =>
  paths(inspection?.input?.properties).filter(({ type }) => !isNested(type));

export const suggested = (properties: PropertyView[]): string[] =>
  properties.filter(({ reference, type }) => !reasonToSkip(reference, type)).map(({ reference }) => reference);

async function fill(id: string): Promise<void> {
  const predictors = suggested(candidatesOf(await query("inspect", { id })));
  editRule(id, "Tick predictors", (rule) => {
    if (listOf(rule.predictors).length === 0) rule.predictors = predictors;
  });
}

useDocument.subscribe(({ rules, past, future }, before) => {
  // Opening a project, undo and redo change nothing further.
  if (past.length === 0 || future.length > 0) return;
  for (const id of touchedIds(before.rules, rules)) {
    const rule = rules[id];
    const isEmpty = Array.isArray(rule?.predictors) && rule.predictors.length === 0;
    const gotClass = classOf(rule) !== "" && classOf(before.rules[id]) === "";
    if (typeOf(rule) === "adaptive_model" && isEmpty && gotClass) fill(id).catch(showError);
  }
});
