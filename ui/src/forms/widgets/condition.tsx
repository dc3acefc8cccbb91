import { type ReactNode, useEffect, useRef, useState } from "react";
import { call } from "../../api";
import type { ConditionRows } from "../../api/generated";
import { cellText } from "../../grid/columns";
import { Button, classes, showError } from "../../ui";
import { readable, useScope, type WidgetProps } from "../context";
import { Picker } from "../Picker";
import { Segments } from "../Segments";
import { ConditionRow, changedRow, isComplete } from "./ConditionRow";
import { ExpressionField } from "./expression";
import { propertyOptions } from "./names";

const NO_ROWS: ConditionRows = { all: true, rows: [] };
const JOINS = [
  { value: "all", label: "All of these" },
  { value: "any", label: "Any of these" },
];

interface Built {
  rows: ConditionRows;
  /** False when the text has become more than rows can show, and these are the last rows that it had. */
  current: boolean;
}

/** Keeps rows and text in step. Rows that are still being filled in are left out of the text. */
function useRows(
  text: string,
  onText: (text: string, typed: boolean) => void,
): [Built, (rows: ConditionRows, typed?: boolean) => void] {
  const [built, setBuilt] = useState<Built>({ rows: NO_ROWS, current: true });
  const turn = useRef(0);
  const written = useRef<string>(undefined);
  const latest = useRef(onText);
  latest.current = onText;

  useEffect(() => {
    if (text === written.current) return;
    written.current = undefined;
    const mine = ++turn.current;
    const reading = text.trim() === "" ? Promise.resolve(NO_ROWS) : call("condition_rows", { text });
    reading.then(
      (rows) => mine === turn.current && setBuilt((last) => ({ rows: rows ?? last.rows, current: rows !== null })),
      showError,
    );
  }, [text]);

  const change = (rows: ConditionRows, typed = false): void => {
    setBuilt({ rows, current: true });
    const mine = ++turn.current;
    const complete = rows.rows.filter(isComplete);
    const writing =
      complete.length === 0 ? Promise.resolve("") : call("condition_text", { rows: { ...rows, rows: complete } });
    writing.then((next) => {
      if (mine !== turn.current) return;
      written.current = next;
      latest.current(next, typed);
    }, showError);
  };
  return [built, change];
}

export function ConditionWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  const text = cellText(value);
  const element = useRef<HTMLDivElement>(null);
  const properties = readable(useScope(field));
  const [{ rows: built, current }, setRows] = useRows(text, (next, typed) => onChange(next, typed ? field : undefined));
  const { all, rows } = built;
  const add = (left: string): void =>
    setRows({ all, rows: [...rows, changedRow({ left, operator: "==", right: "" }, { left }, properties)] });
  const focusLastRow = (): void =>
    [...(element.current?.querySelectorAll<HTMLElement>(".condition-row:last-of-type .input") ?? [])].at(-1)?.focus();
  return (
    <div ref={element} className="condition">
      <div className={classes("condition-rows", !current && "stale")} inert={!current}>
        {rows.length > 1 && (
          <Segments
            label={`${label} needs`}
            value={all ? "all" : "any"}
            options={JOINS}
            onChange={(join) => setRows({ rows, all: join === "all" })}
          />
        )}
        {rows.map((row, index) => (
          <ConditionRow
            // biome-ignore lint/suspicious/noArrayIndexKey: a row has nothing but its place
            key={index}
            field={field}
            number={index + 1}
            row={row}
            properties={properties}
            onChange={(next, typed) => setRows({ all, rows: rows.with(index, next) }, typed)}
            onRemove={() => setRows({ all, rows: rows.toSpliced(index, 1) })}
          />
        ))}
        <Picker
          label="Property to compare"
          options={propertyOptions(properties)}
          onPick={add}
          afterPick={focusLastRow}
          trigger={
            <Button small variant="ghost" icon="plus">
              Add condition
            </Button>
          }
        />
      </div>
      <ExpressionField
        field={field}
        label={label}
        text={text}
        placeholder="Or type an expression"
        onChange={(next) => onChange(next, field)}
      />
    </div>
  );
}
