/** Pickers for the names that the app knows. */

import type { ReactNode } from "react";
import type { PropertyView, ShapeView } from "../../api/generated";
import { textOf } from "../../api/json";
import { downstream, linksOf } from "../../graph/graph";
import { readGraph } from "../../graph/layout";
import { baseType, typeArgument, typeIcon } from "../../grid/columns";
import { useDocument } from "../../store/document";
import { shapeKind, shapeTitle } from "../../store/kinds";
import { namesOf, type Rule, type Shape, shapesOf } from "../../store/rules";
import { useAnalysis } from "../../store/session";
import { paths, useForm, useInvalid, useScope, type WidgetProps } from "../context";
import { type Option, Picker } from "../Picker";

export function propertyOptions(properties: PropertyView[]): Option[] {
  return properties.map(({ reference, type }) => ({
    value: reference,
    label: reference.replace(/^\./, "").replaceAll("`", ""),
    detail: type,
    icon: typeIcon(type),
  }));
}

/** A typed name as a property path: `Net` is `.Net`, and `Unit price` is quoted. */
export function referenceTo(typed: string): string {
  if (typed.startsWith(".")) return typed;
  return /^[\p{L}_][\p{L}\p{N}_]*(\.[\p{L}_][\p{L}\p{N}_]*)*$/u.test(typed) ? `.${typed}` : `.\`${typed}\``;
}

export const newProperty = (typed: string): Option => ({
  value: referenceTo(typed),
  label: `New property ${typed}`,
  icon: "plus",
});

/** Settings that are named like this take a list or a page, so those are offered first. */
const WANTS_NESTED = /(^|\/)(for_each|append_to|each|sort|embedded|list|into)$/;

export function PropertyWidget({ field, label, schema, value, optional, onChange }: WidgetProps): ReactNode {
  const properties = paths(useScope(field).record.properties);
  const nested = properties.filter(({ type }) => /^(list|page)/.test(type));
  const options = propertyOptions(WANTS_NESTED.test(field) ? nested : properties);
  const text = textOf(value);
  if (text && !options.some((option) => option.value === text))
    options.push({ value: text, label: text.replace(/^\./, "") });
  return (
    <Picker
      label={label}
      value={text}
      options={options}
      custom={schema["x-new"] || field.endsWith("/append_to") ? newProperty : undefined}
      none={optional ? "None" : undefined}
      placeholder={optional ? "None" : undefined}
      invalid={useInvalid(field)}
      onPick={(picked) => onChange(picked)}
    />
  );
}

/** Tells a shape without a label from others of its kind. */
export function shapeName(shape: Shape, owner: Rule | undefined, views: ShapeView[] = []): string {
  const summary = views.find(({ id }) => id === shape.id)?.summary;
  return shape.label || !summary ? shapeTitle(shape, owner) : `${shapeTitle(shape, owner)}: ${summary}`;
}

/** The outputs that the form's shape can read without making a circle. */
export function useShapeOptions(): Option[] {
  const { rule, ruleId, shapeId } = useForm();
  const views = useAnalysis(ruleId)?.shapes;
  const after = downstream(linksOf(readGraph(rule)), [shapeId ?? ""]);
  return shapesOf(rule).flatMap((shape): Option[] => {
    const kind = shapeKind(shape, rule);
    if (after.has(shape.id) || !kind?.gives_output) return [];
    const view = views?.find(({ id }) => id === shape.id);
    const main = { value: shape.id, label: shapeName(shape, rule, views), icon: kind.icon };
    const others = (view?.other_outputs ?? []).map((port) => ({
      ...main,
      value: `${shape.id}.${port}`,
      label: `${main.label} (${port})`,
    }));
    return [main, ...others];
  });
}

export function ShapeWidget({ field, label, value, optional, onChange }: WidgetProps): ReactNode {
  const options = useShapeOptions();
  return (
    <Picker
      label={label}
      value={textOf(value)}
      options={options}
      none={optional ? "None" : undefined}
      invalid={useInvalid(field)}
      onPick={(picked) => onChange(picked)}
    />
  );
}

export const SCALARS: Record<string, string> = {
  text: "any text",
  integer: "a whole number",
  "decimal(2)": "exact, such as money",
  double: "a measurement",
  boolean: "true or false",
  date: "a day",
  datetime: "an instant",
};

export function TypeWidget({
  field,
  label,
  value,
  onChange,
}: Pick<WidgetProps, "field" | "label" | "value" | "onChange">): ReactNode {
  const classNames = namesOf(
    useDocument((state) => state.rules),
    "class",
  );
  const type = textOf(value);
  const scalars = Object.keys(SCALARS);
  const names = [
    ...scalars,
    ...classNames.flatMap((name) => [`list(${name})`, `page(${name})`]),
    ...scalars.map((name) => `list(${name})`),
    ...["0", "1", "3", "4", "6"].map((places) => `decimal(${places})`),
    type,
  ];
  const detail = (name: string): string | undefined =>
    SCALARS[name] ?? (baseType(name) === "decimal" ? `${typeArgument(name)} places` : undefined);
  const options = [...new Set(names)]
    .filter(Boolean)
    .map((name) => ({ value: name, icon: typeIcon(name), detail: detail(name) }));
  return (
    <Picker
      label={label}
      value={type}
      options={options}
      custom={(typed) => ({ value: typed })}
      invalid={useInvalid(field)}
      onPick={(picked) => onChange(picked)}
    />
  );
}
