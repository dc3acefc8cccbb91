import { type ReactNode, useState } from "react";
import type { ConditionRows, PropertyView } from "../../api/generated";
import { baseType, isNumeric, typeArgument } from "../../grid/columns";
import { TIME_EXAMPLES, useTyping } from "../../grid/typed";
import { classes, IconButton, Input, Select } from "../../ui";
import { Picker } from "../Picker";
import { ExpressionField } from "./expression";
import { toExpression, toPlain } from "./literals";
import { propertyOptions } from "./names";

export type Row = ConditionRows["rows"][number];
type Operator = Row["operator"];

const NAMES: Record<Operator, string> = {
  "==": "is",
  "!=": "is not",
  ">": "is more than",
  ">=": "is at least",
  "<": "is less than",
  "<=": "is at most",
  in: "is one of",
  not_in: "is none of",
  contains: "contains",
  starts_with: "starts with",
  ends_with: "ends with",
  matches: "matches pattern",
  is_true: "is true",
  is_false: "is false",
  is_empty: "is empty",
  is_not_empty: "is not empty",
};
const TIME_NAMES: Partial<typeof NAMES> = {
  ">": "is after",
  ">=": "is on or after",
  "<": "is before",
  "<=": "is on or before",
};

const isTime = (type: string): boolean => type in TIME_EXAMPLES;
const takesValue = (operator: Operator): boolean => !operator.startsWith("is_");
const takesSeveral = (operator: Operator): boolean => operator === "in" || operator === "not_in";

export const isComplete = ({ left, operator, right }: Row): boolean =>
  left !== "" && (right !== "" || !takesValue(operator));

function operatorsFor(type: string): Operator[] {
  const emptiness: Operator[] = ["is_empty", "is_not_empty"];
  if (type === "boolean") return ["is_true", "is_false", ...emptiness];
  if (type === "text")
    return ["==", "!=", "in", "not_in", "contains", "starts_with", "ends_with", "matches", ...emptiness];
  if (isNumeric(type) || isTime(type)) return ["==", "!=", ">", ">=", "<", "<=", "in", "not_in", ...emptiness];
  return ["list", "page"].includes(baseType(type)) ? ["is_not_empty", "is_empty"] : (Object.keys(NAMES) as Operator[]);
}

const typeOfSide = (left: string, properties: PropertyView[]): string =>
  properties.find(({ reference }) => reference === left)?.type ?? "";

/** The type to read a row's value in. Where the left side is no known property, the value's own spelling decides. */
function valueType({ left, right }: Row, properties: PropertyView[]): string {
  const type = typeOfSide(left, properties);
  if (type !== "") return baseType(type) === "list" ? typeArgument(type) : type;
  return /^\[?(datetime|date)\(/.exec(right)?.[1] ?? (/^\[?"\d/.test(right) ? "text" : "double");
}

/** The row with parts changed, and its value spelt to suit them. */
export function changedRow(row: Row, change: Partial<Row>, properties: PropertyView[]): Row {
  const next = { ...row, ...change };
  const offered = operatorsFor(typeOfSide(next.left, properties));
  if (change.left !== undefined && !offered.includes(next.operator)) next.operator = offered[0] ?? "==";
  if (!takesValue(next.operator)) return { ...next, right: "" };
  const plain = toPlain(row.right, valueType(row, properties), takesSeveral(row.operator));
  return plain === undefined
    ? next
    : { ...next, right: toExpression(plain, valueType(next, properties), takesSeveral(next.operator)) };
}

interface ConditionRowProps {
  field: string;
  number: number;
  row: Row;
  properties: PropertyView[];
  onChange(row: Row, typed: boolean): void;
  onRemove(): void;
}

export function ConditionRow({ field, number, row, properties, onChange, onRemove }: ConditionRowProps): ReactNode {
  const [wantsExpression, setWantsExpression] = useState(false);
  const type = valueType(row, properties);
  const several = takesSeveral(row.operator);
  const plain = toPlain(row.right, type, several);
  const asExpression = wantsExpression || plain === undefined;
  const typing = useTyping(plain ?? "", (typed) => {
    const right = toExpression(typed, type, several);
    onChange({ ...row, right }, true);
    return toPlain(right, type, several) ?? "";
  });
  const operators = [...new Set([...operatorsFor(typeOfSide(row.left, properties)), row.operator])];
  const switchEntry = (): void => {
    if (plain === undefined) onChange({ ...row, right: "" }, false);
    setWantsExpression(!asExpression);
  };
  return (
    <div className="condition-row">
      <Picker
        label={`Property ${number}`}
        value={row.left}
        options={propertyOptions(properties)}
        onPick={(left) => onChange(changedRow(row, { left }, properties), false)}
      />
      <Select
        aria-label={`Operator ${number}`}
        value={row.operator}
        options={operators.map((value) => ({ value, label: (isTime(type) && TIME_NAMES[value]) || NAMES[value] }))}
        onChange={(operator) => onChange(changedRow(row, { operator: operator as Operator }, properties), false)}
      />
      {takesValue(row.operator) && (
        <>
          <div className={classes("condition-value", (asExpression || several || type === "datetime") && "wide")}>
            {asExpression ? (
              <ExpressionField
                part
                field={field}
                label={`Value ${number}`}
                text={row.right}
                onChange={(right) => {
                  setWantsExpression(true);
                  onChange({ ...row, right }, true);
                }}
              />
            ) : (
              <Input
                aria-label={`Value ${number}`}
                placeholder={several ? "Values, with commas between" : (TIME_EXAMPLES[type] ?? "Value")}
                {...typing}
              />
            )}
          </div>
          <IconButton
            small
            className="condition-entry"
            icon={asExpression ? "type" : "square-function"}
            label={asExpression ? "Compare with a plain value" : "Compare with a property or expression"}
            onClick={switchEntry}
          />
        </>
      )}
      <IconButton small className="condition-remove" icon="x" label={`Remove condition ${number}`} onClick={onRemove} />
    </div>
  );
}
