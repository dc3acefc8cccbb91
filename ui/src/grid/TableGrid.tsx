import { type ReactNode, useMemo } from "react";
import type { FailureView, Table } from "../api/generated";
import { entries, fromEntries, parse } from "../api/json";
import { columnsOf } from "./columns";
import { Grid, type GridProps } from "./Grid";

export function TableGrid({ table, ...rest }: { table: Table } & Omit<GridProps, "columns" | "records">): ReactNode {
  const records = useMemo(() => table.records.map(parse), [table]);
  return <Grid columns={table.schema.properties} records={records} {...rest} />;
}

interface FailureGridProps extends Pick<GridProps, "offset" | "selected" | "onSelect"> {
  failures: FailureView[];
  shapeTitle(id: string): string;
}

/** Each failed record after its shape and its reason. */
export function FailureGrid({ failures, shapeTitle, ...rest }: FailureGridProps): ReactNode {
  const records = failures.map(({ shape, message, record }) =>
    // The trailing spaces keep these two apart from a property of the same name.
    fromEntries([["Failed at ", shapeTitle(shape)], ["Reason ", message], ...entries(parse(record))]),
  );
  return <Grid label="Failed records" columns={columnsOf(records)} records={records} {...rest} />;
}
