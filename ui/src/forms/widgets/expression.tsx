import type { EditorView } from "@codemirror/view";
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { Diagnostic, FunctionHelp } from "../../api/generated";
import { parse, stringify } from "../../api/json";
import { functionHelp, insertText } from "../../expression/assists";
import { ExpressionEditor } from "../../expression/ExpressionEditor";
import { cellText } from "../../grid/columns";
import { Scalar } from "../../grid/Value";
import { useParameterValues } from "../../preview/ParameterValues";
import { useSelectedRecord } from "../../preview/selection";
import { classOf, typeOf } from "../../store/rules";
import { query, useQuery } from "../../store/sync";
import { Button } from "../../ui";
import { readable, useFaults, useForm, useScope, type WidgetProps } from "../context";
import { Picker } from "../Picker";
import { propertyOptions } from "./names";
import "./expression.css";

const NO_FAULTS: Diagnostic[] = [];

/** What the expression gives for the record that is selected in Preview. */
function Result({ field, text }: { field: string; text: string }): ReactNode {
  const { ruleId, shapeId, rule } = useForm();
  const parameters = useParameterValues(ruleId);
  const selected = useSelectedRecord();
  const scope = useScope(field);
  const isOfItem =
    typeOf(rule) !== "strategy" && !!scope?.primary && stringify(scope.primary) !== stringify(scope.record);
  const fits =
    shapeId === null ? selected?.class === classOf(rule) : selected?.ruleId === ruleId && selected.shapeId === shapeId;
  const { data, error } = useQuery(
    "evaluate",
    selected && fits
      ? { id: ruleId, shape: shapeId, field, text, record: selected.record, customer: selected.customer, parameters }
      : null,
  );
  if (!selected || (data == null && !error)) return null;
  const source = `Record ${selected.number}${isOfItem ? ", first item" : ""}`;
  const value = data == null ? undefined : parse(data);
  return (
    <p className="expression-result" title={`${source}: ${error ?? cellText(value)}`}>
      <span>{source}</span>
      <output className={error ? "truncate error-text" : "truncate"} aria-live="off">
        {error ?? <Scalar value={value === null ? null : cellText(value)} />}
      </output>
    </p>
  );
}

interface ExpressionFieldProps {
  field: string;
  label: string;
  text: string;
  placeholder?: string;
  /** Whether it is only a part of its field, which has the field's scope but not its faults. */
  part?: boolean;
  onChange(text: string): void;
}

export function ExpressionField({
  field,
  label,
  text,
  placeholder = "Expression",
  part,
  onChange,
}: ExpressionFieldProps): ReactNode {
  const { ruleId, shapeId, locked } = useForm();
  const view = useRef<EditorView>(null);
  const faults = useFaults(field);
  const [functions, setFunctions] = useState<FunctionHelp[]>([]);
  useEffect(() => void functionHelp().then(setFunctions), []);
  const options = [
    ...propertyOptions(readable(useScope(field), true)),
    ...functions.map(({ name, signature, description }) => ({
      value: `${name}()`,
      label: signature,
      help: description,
      icon: "square-function",
    })),
  ];
  const insert = (picked: string): void => {
    const editor = view.current;
    if (editor) insertText(editor, picked, editor.state.selection.main.from, editor.state.selection.main.to);
  };
  return (
    <div className="expression">
      <div className="expression-line">
        <ExpressionEditor
          view={view}
          label={label}
          value={text}
          placeholder={placeholder}
          readOnly={locked}
          faults={part ? NO_FAULTS : faults}
          complete={(typed, cursor) => query("complete", { id: ruleId, shape: shapeId, field, text: typed, cursor })}
          onChange={onChange}
        />
        <Picker
          label="Properties and functions"
          options={options}
          onPick={insert}
          afterPick={() => view.current?.focus()}
          trigger={
            <Button
              small
              variant="ghost"
              className="square"
              icon="square-function"
              aria-label={`Insert into ${label}`}
              title="Insert a property or a function"
            />
          }
        />
      </div>
      {!part && text !== "" && faults.length === 0 && <Result field={field} text={text} />}
    </div>
  );
}

export function ExpressionWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  return (
    <ExpressionField field={field} label={label} text={cellText(value)} onChange={(text) => onChange(text, field)} />
  );
}
