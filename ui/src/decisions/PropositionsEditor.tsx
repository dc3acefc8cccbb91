import type { ReactNode } from "react";
import { entries, fromEntries, getKey, isObject, type Json, type JsonObject, setKey, textOf } from "../api/json";
import { pointer } from "../api/pointer";
import { TypeSettings } from "../editors/TypeSettings";
import { useFaults, useForm } from "../forms/context";
import { Field } from "../forms/Field";
import { Messages } from "../forms/Messages";
import { listOf } from "../forms/schema";
import { SCALARS } from "../forms/widgets/names";
import { cellText, textWidth, typeIcon } from "../grid/columns";
import { truthOf, valueFrom } from "../grid/typed";
import { NameInput } from "../rename/NameInput";
import { editRule } from "../store/document";
import { humanise, type Rule, unusedName } from "../store/rules";
import { Button, classes, Icon, Popover, Select } from "../ui";
import { likelyType } from "./cells";
import { type ColumnList, type SheetColumn, type SheetModel, shift, valueColumn } from "./sheet/model";
import { Sheet } from "./sheet/Sheet";

const FIXED = ["name", "active", "start", "end"];

const namesOf = (rule: Rule): string[] => entries(rule.properties).map(([name]) => name);

function changeProperties(rule: Rule, change: (pairs: [string, Json][]) => void): void {
  const pairs = entries(rule.properties);
  change(pairs);
  rule.properties = fromEntries(pairs);
}

function changeValues(rule: Rule, change: (values: JsonObject) => JsonObject | undefined): void {
  for (const item of listOf(rule.items).filter(isObject)) {
    if (isObject(item.values)) item.values = change(item.values) ?? item.values;
  }
}

const properties = (rule: Rule): ColumnList => ({
  noun: "property",
  size: namesOf(rule).length,
  insert: (draft, at) =>
    changeProperties(draft, (pairs) => pairs.splice(at, 0, [unusedName("Property", namesOf(draft)), "text"])),
  remove(draft, at) {
    changeValues(draft, (values) => void setKey(values, namesOf(draft)[at] ?? "", undefined));
    changeProperties(draft, (pairs) => pairs.splice(at, 1));
  },
  move: (draft, from, to) => changeProperties(draft, (pairs) => shift(pairs, from, to)),
});

function PropertyHead({ name, type }: { name: string; type: string }): ReactNode {
  const { ruleId, rule } = useForm();
  const field = pointer("properties", name);
  const [fault] = useFaults(field);
  const retype = (to: string): void =>
    void editRule(ruleId, "Change type", (draft) => {
      if (isObject(draft.properties)) setKey(draft.properties, name, to);
      changeValues(draft, (values) => void setKey(values, name, valueFrom(cellText(getKey(values, name)), to)));
    });
  const trigger = (
    <button
      type="button"
      className={classes("sheet-name", fault && "faulty")}
      data-field={field}
      title={fault?.message}
    >
      <Icon name={typeIcon(type)} size={12} />
      <span className="truncate">{name}</span>
      <span className="visually-hidden">, {type}</span>
      <Icon name="chevron-down" size={12} />
    </button>
  );
  const types = Object.entries(SCALARS).map(([value, meaning]) => ({ value, label: `${value}: ${meaning}` }));
  return (
    <Popover trigger={trigger} className="head-popup" aria-label={`Property ${name}`}>
      <Field field={`${field}/name`} label="Name">
        <NameInput
          label="Name of the property"
          name={name}
          taken={namesOf(rule)}
          subject={{ kind: "key", id: ruleId, shape: null, field }}
        />
      </Field>
      <Field field={`${field}/type`} label="Type">
        <Select aria-label="Type" value={type} options={types} onChange={retype} />
      </Field>
    </Popover>
  );
}

function columnsOf(rule: Rule): SheetColumn[] {
  const look = (key: string) => ({ label: humanise(key), field: (row: number) => `items/${row}/${key}` });
  const date = (key: string, placeholder: string): SheetColumn =>
    valueColumn(rule, { ...look(key), placeholder, leastWidth: 108 }, "date", (text) => text.trim() || undefined);
  const active = valueColumn(rule, { ...look("active"), ticks: true, leastWidth: 62 }, "boolean", (text) =>
    text.trim() === "" || truthOf(text) ? undefined : (truthOf(text) ?? text),
  );
  const among = properties(rule);
  const own = entries(rule.properties).map(([label, declared], index) => {
    const type = textOf(declared);
    const head = <PropertyHead name={label} type={type} />;
    const field = (row: number): string => pointer(`items/${row}/values`, label);
    const leastWidth = Math.min(260, textWidth(label.length) + 56);
    const column = { label, head, field, leastWidth, result: true, place: { among, index } };
    return valueColumn(rule, column, type, (text) => valueFrom(text, type));
  });
  return [
    valueColumn(rule, { ...look("name"), leastWidth: 170 }, "text", (text) => text.trim()),
    { ...active, text: (row) => active.text(row) || "true" },
    date("start", "always"),
    date("end", "never"),
    ...own,
  ];
}

/** The narrowest type that holds these cells as they are written. */
function typeFor(cells: string[]): string {
  const type = likelyType([], cells, new Set()) || "text";
  const allAre = (shape: RegExp): boolean => cells.every((cell) => cell.trim() === "" || shape.test(cell.trim()));
  if (type !== "double") return type;
  return allAre(/^-?\d{1,18}$/) ? "integer" : allAre(/^-?\d{1,15}(\.\d+)?$/) ? "double" : "text";
}

/** A pasted line with a cell "Name" is one of headings. New ones become properties. */
function takeHeadings(rule: Rule, line: string[], below: string[][]): number[] | undefined {
  const headings = line.map((text) => text.trim());
  if (!headings.some((heading) => heading.toLowerCase() === "name")) return undefined;
  const taken = new Set<number>();
  return headings.map((heading, index) => {
    const names = [...FIXED, ...namesOf(rule)];
    const found = names.findIndex((name, place) => name.toLowerCase() === heading.toLowerCase() && !taken.has(place));
    if (found < 0) {
      const type = typeFor(below.map((cells) => cells[index] ?? ""));
      changeProperties(rule, (pairs) => pairs.push([unusedName(heading || "Property", names), type]));
    }
    const place = found < 0 ? names.length : found;
    taken.add(place);
    return place;
  });
}

const MODEL: SheetModel = {
  label: "Propositions",
  list: "items",
  noun: "proposition",
  columnsOf,
  blankRow: () => ({ name: "" }),
  lastColumns: properties,
  takeHeadings,
};

export function PropositionsEditor(): ReactNode {
  const { ruleId, rule } = useForm();
  const { size, insert } = properties(rule);
  const add = (): void => {
    if (!editRule(ruleId, "Add property", (draft) => insert(draft, size))) return;
    // Its heading opens on the name, which is the first thing to change.
    requestAnimationFrame(() => [...document.querySelectorAll<HTMLElement>("button.sheet-name")].at(-1)?.click());
  };
  const tools = (
    <Button small variant="ghost" icon="plus" onClick={add}>
      Add property
    </Button>
  );
  return (
    <>
      <TypeSettings except={["properties", "items"]} />
      <Sheet model={MODEL} tools={tools} />
      <p className="help">
        Start and End are days such as <code>2026-01-31</code>, and both count. Cells pasted with their headings find
        their columns, and add the missing ones.
      </p>
      <Messages field="properties" />
    </>
  );
}
