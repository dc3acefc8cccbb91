import { createContext, use, useLayoutEffect, useMemo } from "react";
import type { Diagnostic, Inspection, PropertyView, ScopeView } from "../api/generated";
import type { Json, JsonObject } from "../api/json";
import type { Schema } from "./schema";

export interface FormState {
  ruleId: string;
  /** Null when the form edits the rule itself. */
  shapeId: string | null;
  rule: JsonObject;
  /** The shape or the rule, where fields start from. */
  settings: JsonObject;
  inspection: Inspection | undefined;
  diagnostics: Diagnostic[];
  locked: boolean;
  /** The fields that have a place for messages. */
  outlets: ReadonlySet<string>;
  /** Gives the function that takes the place away again. */
  addOutlet(field: string): () => void;
}

export interface WidgetProps {
  field: string;
  label: string;
  schema: Schema;
  /** Where references in `schema` lead from. */
  root: Schema;
  value: Json | undefined;
  /** Whether clearing it removes it. */
  optional: boolean;
  /** Changes with the same `typedIn` merge into one undo step. */
  onChange(value: Json | undefined, typedIn?: string): void;
}

export const FormContext = createContext<FormState | null>(null);

export function useForm(): FormState {
  const form = use(FormContext);
  if (!form) throw new Error("A field must be inside a form.");
  return form;
}

/** The field, then those that hold it, ending with the whole form's empty one. */
export function lineage(field: string): string[] {
  const steps = field === "" ? [] : field.split("/");
  return [...steps.map((_, index) => steps.slice(0, steps.length - index).join("/")), ""];
}

/** The diagnostics for which this field is the nearest with a place for messages, so that each shows once. */
export function useMessages(field: string): Diagnostic[] {
  const { diagnostics, outlets, addOutlet } = useForm();
  useLayoutEffect(() => addOutlet(field), [addOutlet, field]);
  return diagnostics.filter((fault) => lineage(fault.field ?? "").find((place) => outlets.has(place)) === field);
}

export function useFaults(field: string): Diagnostic[] {
  const { diagnostics } = useForm();
  return useMemo(() => diagnostics.filter((fault) => fault.field === field), [diagnostics, field]);
}

export const useInvalid = (field: string): boolean => useFaults(field).some(({ severity }) => severity === "error");

/** What a field can read. */
export function useScope(field: string): ScopeView {
  const { inspection } = useForm();
  const scope = lineage(field)
    .map((place) => inspection?.scopes[place])
    .find(Boolean);
  const record = inspection?.input ?? inspection?.output ?? { class: null, properties: [] };
  return (
    scope ?? { record, primary: null, secondary: null, decision: null, parameters: [], target: null, aggregates: false }
  );
}

/** Each property, and those inside it, with its whole path as the reference. */
export function paths(properties: PropertyView[] = [], prefix = "", intoLists = false): PropertyView[] {
  return properties.flatMap((property) => {
    const reference = prefix + property.reference;
    const children = intoLists || property.type.startsWith("page") ? property.children : [];
    return [{ ...property, reference }, ...paths(children, reference, intoLists)];
  });
}

export function readable(
  { record, primary, secondary, decision, parameters }: ScopeView,
  intoLists = false,
): PropertyView[] {
  return [
    ...paths(record.properties, "", intoLists),
    ...paths(secondary?.properties, "Secondary", intoLists),
    ...paths(primary?.properties, "Primary", intoLists),
    ...paths(decision?.properties, "Decision", intoLists),
    ...paths(parameters, "Param"),
  ];
}
