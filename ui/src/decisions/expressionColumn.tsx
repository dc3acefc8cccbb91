/** Columns whose cells are expressions, and the head that says what they test. */

import { type ReactNode, useMemo } from "react";
import type { PropertyView } from "../api/generated";
import { getAt } from "../api/pointer";
import { readable, useFaults, useForm, useScope } from "../forms/context";
import { useWrite } from "../forms/Field";
import { Header } from "../forms/Header";
import { type Option, Picker } from "../forms/Picker";
import { ExpressionField } from "../forms/widgets/expression";
import { asExpression } from "../forms/widgets/lists";
import { propertyOptions } from "../forms/widgets/names";
import { cellText, isNested, isNumeric } from "../grid/columns";
import type { Rule } from "../store/rules";
import { classes, Icon, Popover } from "../ui";
import { likelyType, type Store, shown } from "./cells";
import { rowsOf, type SheetColumn } from "./sheet/model";

const ROWS_SAMPLED = 200;

/** What the rule's cells can read. */
export interface Known {
  properties: PropertyView[];
  references: ReadonlySet<string>;
  /** The type of the expression at a field, or "". */
  typeAt(rule: Rule, field: string): string;
}

export function useKnown(): Known {
  const { inspection } = useForm();
  const scope = useScope("");
  // biome-ignore lint/correctness/useExhaustiveDependencies: the scope comes from the inspection
  return useMemo(() => {
    const all = readable(scope);
    return {
      properties: all.filter(({ type }) => !isNested(type)),
      references: new Set(all.map(({ reference }) => reference)),
      typeAt(rule, field) {
        const type = all.find(({ reference }) => reference === getAt(rule, field))?.type ?? inspection?.tested[field];
        return type === undefined || ["null", "unknown"].includes(type) ? "" : type;
      },
    };
  }, [inspection]);
}

/** `Age` for `.Age`. An expression stays as it is. */
export const plainName = (expression: string): string =>
  /^\.([^\s(`]+|`[^`]*`)$/.test(expression) ? expression.slice(1).replaceAll("`", "") : expression;

interface ExpressionCells {
  list: string;
  type: string;
  store: Store;
  field(row: number): string | undefined;
  put(rule: Rule, row: number, expression: string): void;
}

export function expressionColumn(
  rule: Rule,
  { references }: Known,
  { list, type, store, field, put }: ExpressionCells,
): Pick<SheetColumn, "field" | "text" | "write" | "numeric"> {
  const stored = (row: number): string => cellText(getAt(rule, field(row) ?? ""));
  const sample = Array.from({ length: Math.min(ROWS_SAMPLED, rowsOf(rule, list).length) }, (_, row) => row);
  const spelling = { type: type || likelyType(sample.map(stored), [], references), references };
  return {
    field,
    numeric: isNumeric(spelling.type),
    text: (row) => shown(stored(row), spelling, store),
    write(draft, entries) {
      const replaced = new Set(entries.map(([row]) => row));
      const kept = sample.filter((row) => !replaced.has(row)).map(stored);
      const typed = entries.map(([, text]) => text);
      const next = { type: type || likelyType(kept, typed, references), references };
      for (const [row, text] of entries) put(draft, row, store(text, next));
    },
  };
}

interface NamePickerProps {
  field: string;
  label: string;
  properties: PropertyView[];
  custom(typed: string): Option;
}

/** A property, chosen in a column's head. */
export function NamePicker({ field, label, properties, custom }: NamePickerProps): ReactNode {
  const text = cellText(getAt(useForm().rule, field));
  const write = useWrite()(field);
  const [fault] = useFaults(field);
  const trigger = (
    <button
      type="button"
      className={classes("sheet-name", text === "" && "unset", fault && "faulty")}
      aria-label={`${label}: ${plainName(text) || "Choose"}`}
      title={fault?.message ?? text}
      data-field={field}
    >
      <span className="truncate">{plainName(text) || "Choose"}</span>
      <Icon name="chevron-down" size={12} />
    </button>
  );
  const options = propertyOptions(properties);
  return <Picker {...{ label, options, custom, trigger }} value={text} onPick={(picked) => write(picked)} />;
}

/** What cells test: a property, or any expression. */
export function Tested({ field, label }: { field: string; label: string }): ReactNode {
  const text = cellText(getAt(useForm().rule, field));
  const write = useWrite()(field);
  const trigger = (
    <button type="button" className="sheet-tool" aria-label={`Expression of ${label}`} title="Write an expression">
      <Icon name="square-function" size={14} />
    </button>
  );
  return (
    <>
      <NamePicker field={field} label={label} properties={useKnown().properties} custom={asExpression} />
      <Popover
        trigger={trigger}
        className="head-popup"
        aria-label={`Expression of ${label}`}
        onInteractOutside={(event) =>
          event.target instanceof Element && event.target.closest(".expression-popups") && event.preventDefault()
        }
      >
        <ExpressionField field={field} label={label} text={text} onChange={(typed) => write(typed, field)} />
      </Popover>
    </>
  );
}

/** Until a rule is used or has a class, it has no properties to offer, so the class is asked for in plain sight. */
export function ClassIfUnknown(): ReactNode {
  const { inspection } = useForm();
  return useKnown().references.size === 0 && inspection && <Header keys={["class"]} />;
}
