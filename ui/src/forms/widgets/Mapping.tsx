import { type ReactNode, useState } from "react";
import { entries, fromEntries, type Json } from "../../api/json";
import { pointer } from "../../api/pointer";
import { useTyping } from "../../grid/typed";
import { unusedName } from "../../store/rules";
import { Button, Input } from "../../ui";
import type { WidgetProps } from "../context";
import { type Option, Picker } from "../Picker";
import { focusRow } from "../reorder";
import { Rows } from "./Rows";

export type Pair = [key: string, value: Json];

export interface Entry {
  name: string;
  field: string;
  value: Json;
  onChange(value: Json | undefined, typedIn?: string): void;
}

interface MappingProps extends Pick<WidgetProps, "field" | "value" | "onChange"> {
  headings: string[];
  widths?: string;
  /** What a row is called on the Add button. */
  noun: string;
  /** The keys to pick from. Without them, keys are typed. */
  keys?: { options: Option[]; custom?(typed: string): Option };
  /** The value of a new row. */
  starter(key: string): Json;
  cells(entry: Entry): ReactNode;
  /** The rows that Match by name adds. */
  matches?: Pair[];
  fixed?: ReactNode;
  /** Other ways to add a row, before the usual one. */
  tools?: ReactNode;
  /** Puts something in the place of a key's usual cell, or around it. */
  around?(key: string, label: string, cell: ReactNode): ReactNode;
}

/** Stores each name that is typed, unless it is empty or another row has it. */
function KeyInput({
  label,
  name,
  taken,
  onRename,
}: {
  label: string;
  name: string;
  taken: string[];
  onRename(to: string): void;
}): ReactNode {
  const isFree = (typed: string): boolean => typed === name || (typed !== "" && !taken.includes(typed));
  const typing = useTyping(name, (typed) => {
    if (!isFree(typed)) return name;
    onRename(typed);
    return typed;
  });
  return (
    <div>
      <Input aria-label={label} aria-invalid={!isFree(typing.value)} {...typing} />
      {typing.value !== "" && !isFree(typing.value) && (
        <p className="row-note error-text">Another row has this name.</p>
      )}
    </div>
  );
}

/** An object as a table of keys and values, in order. */
export function Mapping(props: MappingProps): ReactNode {
  const {
    field,
    value,
    onChange,
    headings,
    widths = "minmax(0, 2fr) minmax(0, 3fr)",
    noun,
    keys,
    starter,
    cells,
    matches,
    fixed,
    tools,
    around = (_key, _label, cell) => cell,
  } = props;
  const pairs = entries(value);
  const taken = pairs.map(([key]) => key);
  const [addedAt, setAddedAt] = useState(0);
  const write = (next: Pair[], typedIn?: string): void => onChange(fromEntries(next), typedIn);
  const add = (key: string): void => {
    setAddedAt(taken.includes(key) ? taken.indexOf(key) : pairs.length);
    if (!taken.includes(key)) write([...pairs, [key, starter(key)]]);
  };
  const addTyped = (): void => {
    add(unusedName(headings[0] ?? "Name", taken));
    focusRow({ list: field, index: pairs.length }, "input");
  };
  const missing = matches?.filter(([key]) => !taken.includes(key)) ?? [];
  const addButton = (
    <Button small variant="ghost" icon="plus" onClick={keys ? undefined : addTyped}>
      Add {noun}
    </Button>
  );

  const keyCell = ([key, item]: Pair, index: number): ReactNode => {
    const label = `${headings[0]} ${index + 1}`;
    const rename = (to: string, typedIn?: string): void => write(pairs.with(index, [to, item]), typedIn);
    if (!keys)
      return <KeyInput label={label} name={key} taken={taken} onRename={(to) => rename(to, `${field} key ${index}`)} />;
    const options = keys.options.filter((option) => option.value === key || !taken.includes(option.value));
    if (!options.some((option) => option.value === key))
      options.push({ value: key, label: key.replace(/^\./, ""), icon: "circle-dashed" });
    return (
      <Picker
        label={label}
        value={key}
        options={options}
        custom={custom}
        onPick={(to) => taken.includes(to) || rename(to)}
      />
    );
  };
  const custom =
    keys?.custom &&
    ((typed: string): Option => {
      const option = keys.custom?.(typed) ?? { value: typed };
      return taken.includes(option.value)
        ? { value: option.value, label: `${typed} already has a row`, icon: "ban" }
        : option;
    });

  return (
    <Rows
      field={field}
      items={pairs}
      onChange={write}
      identify={([key]) => ({ field: pointer(field, key), name: key })}
      widths={widths}
      headings={headings}
      fixed={fixed}
      cells={([key, item], index) => (
        <>
          {around(key, `${headings[0]} ${index + 1}`, keyCell([key, item], index))}
          {cells({
            name: key,
            field: pointer(field, key),
            value: item,
            onChange: (next, typedIn) => write(pairs.with(index, [key, next ?? ""]), typedIn),
          })}
        </>
      )}
      tools={
        <>
          {tools}
          {keys ? (
            <Picker
              label={`New ${noun}`}
              options={keys.options.filter((option) => !taken.includes(option.value))}
              custom={custom}
              trigger={addButton}
              onPick={add}
              afterPick={() =>
                focusRow(
                  { list: field, index: addedAt },
                  ".row-cells > :nth-child(3):is(button), .row-cells > :nth-child(3) :is(.cm-content, .input)",
                )
              }
            />
          ) : (
            addButton
          )}
          {matches && (
            <Button
              small
              variant="ghost"
              icon="wand-sparkles"
              disabled={missing.length === 0}
              onClick={() => write([...pairs, ...missing])}
            >
              Match by name
            </Button>
          )}
        </>
      }
    />
  );
}
