import type { ReactNode } from "react";
import { entries, getKey, type Json, type JsonObject, sameJson, setKey } from "../api/json";
import { setAt } from "../api/pointer";
import { editSettings } from "../store/document";
import { classes } from "../ui";
import { useForm, type WidgetProps } from "./context";
import { Messages } from "./Messages";

interface FieldProps {
  field: string;
  label: string;
  help?: string;
  /** Puts the control beside its label. */
  inline?: boolean;
  children: ReactNode;
}

/** A control with its label, messages and help. The control carries the label as its own accessible name. */
export function Field({ field, label, help, inline, children }: FieldProps): ReactNode {
  return (
    <div className={classes("field", inline && "inline")} data-field={field}>
      <span className="field-label">{label}</span>
      <div className="field-control">{children}</div>
      <Messages field={field} />
      {help && <p className="help">{help}</p>}
    </div>
  );
}

/** Writes a field of the form's shape or rule as an undo step. The empty field is the whole of it. */
export function useWrite(): (field: string) => WidgetProps["onChange"] {
  const { ruleId, shapeId, settings: shown } = useForm();
  return (field) => (value, typedIn) => {
    // Only what differs from the form is written, so that a change that had to wait undoes no edit made meanwhile.
    const keys = new Set([...entries(shown), ...entries(value)].map(([key]) => key));
    const changed = [...keys].filter((key) => !sameJson(getKey(shown, key), getKey(value, key)));
    const write = (settings: JsonObject): void => {
      if (field === "") for (const key of changed) setKey(settings, key, getKey(value, key));
      else setAt(settings, field, value);
    };
    const mergeKey = typedIn === undefined ? undefined : JSON.stringify([ruleId, shapeId, typedIn]);
    editSettings(ruleId, shapeId, "Change setting", write, mergeKey);
  };
}

/** A copy of the object with one key set, or removed for undefined. */
export function withKey(object: JsonObject, key: string, value: Json | undefined): JsonObject {
  const copy = { ...object };
  setKey(copy, key, value);
  return copy;
}
