import { type ComponentProps, type ReactNode, useState } from "react";
import { numberFrom, textOf } from "../../api/json";
import { cellText } from "../../grid/columns";
import { useTyping, valueFrom } from "../../grid/typed";
import { humanise } from "../../store/rules";
import { useSession } from "../../store/session";
import { Button, Input, Select, Switch } from "../../ui";
import { useInvalid, useScope, type WidgetProps } from "../context";
import { type Option, Picker } from "../Picker";
import { choicesOf } from "../schema";

/** The button of a list of values to fill in. */
export function Suggestions({
  label,
  options,
  onPick,
}: {
  label: string;
  options: Option[];
  onPick(value: string): void;
}): ReactNode {
  if (options.length === 0) return null;
  const trigger = <Button className="square" icon="chevron-down" aria-label={`Suggestions for ${label}`} />;
  return <Picker label={label} options={options} onPick={onPick} trigger={trigger} />;
}

export function useParameterOptions(field: string): Option[] {
  const hasTargets = useSession((state) => (state.project?.targets.length ?? 0) > 1);
  const ofPlace = (hasTargets ? ["DDE_Client", "DDE_Target", "DDE_Rule"] : []).map((name) => ({ name, type: "text" }));
  return [...useScope(field).parameters, ...ofPlace].map(({ name, type }) => ({
    value: `\${${name}}`,
    label: `Parameter ${name}`,
    detail: type,
  }));
}

type SettingInputProps = Pick<WidgetProps, "field" | "label"> & ComponentProps<typeof Input>;

/** The text box of a setting, which is red while the setting has an error. */
export function SettingInput({ field, label, ...input }: SettingInputProps): ReactNode {
  return <Input aria-label={label} aria-invalid={useInvalid(field)} {...input} />;
}

export function TextWidget({ field, label, schema, value, onChange }: WidgetProps): ReactNode {
  const parameters = useParameterOptions(field);
  const suggestions = (schema["x-suggestions"] ?? []).map((text) => ({
    value: text,
    label: text === "\t" ? "Tab" : text,
  }));
  const takesParameters = schema["x-widget"] === "template" || schema["x-widget"] === "path";
  const text = cellText(value);
  return (
    <div className="control-line">
      <SettingInput
        {...{ field, label }}
        value={text.replaceAll("\t", "⇥")}
        placeholder={cellText(schema.default)}
        onChange={(event) => onChange(event.target.value.replaceAll("⇥", "\t"), field)}
      />
      <Suggestions label={label} options={suggestions} onPick={(picked) => onChange(picked)} />
      {takesParameters && (
        <Suggestions label={label} options={parameters} onPick={(picked) => onChange(text + picked)} />
      )}
    </div>
  );
}

/** About how many characters fit on a line in the right pane. */
const LINE_LENGTH = 36;

export function LongTextWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  const text = cellText(value);
  const rows = Math.min(12, Math.max(2, text.split("\n").length, Math.ceil(text.length / LINE_LENGTH)));
  return (
    <textarea
      className="input"
      aria-label={label}
      rows={rows}
      value={text}
      onChange={(event) => onChange(event.target.value, field)}
    />
  );
}

/** A number, or for a count also a parameter that stands for one. */
export function NumberWidget({ field, label, schema, value, onChange }: WidgetProps): ReactNode {
  const parameters = useParameterOptions(field);
  const typing = useTyping(cellText(value), (typed) => {
    const next = valueFrom(typed, "double");
    onChange(next ?? "", field);
    return cellText(next);
  });
  return (
    <div className="control-line">
      <SettingInput {...{ field, label }} inputMode="decimal" placeholder={cellText(schema.default)} {...typing} />
      {schema["x-widget"] === "count" && (
        <Suggestions label={label} options={parameters} onPick={(picked) => onChange(picked)} />
      )}
    </div>
  );
}

/** A setting of no fixed type. What spells a number or a truth value is stored as one. */
export function AnyWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  const store = (typed: string): void =>
    onChange(numberFrom(typed) ?? (/^(true|false)$/.test(typed) ? typed === "true" : typed), field);
  return <SettingInput {...{ field, label }} value={cellText(value)} onChange={(event) => store(event.target.value)} />;
}

const UNITS = Object.entries({ ms: "milliseconds", s: "seconds", m: "minutes", h: "hours", d: "days" }).map(
  ([value, label]) => ({ value, label }),
);

interface DurationInputProps {
  label: string;
  text: string;
  invalid?: boolean;
  placeholder?: string;
  /** The unit before anything is filled in. */
  usualUnit?: string;
  /** What a bare number counts, where one is allowed. */
  orCountOf?: string;
  onChange(text: string): void;
}

export function DurationInput({
  label,
  text,
  invalid,
  placeholder,
  usualUnit = "m",
  orCountOf,
  onChange,
}: DurationInputProps): ReactNode {
  const [, amount = "", given = ""] = /^(.*?)(ms|s|m|h|d)?$/s.exec(text) ?? [];
  // The unit outlasts an emptied amount, so that retyping 30 days as 60 doesn't give minutes.
  const [lastUnit, setLastUnit] = useState(usualUnit);
  const unit = text === "" ? lastUnit : given;
  const store = (typed: string): void => {
    setLastUnit(unit);
    onChange(typed === "" || /\d(ms|s|m|h|d)$/.test(typed) ? typed : typed + unit);
  };
  return (
    <div className="control-line">
      <Input
        aria-label={label}
        aria-invalid={invalid}
        inputMode="decimal"
        placeholder={placeholder}
        value={amount}
        onChange={({ target }) => store(target.value)}
      />
      <Select
        aria-label={`Unit of ${label}`}
        value={unit}
        placeholder="Unit"
        options={orCountOf ? [...UNITS, { value: "", label: orCountOf }] : UNITS}
        onChange={(next) => onChange((amount || "1") + next)}
      />
    </div>
  );
}

/** How long records are kept. */
const IN_DAYS = ["ttl", "retention", "history_retention", "store_for"];

export function DurationWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  return (
    <DurationInput
      label={label}
      text={cellText(value)}
      invalid={useInvalid(field)}
      usualUnit={IN_DAYS.includes(field) ? "d" : "m"}
      onChange={(text) => onChange(text, field)}
    />
  );
}

export function SwitchWidget({ label, schema, value, optional, onChange }: WidgetProps): ReactNode {
  const usual = schema.default === true;
  return (
    <Switch
      aria-label={label}
      checked={typeof value === "boolean" ? value : usual}
      onChange={(on) => onChange(optional && on === usual ? undefined : on)}
    />
  );
}

const CHOICE_LABELS: Record<string, string> = {
  ".": "Point (1.5)",
  ",": "Comma (1,5)",
  csv: "CSV",
  tsv: "TSV",
  json: "JSON",
  jsonl: "JSON Lines",
  xlsx: "Excel",
};

export function ChoiceWidget({ field, label, schema, value, optional, onChange }: WidgetProps): ReactNode {
  const choices = choicesOf(schema);
  const usual = textOf(schema.default);
  const options = choices.map((choice) => ({
    value: choice.value,
    label: CHOICE_LABELS[choice.value] ?? humanise(choice.value),
  }));
  const chosen = cellText(value) || usual;
  const meaning = choices.find((choice) => choice.value === chosen)?.description;
  return (
    <>
      <Select
        aria-label={label}
        aria-invalid={useInvalid(field)}
        value={chosen}
        placeholder="Choose…"
        options={optional && usual === "" ? [{ value: "", label: "Default" }, ...options] : options}
        onChange={(next) => onChange(optional && next === usual ? undefined : next)}
      />
      {meaning && <p className="help">{meaning}</p>}
    </>
  );
}
