import { type ReactNode, useEffect, useState } from "react";
import { type Command, call, messageOf, type Params, type Result } from "../api";
import type { Run, Table } from "../api/generated";
import { PAGE_SIZE } from "../grid/Pager";
import { FailureGrid, TableGrid } from "../grid/TableGrid";
import { Cures } from "../preview/Cures";
import { EmptyState } from "../ui";

/** Asks again whenever `version` changes. */
function useRunData<C extends Command>(
  command: C,
  params: Params<C>,
  version: string,
): { data?: Result<C>; error?: string } {
  const [answer, setAnswer] = useState<{ data?: Result<C>; error?: string }>({});
  const request = JSON.stringify([params, version]);
  useEffect(() => {
    const stale = new AbortController();
    call(command, JSON.parse(request)[0])
      .then(
        (data) => ({ data }),
        (error) => ({ error: messageOf(error) }),
      )
      .then((next) => stale.signal.aborted || setAnswer(next));
    return () => stale.abort();
  }, [command, request]);
  return answer;
}

/** A real-time run's latest records are read again each second. */
export function useRunOutput(run: Run): { data?: Table; error?: string } {
  const second = run.kind === "real_time" ? Math.floor(run.seconds) : 0;
  return useRunData("run_output", { run: run.id }, `${run.status} ${second}`);
}

export function RunOutput({ run, data, error }: { run: Run; data?: Table; error?: string }): ReactNode {
  if (error) return <EmptyState title="The output can't be read">{error}</EmptyState>;
  const live = run.kind === "real_time";
  if (data && data.records.length > 0) {
    return <TableGrid label="Run output" table={live ? { ...data, records: data.records.toReversed() } : data} />;
  }
  if (data && live && run.status === "running") {
    return (
      <EmptyState title="Waiting for results">
        The latest records that reach an abstract destination show here.
      </EmptyState>
    );
  }
  const elsewhere =
    run.written.length > 0
      ? `This run wrote to ${run.written.join(", ")}. Open the data set to browse it.`
      : "The first records that reach an abstract destination show here.";
  return data && <EmptyState title="No output to show">{elsewhere}</EmptyState>;
}

export function RunFailures({
  run,
  offset,
  shapeTitle,
}: {
  run: Run;
  offset: number;
  shapeTitle(id: string): string;
}): ReactNode {
  const { data, error } = useRunData(
    "run_failures",
    { run: run.id, offset, limit: PAGE_SIZE },
    `${run.status} ${run.failed}`,
  );
  if (error) return <EmptyState title="The failed records can't be read">{error}</EmptyState>;
  if (data?.length === 0)
    return <EmptyState title="None are stored yet">Failed records are stored at each checkpoint.</EmptyState>;
  return (
    data && (
      <>
        <FailureGrid failures={data} offset={offset} shapeTitle={shapeTitle} />
        <Cures ruleId={run.rule_id} failures={data} />
      </>
    )
  );
}
