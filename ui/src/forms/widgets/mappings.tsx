import type { ReactNode } from "react";
import type { PropertyView } from "../../api/generated";
import { entries, fromEntries, getKey, isObject, type Json, textOf } from "../../api/json";
import { pointer } from "../../api/pointer";
import { cellText, isNested, typeIcon } from "../../grid/columns";
import { ScalarInput } from "../../grid/EditableGrid";
import { valueFrom } from "../../grid/typed";
import { NameCell } from "../../rename/NameInput";
import { unusedName } from "../../store/rules";
import { Button, Input } from "../../ui";
import { paths, useForm, useScope, type WidgetProps } from "../context";
import { withKey } from "../Field";
import { type Option, Picker } from "../Picker";
import { ExpressionField } from "./expression";
import { type Entry, Mapping, type Pair } from "./Mapping";
import { newProperty, propertyOptions, referenceTo, TypeWidget } from "./names";
import { totalsOf } from "./totals";

const loosely = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");

/** The reference of the property that has this name, whatever its case and spacing. */
export function namesake(name: string, among: PropertyView[]): string | undefined {
  return (among.find((other) => other.name === name) ?? among.find((other) => loosely(other.name) === loosely(name)))
    ?.reference;
}

export function byName(
  properties: PropertyView[],
  among: PropertyView[],
  keyOf: (property: PropertyView) => string,
  prefix = "",
): Pair[] {
  return properties.flatMap((property): Pair[] => {
    const match = namesake(property.name, among);
    return match === undefined ? [] : [[keyOf(property), prefix + match]];
  });
}

export const starterFrom =
  (matches: Pair[] | undefined) =>
  (key: string): Json =>
    matches?.find(([known]) => known === key)?.[1] ?? "";

export const nameOptions = (properties: PropertyView[]): Option[] =>
  properties.map(({ name, type }) => ({ value: name, detail: type, icon: typeIcon(type) }));

/** The properties of the rule's own class. */
export function useClassProperties(): PropertyView[] {
  const { inspection } = useForm();
  return (inspection?.output ?? inspection?.input)?.properties ?? [];
}

export function expressionCell({ name, field, value, onChange }: Entry): ReactNode {
  return (
    <ExpressionField
      field={field}
      label={`Value of ${name}`}
      text={cellText(value)}
      onChange={(text) => onChange(text, field)}
    />
  );
}

function AddTotal({ field, value, onChange }: WidgetProps): ReactNode {
  const pairs = entries(value);
  const taken = pairs.map(([key]) => key);
  const members = useScope(field).record.properties.filter(({ reference }) => !taken.includes(reference));
  const totals = totalsOf(members).filter((total) => !pairs.some(([, text]) => text === total.value));
  const add = (text: string): void => {
    const name = totals.find((total) => total.value === text)?.name ?? "";
    const key = unusedName(referenceTo(name), [...taken, ...members.map(({ reference }) => reference)]);
    onChange(fromEntries([...pairs, [key, text]]));
  };
  return (
    <Picker
      label="New total"
      options={totals}
      onPick={add}
      trigger={
        <Button small variant="ghost" icon="sigma">
          Add total
        </Button>
      }
    />
  );
}

export function AssignmentsWidget(props: WidgetProps & { matches?: Pair[] }): ReactNode {
  const { ruleId, shapeId } = useForm();
  const { record, secondary, target, aggregates } = useScope(props.field);
  const targets = (target ?? record).properties;
  const reference = ({ reference }: PropertyView): string => reference;
  let matches: Pair[] | undefined;
  if (secondary) matches = byName(secondary.properties, secondary.properties, reference, "Secondary");
  else if (target && target.class !== record.class && targets.length > 0)
    matches = byName(targets, record.properties, reference);
  if (props.matches) matches = props.matches;
  const offered = paths([
    ...targets,
    ...(secondary?.properties ?? []).filter(({ name }) => !targets.some((own) => own.name === name)),
  ]);
  return (
    <Mapping
      {...props}
      headings={["Property", "Value"]}
      noun="property"
      tools={aggregates && <AddTotal {...props} />}
      keys={{ options: propertyOptions(offered), custom: newProperty }}
      around={(key, _, cell) => (
        <NameCell subject={{ kind: "key", id: ruleId, shape: shapeId, field: pointer(props.field, key) }}>
          {cell}
        </NameCell>
      )}
      starter={starterFrom(matches)}
      matches={matches}
      cells={expressionCell}
    />
  );
}

export function KeyPairsWidget(props: WidgetProps): ReactNode {
  const { inspection } = useForm();
  const scalars = (properties?: PropertyView[]): PropertyView[] =>
    paths(properties).filter(({ type }) => !isNested(type));
  const [own, other] = [scalars(inspection?.input?.properties), scalars(inspection?.secondary?.properties)];
  const matches = byName(own, other, ({ reference }) => reference);
  return (
    <Mapping
      {...props}
      headings={["This record", "Secondary"]}
      widths="minmax(0, 1fr) minmax(0, 1fr)"
      noun="key"
      keys={{
        options: propertyOptions(own),
        custom: (typed) => ({ value: typed, label: `Expression ${typed}`, icon: "square-function" }),
      }}
      starter={starterFrom(matches)}
      matches={matches}
      cells={({ name, value, onChange }) => (
        <Picker
          label={`Match for ${name}`}
          value={textOf(value)}
          options={propertyOptions(other)}
          onPick={(picked) => onChange(picked)}
        />
      )}
    />
  );
}

export function ArgumentsWidget(props: WidgetProps): ReactNode {
  const parameters = useForm().inspection?.arguments[props.field] ?? [];
  const matches = byName(parameters, useScope(props.field).record.properties, ({ name }) => name);
  return (
    <Mapping
      {...props}
      headings={["Parameter", "Value"]}
      noun="argument"
      keys={{ options: nameOptions(parameters) }}
      starter={starterFrom(matches)}
      matches={matches}
      cells={expressionCell}
    />
  );
}

export function ColumnsWidget(props: WidgetProps): ReactNode {
  const properties = useClassProperties();
  return (
    <Mapping
      {...props}
      headings={["Property", "Column"]}
      noun="column"
      keys={{ options: nameOptions(properties) }}
      starter={(name) => name}
      matches={properties.filter(({ type }) => !isNested(type)).map(({ name }) => [name, name])}
      cells={({ name, field, value, onChange }) => (
        <div>
          <Input
            aria-label={`Column of ${name}`}
            value={cellText(value)}
            onChange={(event) => onChange(event.target.value, field)}
          />
        </div>
      )}
    />
  );
}

function ParameterCells({ name, field, value, onChange }: Entry): ReactNode {
  const parameter = isObject(value) ? value : {};
  const given = getKey(parameter, "default");
  const retype = (type: Json | undefined): void =>
    onChange(withKey({ ...parameter, type }, "default", valueFrom(cellText(given), textOf(type))));
  return (
    <>
      <TypeWidget field={pointer(field, "type")} label={`Type of ${name}`} value={parameter.type} onChange={retype} />
      <div>
        <ScalarInput
          className="input"
          label={`Default of ${name}`}
          column={{ name, type: textOf(parameter.type), children: [] }}
          value={given}
          onChange={(next) => onChange(withKey(parameter, "default", next), field)}
        />
      </div>
    </>
  );
}

export function ParametersWidget(props: WidgetProps): ReactNode {
  return (
    <Mapping
      {...props}
      headings={["Name", "Type", "Default"]}
      widths="minmax(0, 6fr) minmax(0, 5fr) minmax(0, 4fr)"
      noun="parameter"
      starter={() => ({ type: "text" })}
      cells={(entry) => <ParameterCells {...entry} />}
    />
  );
}
