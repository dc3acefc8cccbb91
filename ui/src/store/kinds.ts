/** Looking things up in the palette, which is all that the designer knows about kinds of shapes and rules. */

import type { KindView, ShapeKindView } from "../api/generated";
import { clone, isObject, type Json, type JsonObject, textOf } from "../api/json";
import { type Rule, typeOf } from "./rules";
import { useSession } from "./session";

const palette = () => useSession.getState().palette;

export const ruleKind = (type: string): KindView | undefined => palette().rule_types.find((view) => view.kind === type);

/** What holds a shape: a rule, or its graph. The same name means different kinds in different types of graph. */
type Owner = { type?: Json } | undefined;

export const shapeKind = (shape: JsonObject | undefined, owner: Owner): ShapeKindView | undefined =>
  palette().shapes.find((view) => view.kind === shape?.kind && view.graphs.includes(textOf(owner?.type)));

export const shapeKindsOf = (rule: Rule | undefined): ShapeKindView[] =>
  palette().shapes.filter((view) => view.graphs.includes(typeOf(rule)));

export const isGraph = (rule: Rule | undefined): boolean => shapeKindsOf(rule).length > 0;

export function iconOf(rule: Rule | undefined): string {
  const dataSet =
    typeOf(rule) === "data_set" ? palette().data_sets.find((view) => view.kind === rule?.kind) : undefined;
  return (dataSet ?? ruleKind(typeOf(rule)))?.icon ?? "box";
}

export const shapeTitle = (shape: JsonObject | undefined, owner: Owner): string =>
  textOf(shape?.label) || shapeKind(shape, owner)?.label || textOf(shape?.kind) || "Shape";

export function starterOf(view: KindView | undefined): JsonObject {
  const starter: Json | undefined = view?.starter;
  return isObject(starter) ? clone(starter) : {};
}
