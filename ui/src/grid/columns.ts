import type { PropertyView } from "../api/generated";
import { entries, getKey, isNumber, isObject, type Json, stringify } from "../api/json";

export type Column = Pick<PropertyView, "name" | "type"> & {
  children: Column[];
  /** The most characters of text to make room for. */
  widest?: number;
};

const ICONS: Record<string, string> = {
  text: "type",
  integer: "hash",
  decimal: "hash",
  double: "hash",
  boolean: "toggle-left",
  date: "calendar",
  datetime: "clock",
  page: "braces",
  list: "list",
};

/** `decimal` of `decimal(2)`. */
export const baseType = (type: string): string => type.replace(/\(.*/s, "").trim();
/** `Account` of `list(Account)`. */
export const typeArgument = (type: string): string => /\((.*)\)/s.exec(type)?.[1] ?? "";
export const isNumeric = (type: string): boolean => ["integer", "decimal", "double"].includes(baseType(type));
export const isNested = (type: string): boolean => ["page", "list"].includes(baseType(type));
export const typeIcon = (type: string): string => ICONS[baseType(type)] ?? "circle-dashed";

export const formatCount = (count: number): string => count.toLocaleString("en");
export const plural = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A value as a cell shows it, without quotes. */
export function cellText(value: Json | undefined): string {
  if (value == null) return "";
  return typeof value === "string" ? value : stringify(value);
}

/** `known`, then a column without a type for each other key that the records have. */
export function columnsOf(records: Json[], known: Column[] = []): Column[] {
  const columns = new Map(known.map((column) => [column.name, column]));
  for (const [name] of records.flatMap(entries)) {
    if (!columns.has(name)) columns.set(name, { name, type: "", children: [] });
  }
  return [...columns.values()];
}

const CHARACTER_WIDTH = 7.8;

/** The width of a cell that holds this many characters. */
export const textWidth = (characters: number): number => Math.ceil(characters * CHARACTER_WIDTH) + 26;

/** Wide enough for the heading and for every digit. Only text is ever cut short. */
export function widthOf(column: Column, records: Json[]): number {
  let characters = Math.max(6, Math.min(36, column.name.length * 0.92 + column.type.length * 0.72 + 3));
  for (const record of records) {
    const value = getKey(record, column.name);
    const length = isObject(value) || Array.isArray(value) ? 12 : cellText(value).length;
    characters = Math.max(characters, isNumber(value) ? length : Math.min(length, column.widest ?? 48));
  }
  return textWidth(characters);
}
