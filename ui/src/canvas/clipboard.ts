/** Shapes travel as a definition, so they can be pasted into another window or into a text editor. */

import { getKey, isObject, parse, stringify } from "../api/json";
import { fragmentOf, pasteShapes } from "../graph/edits";
import { readGraph, withGraph } from "../graph/layout";
import { useDocument } from "../store/document";
import { keyOf, nameOf, newId, type Rule, typeOf } from "../store/rules";
import { activeGraph, activeRule, deleteSelection, editGraph, selectedIds } from "./commands";
import { addCellSource } from "./sources";

const IN_PLACE = { x: 0, y: 0 };

export async function copy(): Promise<void> {
  const flow = activeRule();
  const header = { type: typeOf(flow), name: `${nameOf(flow)}Part`, class: flow?.class };
  const part = withGraph(header, fragmentOf(activeGraph(), selectedIds()));
  await navigator.clipboard.writeText(stringify({ flowloom: 1, rules: [part] }));
}

export async function cut(): Promise<void> {
  await copy();
  deleteSelection();
}

export function duplicate(): void {
  editGraph("Duplicate", (graph) => pasteShapes(graph, fragmentOf(graph, selectedIds()), IN_PLACE));
}

function rulesIn(text: string): Rule[] | undefined {
  try {
    const definition = parse(text);
    const rules = getKey(definition, "rules");
    return getKey(definition, "flowloom") === 1 && Array.isArray(rules) ? rules.filter(isObject) : undefined;
  } catch {
    return undefined;
  }
}

/** A definition gives its shapes, and those of its other rules that the project lacks. Other text is taken as cells. */
export async function paste(text: string): Promise<void> {
  if (text.trim() === "") return;
  const rules = rulesIn(text);
  if (!rules) return addCellSource(text);
  const flow = rules.find((rule) => typeOf(rule) === typeOf(activeRule()));
  if (!flow)
    throw new Error("The pasted definition has no shapes for this canvas. Use File, Import to load its rules.");
  const present = new Set(Object.values(useDocument.getState().rules).map(keyOf));
  const missing = rules.filter((rule) => rule !== flow && !present.has(keyOf(rule)));
  const others = Object.fromEntries(missing.map((rule) => [newId(), rule]));
  editGraph("Paste", (graph) => pasteShapes(graph, readGraph(flow), IN_PLACE), { others });
}

export async function pasteFromMenu(): Promise<void> {
  const text = await navigator.clipboard.readText().catch(() => {
    throw new Error("The clipboard can't be read from a menu here. Use the Paste keys.");
  });
  await paste(text);
}
