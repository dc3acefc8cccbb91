import type { ReactNode } from "react";
import { isObject, type Json } from "../../api/json";
import { pointer } from "../../api/pointer";
import { cellText, isNested } from "../../grid/columns";
import { Button, IconButton } from "../../ui";
import { paths, useScope, type WidgetProps } from "../context";
import { withKey } from "../Field";
import { type Option, Picker } from "../Picker";
import { focusRow } from "../reorder";
import { listOf } from "../schema";
import { ExpressionField } from "./expression";
import { nameOptions, useClassProperties } from "./mappings";
import { propertyOptions } from "./names";
import { Rows } from "./Rows";

interface ListProps extends Pick<WidgetProps, "field" | "label" | "value" | "onChange"> {
  widths?: string;
  cells(item: Json, field: string, onChange: WidgetProps["onChange"], number: number): ReactNode;
  add: ReactNode;
}

export function List({ field, label, value, onChange, widths = "minmax(0, 1fr)", cells, add }: ListProps): ReactNode {
  const items = listOf(value);
  return (
    <Rows<Json>
      field={field}
      items={items}
      onChange={onChange}
      identify={(_, index) => ({ field: pointer(field, index), name: `${label} ${index + 1}` })}
      widths={widths}
      cells={(item, index) =>
        cells(
          item,
          pointer(field, index),
          (next, typedIn) => onChange(items.with(index, next ?? ""), typedIn),
          index + 1,
        )
      }
      tools={add}
    />
  );
}

export function AddItem({
  field,
  label,
  value,
  onChange,
  item,
}: Pick<WidgetProps, "field" | "label" | "value" | "onChange"> & { item: Json }): ReactNode {
  const add = (): void => {
    onChange([...listOf(value), item]);
    focusRow({ list: field, index: listOf(value).length }, ".input, .cm-content");
  };
  return (
    <Button small variant="ghost" icon="plus" aria-label={`Add to ${label}`} onClick={add}>
      Add
    </Button>
  );
}

interface PickedListProps extends Pick<WidgetProps, "field" | "label" | "value" | "onChange"> {
  options: Option[];
  custom?(typed: string): Option;
}

function AddPicked({
  label,
  options,
  custom,
  onPick,
}: Pick<PickedListProps, "label" | "options" | "custom"> & { onPick(value: string): void }): ReactNode {
  const trigger = (
    <Button small variant="ghost" icon="plus" aria-label={`Add to ${label}`}>
      Add
    </Button>
  );
  return <Picker label={label} options={options} custom={custom} trigger={trigger} onPick={onPick} />;
}

/** A list of names, each at most once. */
export function PickedList({ options, custom, ...props }: PickedListProps): ReactNode {
  const items = listOf(props.value);
  const free = (own?: Json): Option[] =>
    options.filter((option) => option.value === own || !items.includes(option.value));
  return (
    <List
      {...props}
      cells={(item, _field, onChange, number) => (
        <Picker
          label={`${props.label} ${number}`}
          value={cellText(item)}
          options={free(item)}
          custom={custom}
          onPick={(picked) => items.includes(picked) || onChange(picked)}
        />
      )}
      add={
        <AddPicked
          label={props.label}
          options={free()}
          custom={custom}
          onPick={(picked) => items.includes(picked) || props.onChange([...items, picked])}
        />
      }
    />
  );
}

function useScalarOptions(field: string): Option[] {
  return propertyOptions(paths(useScope(field).record.properties).filter(({ type }) => !isNested(type)));
}

export const asExpression = (typed: string): Option => ({
  value: typed,
  label: `Expression ${typed}`,
  icon: "square-function",
});

export function PropertyListWidget(props: WidgetProps): ReactNode {
  const takesExpressions = props.schema.items?.["x-widget"] === "expression";
  return (
    <PickedList
      {...props}
      options={useScalarOptions(props.field)}
      custom={takesExpressions ? asExpression : undefined}
    />
  );
}

export function KeysWidget(props: WidgetProps): ReactNode {
  return <PickedList {...props} options={nameOptions(useClassProperties().filter(({ type }) => !isNested(type)))} />;
}

export function SortKeysWidget(props: WidgetProps): ReactNode {
  const { field, label, value, onChange } = props;
  const options = useScalarOptions(pointer(pointer(field, 0), "value"));
  return (
    <List
      {...props}
      widths="minmax(0, 1fr) auto"
      cells={(item, place, change, number) => {
        const key = isObject(item) ? item : {};
        const descending = key.descending === true;
        return (
          <>
            <ExpressionField
              field={pointer(place, "value")}
              label={`${label} ${number}`}
              text={cellText(key.value)}
              onChange={(text) => change({ ...key, value: text }, place)}
            />
            <IconButton
              small
              className="sort-direction"
              icon={descending ? "arrow-down" : "arrow-up"}
              label={`${descending ? "Highest" : "Lowest"} first. Reverse ${label} ${number}`}
              onClick={() => change(withKey(key, "descending", descending ? undefined : true))}
            >
              {descending ? "9–1" : "1–9"}
            </IconButton>
          </>
        );
      }}
      add={
        <AddPicked
          label={label}
          options={options}
          custom={asExpression}
          onPick={(picked) => onChange([...listOf(value), { value: picked }])}
        />
      }
    />
  );
}
