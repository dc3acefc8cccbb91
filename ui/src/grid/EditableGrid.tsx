import { type ReactNode, useMemo, useState } from "react";
import { getKey, isObject, type Json, type JsonObject, setKey } from "../api/json";
import { Button, IconButton } from "../ui";
import { baseType, type Column, cellText, columnsOf, isNested, plural, typeArgument } from "./columns";
import { Grid } from "./Grid";
import { useTyping, valueFrom } from "./typed";
import { Expander, Value } from "./Value";

interface CellProps {
  label: string;
  column: Column;
  value: Json | undefined;
  onChange(value: Json | undefined): void;
}

export function ScalarInput({
  label,
  column,
  value,
  onChange,
  className,
}: CellProps & { className: string }): ReactNode {
  const typing = useTyping(cellText(value), (typed) => {
    const next = valueFrom(typed, column.type);
    onChange(next);
    return cellText(next);
  });
  const placeholder = value === "" ? "empty text" : "null";
  return <input className={className} aria-label={label} placeholder={placeholder} spellCheck={false} {...typing} />;
}

/** A page is edited as a list of at most one record, and a list of scalars as records of one property. */
function NestedEditor({ column, value, onChange }: CellProps): ReactNode {
  if (baseType(column.type) === "page") {
    const records = isObject(value) ? [value] : [];
    return (
      <EditableGrid
        label={column.name}
        columns={column.children}
        records={records}
        most={1}
        onChange={([page]) => onChange(page)}
      />
    );
  }
  const items = Array.isArray(value) ? value : [];
  if (column.children.length > 0) {
    return <EditableGrid label={column.name} columns={column.children} records={items} onChange={onChange} />;
  }
  return (
    <EditableGrid
      label={column.name}
      columns={[{ name: "Item", type: typeArgument(column.type), children: [] }]}
      records={items.map((Item) => ({ Item }))}
      onChange={(records) => onChange(records.map((record) => getKey(record, "Item") ?? null))}
    />
  );
}

export function Cell(props: CellProps): ReactNode {
  const { column, value } = props;
  if (isNested(column.type)) {
    return (
      <Expander name={props.label} value={value ?? (baseType(column.type) === "list" ? [] : null)}>
        <div className="nested-editor">
          <NestedEditor {...props} />
        </div>
      </Expander>
    );
  }
  if (isObject(value) || Array.isArray(value)) return <Value name={column.name} value={value} />;
  return <ScalarInput className="grid-input" {...props} />;
}

interface EditableGridProps {
  label: string;
  columns: Column[];
  records: Json[];
  most?: number;
  /** `cell` names the cell that was typed in. */
  onChange(records: Json[], cell?: string): void;
  tools?: ReactNode;
}

export function EditableGrid({
  label,
  columns,
  records,
  most = Infinity,
  onChange,
  tools,
}: EditableGridProps): ReactNode {
  const [added, setAdded] = useState<number>();
  const allColumns = useMemo(() => columnsOf(records, columns), [records, columns]);
  const setCell = (row: number, name: string, value: Json | undefined): void => {
    const old = records[row];
    const record: JsonObject = isObject(old) ? { ...old } : {};
    setKey(record, name, value);
    onChange(records.with(row, record), `${row}/${name}`);
  };
  const add = (): void => {
    onChange([...records, {}]);
    setAdded(records.length);
  };
  return (
    <div className="editable-grid">
      <Grid
        label={label}
        columns={allColumns}
        records={records}
        selected={added}
        renderCell={(row, column) => (
          <Cell
            label={`${column.name} of record ${row + 1}`}
            column={column}
            value={getKey(records[row], column.name)}
            onChange={(value) => setCell(row, column.name, value)}
          />
        )}
        renderRowTool={(row) => (
          <IconButton
            small
            icon="x"
            label={`Remove record ${row + 1}`}
            onClick={() => onChange(records.toSpliced(row, 1))}
          />
        )}
      />
      <div className="grid-foot">
        <Button small variant="ghost" icon="plus" disabled={records.length >= most} onClick={add}>
          Add record
        </Button>
        {tools}
        <span className="spacer" />
        <span className="muted">{plural(records.length, "record")}</span>
      </div>
    </div>
  );
}
