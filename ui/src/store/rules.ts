/** Reading raw rules, which may be drafts with anything in them. */

import { getKey, isObject, type JsonObject, textOf } from "../api/json";

export type Rule = JsonObject;
export type Rules = Record<string, Rule>;
export type Shape = JsonObject & { id: string };

export const DEFAULT_RULESET = "Main:01-01-01";

/** The data sets that every project has, by id. They can be used and browsed, but have nothing to edit. */
export const BUILT_IN: Rules = Object.fromEntries(
  ["InteractionHistory", "AdaptiveAnalytics"].map((name) => [`built-in:${name}`, { type: "data_set", name }]),
);
const MANAGED_STORE = "managed:data_set:";
export const managedStoreId = (name: string): string => MANAGED_STORE + name;

/** A built-in data set, or a store that a Call rule manages. Neither is in the document. */
export function builtInRule(id = ""): Rule | undefined {
  if (id.startsWith(MANAGED_STORE)) return { type: "data_set", name: id.slice(MANAGED_STORE.length), kind: "store" };
  return Object.hasOwn(BUILT_IN, id) ? BUILT_IN[id] : undefined;
}
export const isBuiltIn = (id: string | undefined): boolean => builtInRule(id) !== undefined;

export function managedStores(rules: Rules): Rules {
  const names = Object.values(rules)
    .flatMap(shapesOf)
    .map(({ manage }) => textOf(getKey(manage, "store")));
  return Object.fromEntries(
    names
      .filter(Boolean)
      .map(managedStoreId)
      .map((id) => [id, builtInRule(id) ?? {}]),
  );
}

export const typeOf = (rule: Rule | undefined): string => textOf(rule?.type);
export const nameOf = (rule: Rule | undefined): string => textOf(rule?.name);
export const classOf = (rule: Rule | undefined): string => textOf(rule?.class);
export const titleOf = (rule: Rule | undefined): string => textOf(rule?.label) || nameOf(rule);
export const rulesetOf = (rule: Rule | undefined): string => textOf(rule?.ruleset) || DEFAULT_RULESET;

/** What must be unique in a project. */
export const keyOf = (rule: Rule): string =>
  JSON.stringify([typeOf(rule), nameOf(rule), classOf(rule), rulesetOf(rule)]);

export function shapesOf(rule: Rule | undefined): Shape[] {
  const shapes = Array.isArray(rule?.shapes) ? rule.shapes : [];
  return shapes.filter((shape): shape is Shape => isObject(shape) && typeof shape.id === "string");
}

export const shapeOf = (rule: Rule | undefined, id: string | null | undefined): Shape | undefined =>
  shapesOf(rule).find((shape) => shape.id === id);

/** The names of the rules of a type, sorted, each once. */
export function namesOf(rules: Rules, type: string): string[] {
  const names = Object.values(rules).flatMap((rule) => (typeOf(rule) === type ? [nameOf(rule)] : []));
  return [...new Set(names)].sort((a, b) => a.localeCompare(b));
}

/** `wanted`, or else the first of `wanted2`, `wanted3` and so on that is free. */
export function unusedName(wanted: string, taken: Iterable<string>): string {
  const names = new Set(taken);
  let name = wanted;
  for (let number = 2; names.has(name); number++) name = `${wanted}${number}`;
  return name;
}

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** `data_set` as "Data set". */
export const humanise = (key: string): string => key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");

export const classNamed = (rules: Rules, name: string): Rule | undefined =>
  Object.values(rules).find((rule) => typeOf(rule) === "class" && nameOf(rule) === name);

/** Whether it is a data set that records can be sent to over HTTP. */
export const isSendable = (rule: Rule | undefined): boolean =>
  typeOf(rule) === "data_set" && ["stream", "kafka", "kinesis"].some((kind) => rule?.kind === kind);
