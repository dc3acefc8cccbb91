/** The settings of HTTP, Call rule and Retry that have an editor of their own. */

import type { ReactNode } from "react";
import type { ShapeView } from "../api/generated";
import { textOf } from "../api/json";
import { paths, useForm, useInvalid, useScope, type WidgetProps } from "../forms/context";
import { type Option, Picker } from "../forms/Picker";
import { SettingInput, Suggestions, useParameterOptions } from "../forms/widgets/basic";
import { Mapping, type Pair } from "../forms/widgets/Mapping";
import { byName, expressionCell, nameOptions, starterFrom } from "../forms/widgets/mappings";
import { propertyOptions, useShapeOptions } from "../forms/widgets/names";
import { isNested } from "../grid/columns";
import { useAnalysis } from "../store/session";
import "./calls.css";

const COMMON_HEADERS = ["Authorization", "Accept", "Content-Type", "X-Api-Key"];

export function useShapeView(): ShapeView | undefined {
  const { ruleId, shapeId } = useForm();
  return useAnalysis(ruleId)?.shapes.find(({ id }) => id === shapeId);
}

const typedName = (typed: string): Option => ({ value: typed, label: `Name it ${typed}`, icon: "plus" });

/** Text in which parameters and the record's properties can be put. */
export function PatternWidget(props: Pick<WidgetProps, "field" | "label" | "value" | "onChange">): ReactNode {
  const { field, label, value, onChange } = props;
  const scalars = paths(useScope(field).record.properties).filter(({ type }) => !isNested(type));
  const properties = propertyOptions(scalars).map((option) => ({ ...option, value: `{${option.value}}` }));
  const text = textOf(value);
  return (
    <div className="control-line">
      <SettingInput
        {...{ field, label }}
        placeholder={field === "url" ? "https://" : undefined}
        title={text}
        value={text}
        onChange={(event) => onChange(event.target.value, field)}
      />
      <Suggestions
        label={label}
        options={[...properties, ...useParameterOptions(field)]}
        onPick={(picked) => onChange(text + picked)}
      />
    </div>
  );
}

export function HeadersWidget(props: WidgetProps): ReactNode {
  return (
    <Mapping
      {...props}
      headings={["Header", "Value"]}
      noun="header"
      keys={{ options: COMMON_HEADERS.map((value) => ({ value })), custom: typedName }}
      starter={() => ""}
      cells={({ name, ...entry }) => <PatternWidget {...entry} label={`Value of ${name}`} />}
    />
  );
}

/** It suggests the names of the callee's class or, where there is none to fit, those of the record. */
export function FieldsWidget(props: WidgetProps): ReactNode {
  const { inspection, settings } = useForm();
  const own = useScope(props.field).record.properties;
  const wanted = (settings.manage == null && inspection?.arguments[props.field]) || own;
  const matches: Pair[] = byName(wanted, own, ({ name }) => name);
  return (
    <Mapping
      {...props}
      headings={["Field", "Value"]}
      noun="field"
      keys={{ options: nameOptions(wanted), custom: typedName }}
      starter={starterFrom(matches)}
      matches={matches}
      cells={expressionCell}
    />
  );
}

export function RetryTargetWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  const shapes = useShapeOptions();
  const options = (useShapeView()?.targets ?? []).flatMap((id) => shapes.filter((option) => option.value === id));
  return (
    <Picker
      label={label}
      value={textOf(value)}
      options={options}
      placeholder={options.length > 0 ? "Choose a shape…" : "No shape before this one can be retried"}
      invalid={useInvalid(field)}
      onPick={(picked) => onChange(picked)}
    />
  );
}
