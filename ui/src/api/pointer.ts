/** Fields are JSON Pointers without the leading slash (`set/.Net`, `steps/0/when`), as in diagnostics. */

import { getKey, isObject, type Json, type JsonObject, renameKey, setKey } from "./json";

export function pointer(parent: string, key: string | number): string {
  const step = String(key).replaceAll("~", "~0").replaceAll("/", "~1");
  return parent === "" ? step : `${parent}/${step}`;
}

export function steps(field: string): string[] {
  return field === "" ? [] : field.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function getAt(root: Json | undefined, field: string): Json | undefined {
  return steps(field).reduce(getKey, root);
}

/** The fields that a pattern stands for, where `*` is every item of a list. */
export function matching(root: Json | undefined, pattern: string): string[] {
  const further = (field: string, step: string): string[] => {
    const list = step === "*" && getAt(root, field);
    return Array.isArray(list) ? list.map((_, index) => pointer(field, index)) : [pointer(field, step)];
  };
  return steps(pattern).reduce((fields, step) => fields.flatMap((field) => further(field, step)), [""]);
}

function put(parent: Json[] | JsonObject, key: string, value: Json | undefined): void {
  if (!Array.isArray(parent)) setKey(parent, key, value);
  else if (value === undefined) parent.splice(Number(key), 1);
  else parent[Number(key)] = value;
}

/** Changes `root`, making the objects on the way. Undefined removes the key or the list item. */
export function setAt(root: JsonObject, field: string, value: Json | undefined): void {
  const path = steps(field);
  const last = path.pop();
  if (last === undefined || (value === undefined && getAt(root, field) === undefined)) return;
  let parent: Json[] | JsonObject = root;
  for (const key of path) {
    const child = getKey(parent, key);
    if (!isObject(child) && !Array.isArray(child)) put(parent, key, {});
    parent = getKey(parent, key) as Json[] | JsonObject;
  }
  put(parent, last, value);
}

/** Changes `root`: the last key of `field` is called `to` and keeps its place. */
export function renameAt(root: JsonObject, field: string, to: string): void {
  const path = steps(field);
  const from = path.pop();
  const parent = path.reduce<Json | undefined>(getKey, root);
  if (from === undefined || !isObject(parent)) return;
  const renamed = { ...renameKey(parent, from, to) };
  for (const key of Object.keys(parent)) delete parent[key];
  Object.assign(parent, renamed);
}
