import { type ReactNode, useState } from "react";
import { entries, getKey, isObject, type JsonObject, stringify } from "../api/json";
import { pointer } from "../api/pointer";
import { humanise } from "../store/rules";
import { Icon, IconButton, Select } from "../ui";
import { useForm, type WidgetProps } from "./context";
import { Field, useWrite, withKey } from "./Field";
import { Segments } from "./Segments";
import { applies, blankOf, isBlank, jsonType, resolve, type Schema, titleFor, withoutStranded } from "./schema";
import { Widget } from "./Widget";
import { DataShortcut, endOf, useMayBeAbstract } from "./widgets/rule";

const ABSTRACT = "(abstract)";
const MOST_SEGMENTS = 6;
const ABSTRACT_HELP = {
  source: "The records come from whoever calls this flow. While you draw, the sample records stand in for them.",
  destination: "The records go back to whoever calls this flow, and nothing is saved.",
};

interface SettingsProps extends Omit<WidgetProps, "label" | "optional"> {
  /** Keys that are shown elsewhere. Without this, all keys that the schema lacks are shown as unknown. */
  elsewhere?(key: string): boolean;
  /** Shown before the folded settings. */
  children?: ReactNode;
}

interface OneOfProps {
  group: string;
  members: [string, Schema][];
  object: JsonObject;
  onChange(object: JsonObject): void;
}

/** Chooses which setting of a group is set. A source or a destination may have none. */
function OneOf({ group, members, object, onChange }: OneOfProps): ReactNode {
  const end = endOf(useForm());
  const none = useMayBeAbstract() ? "Abstract" : members[0]?.[1]["x-or-none"];
  const chosen = members.find(([key]) => object[key] != null)?.[0] ?? (none ? ABSTRACT : (members[0]?.[0] ?? ""));
  const options = members.map(([key, schema]) => ({ value: key, label: titleFor(key, schema) }));
  if (none) options.push({ value: ABSTRACT, label: none });
  const choose = (next: string): void => {
    const set = (settings: JsonObject, [key, schema]: [string, Schema]) =>
      withKey(settings, key, key === next ? blankOf(schema) : undefined);
    onChange(members.reduce(set, object));
  };
  const label = end ? { source: "Read from", destination: "Send to" }[end] : humanise(group);
  return (
    <div className="field">
      <span className="field-label">{label}</span>
      <div className="field-control">
        {options.length <= MOST_SEGMENTS ? (
          <Segments label={label} value={chosen} options={options} onChange={choose} />
        ) : (
          <Select aria-label={label} value={chosen} placeholder="Choose…" options={options} onChange={choose} />
        )}
        {end && chosen === ABSTRACT && (
          <>
            <p className="help">{ABSTRACT_HELP[end]}</p>
            <DataShortcut field="data_set" />
          </>
        )}
      </div>
    </div>
  );
}

function Fold({ title, open, children }: { title: string; open: boolean; children: ReactNode }): ReactNode {
  // It opens when something in it wants to be seen, and only the user closes it.
  const [opened, setOpened] = useState(open);
  if (open && !opened) setOpened(true);
  return (
    <details className="fold" open={opened}>
      <summary>
        <Icon name="chevron-right" size={14} />
        {title}
      </summary>
      <div className="settings">{children}</div>
    </details>
  );
}

/** A field for each property of an object's schema. Keys that the schema lacks are kept, and shown. */
export function Settings({ field, schema, root, value, onChange, elsewhere, children }: SettingsProps): ReactNode {
  const object = isObject(value) ? value : {};
  const mayBeAbstract = useMayBeAbstract();
  const all = Object.entries(schema.properties ?? {}).map(([key, own]): [string, Schema] => [key, resolve(own, root)]);
  const isSet = (key: string): boolean => getKey(object, key) != null;
  const shown = all.filter(([key, own]) => isSet(key) || applies(own, schema, object));
  const unknown = entries(object).filter(([key]) => !all.some(([known]) => known === key) && !elsewhere?.(key));
  const write = (next: JsonObject, typedIn?: string): void => onChange(withoutStranded(schema, object, next), typedIn);

  const setting = ([key, own]: [string, Schema]): ReactNode => {
    const optional = !schema.required?.includes(key) && !own["x-one-of"];
    const [place, label] = [pointer(field, key), titleFor(key, own)];
    const change: WidgetProps["onChange"] = (next, typedIn) =>
      write(withKey(object, key, optional && isBlank(next) ? undefined : next), typedIn);
    return (
      <Field key={key} field={place} label={label} help={own.description} inline={jsonType(own) === "boolean"}>
        <Widget
          field={place}
          label={label}
          schema={own}
          root={root}
          value={getKey(object, key)}
          optional={optional}
          onChange={change}
        />
      </Field>
    );
  };
  const settingOrGroup = (entry: [string, Schema]): ReactNode[] => {
    const group = entry[1]["x-one-of"];
    const section = entry[1]["x-section"];
    const heading = section && (
      <h3 key={`section ${section}`} className="section-title">
        {section}
      </h3>
    );
    const members = shown.filter(([, own]) => own["x-one-of"] === group);
    if (group === undefined || members.length === 1) return [heading, setting(entry)];
    if (members[0] !== entry) return [];
    const given = members.filter(([key]) => isSet(key));
    return [
      <OneOf key={`one of ${group}`} group={group} members={members} object={object} onChange={write} />,
      ...(given.length > 0 || mayBeAbstract || entry[1]["x-or-none"] ? given : [entry]).map(setting),
    ];
  };
  const advanced = shown.filter(([, own]) => own["x-advanced"]);

  return (
    <div className="settings">
      {shown.filter(([, own]) => !own["x-advanced"]).flatMap(settingOrGroup)}
      {unknown.map(([key, item]) => (
        <Field key={key} field={pointer(field, key)} label={key}>
          <div className="control-line">
            <code className="unknown-value truncate">{stringify(item)}</code>
            <IconButton
              icon="trash-2"
              label={`Remove the setting ${key}`}
              onClick={() => onChange(withKey(object, key, undefined))}
            />
          </div>
        </Field>
      ))}
      {children}
      {advanced.length > 0 && (
        <Fold title="More settings" open={advanced.some(([key]) => isSet(key))}>
          {advanced.flatMap(settingOrGroup)}
        </Fold>
      )}
    </div>
  );
}

/** The settings of the form's own shape or rule. */
export function OwnSettings({ schema, ...rest }: Pick<SettingsProps, "schema" | "elsewhere" | "children">): ReactNode {
  return (
    <Settings field="" schema={schema} root={schema} value={useForm().settings} onChange={useWrite()("")} {...rest} />
  );
}
