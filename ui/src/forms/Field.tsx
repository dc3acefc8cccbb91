import type { ReactNode } from "react";
import { type Json, type JsonObject, setKey } from "../api/json";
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
  const { ruleId, shapeId } = useForm();
  return (field) => (value, typedIn) => {
    const replace = (settings: JsonObject): void => {
      if (field === "") {
        for (const key of Object.keys(settings)) delete settings[key];
        Object.assign(settings, value);
      } else setAt(settings, field, value);
    };
    const mergeKey = typedIn === undefined ? undefined : JSON.stringify([ruleId, shapeId, typedIn]);
    editSettings(ruleId, shapeId, "Change setting", replace, mergeKey);
  };
}

/** A copy of the object with one key set, or removed for undefined. */
export function withKey(object: JsonObject, key: string, value: Json | undefined): JsonObject {
  const copy = { ...object };
  setKey(copy, key, value);
  return copy;
}
