/** Reading the JSON Schemas of settings. */

import { getKey, isObject, type Json, type JsonObject } from "../api/json";
import { getAt } from "../api/pointer";
import { humanise } from "../store/rules";

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: Json;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  additionalProperties?: Schema | boolean;
  enum?: (string | null)[];
  const?: string;
  oneOf?: Schema[];
  anyOf?: Schema[];
  $ref?: string;
  "x-widget"?: string;
  "x-rule"?: string;
  /** The outside system that a connection leads to. */
  "x-system"?: string;
  "x-suggestions"?: string[];
  "x-one-of"?: string;
  /** On the first of a group: what choosing none of them is called. */
  "x-or-none"?: string;
  "x-when"?: Record<string, Json[] | true>;
  "x-advanced"?: boolean;
  "x-section"?: string;
  "x-new"?: boolean;
}

export const schemaFrom = (json: Json | undefined): Schema => (isObject(json) ? json : {}) as Schema;

/** Looks through a reference and through the wrapper of an optional value. The outer annotations win. */
export function resolve(schema: Schema, root: Schema): Schema {
  const { $ref, anyOf, ...outer } = schema;
  const inner = $ref === undefined ? anyOf?.[0] : schemaFrom(getAt(root as Json, $ref.replace(/^#\/?/, "")));
  return inner ? { ...resolve(inner, root), description: undefined, title: undefined, ...outer } : schema;
}

export const jsonType = (schema: Schema): string | undefined => [schema.type].flat().find((type) => type !== "null");

export const titleFor = (key: string, schema: Schema): string => schema.title ?? humanise(key);

interface EnumChoice {
  value: string;
  description?: string;
}

export function choicesOf(schema: Schema): EnumChoice[] {
  const own = [...(schema.enum ?? []), schema.const].filter((value) => typeof value === "string");
  const description = schema.const === undefined ? undefined : schema.description;
  return [...own.map((value) => ({ value, description })), ...(schema.oneOf ?? []).flatMap(choicesOf)];
}

/** Whether a setting has a meaning beside its siblings' present values. */
export function applies(schema: Schema, parent: Schema, settings: Json | undefined): boolean {
  return Object.entries(schema["x-when"] ?? {}).every(([sibling, wanted]) => {
    const given = getKey(settings, sibling);
    const value = given ?? parent.properties?.[sibling]?.default;
    return [wanted].flat().some((one) => one === value || (one === true && given != null && given !== false));
  });
}

/** The settings without those that applied `before` and no longer do. */
export function withoutStranded(parent: Schema, before: Json | undefined, after: JsonObject): JsonObject {
  const stranded = (key: string): boolean => {
    const schema = parent.properties?.[key];
    return schema !== undefined && applies(schema, parent, before) && !applies(schema, parent, after);
  };
  return Object.fromEntries(Object.entries(after).filter(([key]) => !stranded(key)));
}

/** What a setting holds before anything is filled in. */
export function blankOf(schema: Schema): Json {
  const type = jsonType(schema);
  if (type === "array") return [];
  if (type === "boolean") return false;
  if (type !== "object") return choicesOf(schema)[0]?.value ?? "";
  return Object.fromEntries((schema.required ?? []).map((key) => [key, blankOf(schema.properties?.[key] ?? {})]));
}

export function isBlank(value: Json | undefined): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) ? Object.keys(value).length === 0 : value == null || value === "";
}

export const listOf = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** The schema with only those properties that pass the test. */
export function only(schema: Schema, keep: (key: string) => boolean): Schema {
  return {
    ...schema,
    properties: Object.fromEntries(Object.entries(schema.properties ?? {}).filter(([key]) => keep(key))),
  };
}
