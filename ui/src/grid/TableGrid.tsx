import { type ReactNode, useMemo } from "react";
import type { FailureView, Table } from "../api/generated";
import { entries, fromEntries, parse } from "../api/json";
import { type Column, columnsOf } from "./columns";
import { Grid, type GridProps } from "./Grid";

export function TableGrid({ table, ...rest }: { table: Table } & Omit<GridProps, "columns" | "records">): ReactNode {
  const records = useMemo(() => table.records.map(parse), [table]);
  return <Grid columns={table.schema.properties} records={records} {...rest} />;
}

// The trailing spaces keep these two apart from a property of the same name.
const SHAPE: Column = { name: "Failed at ", type: "", children: [], widest: 20 };
const REASON: Column = { name: "Reason ", type: "", children: [], widest: 160 };

interface FailureGridProps extends Pick<GridProps, "offset" | "selected" | "onSelect"> {
  failures: FailureView[];
  shapeTitle(id: string): string;
}

/** Each failed record after its shape and its reason. */
export function FailureGrid({ failures, shapeTitle, ...rest }: FailureGridProps): ReactNode {
  const records = failures.map(({ shape, message, record }) =>
    fromEntries([[SHAPE.name, shapeTitle(shape)], [REASON.name, message], ...entries(parse(record))]),
  );
  return <Grid label="Failed records" columns={columnsOf(records, [SHAPE, REASON])} records={records} {...rest} />;
}
