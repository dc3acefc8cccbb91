/**
 * JSON that loses nothing on its way through JavaScript.
 *
 * Only safe integers become numbers; every other number keeps its text. JavaScript moves keys such as "2020" to the
 * front of an object, so those are held with a mark in front. Read and write keys that users choose with the helpers
 * here, never by indexing.
 */

export class JsonNumber {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

export type Json = null | boolean | number | string | JsonNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

const MARK = "\u0001";
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const MAX_DEPTH = 256;

const held = (key: string): string =>
  /^\d+$/.test(key) || key in Object.prototype || key[0] === MARK ? MARK + key : key;
const written = (key: string): string => (key[0] === MARK ? key.slice(1) : key);

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof JsonNumber);
}

export const isNumber = (value: unknown): value is number | JsonNumber =>
  typeof value === "number" || value instanceof JsonNumber;

/** The number that `text` spells in JSON, with every digit, or undefined when it spells none. */
export function numberFrom(text: string): number | JsonNumber | undefined {
  if (!NUMBER.test(text)) return undefined;
  const value = Number(text);
  return Number.isSafeInteger(value) && String(value) === text ? value : new JsonNumber(text);
}

export const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : "");

export function entries(value: Json | undefined): [string, Json][] {
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, item]): [string, Json][] =>
    item === undefined ? [] : [[written(key), item]],
  );
}

export function fromEntries(pairs: Iterable<readonly [string, Json]>): JsonObject {
  const object: JsonObject = {};
  for (const [key, value] of pairs) object[held(key)] = value;
  return object;
}

export function getKey(value: Json | undefined, key: string): Json | undefined {
  if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined;
  return isObject(value) ? value[held(key)] : undefined;
}

/** Changes `object`; undefined removes the key. */
export function setKey(object: JsonObject, key: string, value: Json | undefined): void {
  if (value === undefined) delete object[held(key)];
  else object[held(key)] = value;
}

/** A copy in which `from` is called `to` and has kept its place. An entry that was already called `to` is dropped. */
export function renameKey(object: JsonObject, from: string, to: string): JsonObject {
  if (from === to || getKey(object, from) === undefined) return object;
  const kept = entries(object).filter(([key]) => key !== to);
  return fromEntries(kept.map(([key, value]) => [key === from ? to : key, value]));
}

/** Equal values with their keys in the same order, which matters in a `set` or a class. */
export function sameJson(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (isNumber(a) && isNumber(b)) return String(a) === String(b);
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  }
  return isObject(a) && isObject(b) && sameJson(entries(a), entries(b));
}

export function stringify(value: unknown): string {
  if (value instanceof JsonNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  return `{${entries(value)
    .map(([key, item]) => `${JSON.stringify(key)}:${stringify(item)}`)
    .join(",")}}`;
}

/** Throws a SyntaxError for text that is not JSON. */
export function parse(text: string): Json {
  // The built-in parser judges the grammar, so the reader below can trust its input.
  JSON.parse(text);
  const token = /[^\s,:]/g;
  const word = /[^\s,\]}]+/y;
  let at = 0;
  const peek = (): string => {
    token.lastIndex = at;
    at = token.exec(text)?.index ?? text.length;
    return text.charAt(at);
  };
  const string = (): string => {
    const start = at;
    for (at++; text[at] !== '"'; at++) if (text[at] === "\\") at++;
    return JSON.parse(text.slice(start, ++at));
  };
  const value = (depth: number): Json => {
    if (depth > MAX_DEPTH) throw new SyntaxError(`JSON can be nested ${MAX_DEPTH} levels deep at most.`);
    const first = peek();
    if (first === '"') return string();
    if (first === "[") {
      const items: Json[] = [];
      for (at++; peek() !== "]"; ) items.push(value(depth + 1));
      at++;
      return items;
    }
    if (first === "{") {
      const object: JsonObject = {};
      for (at++; peek() !== "}"; ) setKey(object, string(), value(depth + 1));
      at++;
      return object;
    }
    word.lastIndex = at;
    const literal = word.exec(text)?.[0] ?? "";
    at += literal.length;
    return numberFrom(literal) ?? JSON.parse(literal);
  };
  return value(0);
}

export const clone = <T extends Json>(value: T): T => parse(stringify(value)) as T;
