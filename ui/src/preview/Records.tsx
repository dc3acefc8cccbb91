import { type ReactNode, useEffect, useMemo, useState } from "react";
import type { Preview, Table } from "../api/generated";
import { isBusinessRule, withNamedMatches } from "../decisions/match";
import { SamplesButton, sampleNoun, TakeSamples } from "../forms/Samples";
import { listOf } from "../forms/schema";
import { plural } from "../grid/columns";
import { FailureGrid, TableGrid } from "../grid/TableGrid";
import { type FurtherReading, useProfile, useShowsProfiles } from "../grid/useProfile";
import { headingHandlers } from "../rename/actions";
import { useRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { shapeOf, titleOf, typeOf } from "../store/rules";
import { useAnalysis } from "../store/session";
import { EmptyState } from "../ui";
import { usePickedRow } from "../why/WhyButton";
import { withTellingFirst } from "./Customer";
import { useSelectedRecord } from "./selection";

export const OUTPUT = "(output)";
export const FAILED = "(failed)";

interface RecordsProps {
  ruleId: string;
  shapeId: string | null;
  preview: Preview;
  offset: number;
  limit: number;
  /** `OUTPUT`, `FAILED` or the name of another output. */
  view: string;
  withInput: boolean;
  following: boolean;
  /** The title of an earlier shape whose calls are off. */
  silent?: string;
  /** The row that is selected at first. */
  startRow?: number;
  /** How the profiles can cover more records than those shown. */
  further?: FurtherReading;
}

/** The row of `to` that came from the same source row as this one of `from`, or -1. Results also share their offer. */
function paired(from: Table, row: number, to: Table, areResults: boolean): number {
  const offerAt = ({ records }: Table, index: number): string => {
    const { Issue, Group, Name } = areResults ? JSON.parse(records[index] ?? "{}") : ({} as Record<string, unknown>);
    return JSON.stringify([Issue, Group, Name]);
  };
  const fits = (index: number): boolean =>
    to.rows[index] === from.rows[row] && offerAt(to, index) === offerAt(from, row);
  const inStep = from.rows.length === to.rows.length && from.rows[row] === to.rows[row];
  if (inStep && fits(row)) return row;
  const same = to.rows.findIndex((_, index) => fits(index));
  if (same >= 0) return same;
  return inStep ? row : to.rows.indexOf(from.rows[row] ?? -1);
}

/** Where a flow made several customers of one source row, the row doesn't tell whose result it is. */
function customerAt(customers: Table | undefined, sourceRow: number | undefined): string | undefined {
  const found = customers?.records.filter((_, index) => customers.rows[index] === sourceRow);
  return found?.length === 1 ? found[0] : undefined;
}

function NoRecords({ ruleId, shapeId, preview, following, silent }: RecordsProps): ReactNode {
  const rule = useRule(ruleId);
  const abstract = useAnalysis(ruleId)?.run_kind === "single_case";
  const isStrategy = shapeId !== null && typeOf(rule) !== "data_flow";
  const entered = preview.counts.find(({ shape }) => shape === shapeId)?.input ?? 0;
  const isFed = preview.counts.some(({ output }) => output > 0);
  if ((abstract || isStrategy) && !isFed && listOf(rule?.samples).length === 0) {
    const actions = (
      <>
        <SamplesButton ruleId={ruleId} />
        <TakeSamples ruleId={ruleId} />
      </>
    );
    return (
      <EmptyState title={`This ${isStrategy ? "strategy" : "flow"} has no ${sampleNoun(rule)}s yet`} actions={actions}>
        {isStrategy ? "Type" : "Its source is abstract, so type"} or paste a few to try it with.
      </EmptyState>
    );
  }
  if (following) return <EmptyState title="Waiting for records">They show here as they arrive.</EmptyState>;
  if (preview.cancelled)
    return <EmptyState title="Cancelled">No record had come this far. Refresh to try again.</EmptyState>;
  if (preview.failed.some(({ shape }) => entered === 0 || shape === shapeId))
    return <EmptyState title="No records">Some failed on the way. Choose Failed to see why.</EmptyState>;
  if (isBusinessRule(rule))
    return <EmptyState title="No records">None reach the shape that uses this rule.</EmptyState>;
  if (shapeId === null)
    return <EmptyState title="No records">Records show here once they are added, or saved by a flow.</EmptyState>;
  if (silent)
    return (
      <EmptyState title="No records">
        {silent} gets no replies while its calls are off. Turn them on in the bar above.
      </EmptyState>
    );
  return (
    <EmptyState title="No records">
      {entered > 0
        ? `Of the ${plural(entered, "record")} that came in, none left this way. Check the shape's settings.`
        : "None reach this shape. Preview an earlier one to see where they go."}
    </EmptyState>
  );
}

export function Records(props: RecordsProps): ReactNode {
  const { ruleId, shapeId, preview, offset, view, withInput } = props;
  const rule = useRule(ruleId);
  const [chosen, setChosen] = useState(props.startRow ?? 0);
  const table = preview.other_outputs[view] ?? preview.output;
  const row = Math.min(chosen, (view === FAILED ? preview.failed : table.records).length - 1);
  const { input, customers } = preview;
  const inputRow = input && view === OUTPUT ? paired(table, row, input, !!customers) : -1;

  const failure = view === FAILED ? preview.failed[row] : undefined;
  // Other outputs hold records as they came in.
  const entered = view === OUTPUT && input ? input.records[inputRow] : table.records[row];
  // What fails in a decision strategy is a customer, and not a result.
  const ofRow = view === FAILED ? (failure?.shape === shapeId && !customers ? failure.record : undefined) : entered;
  // While the shape lets nothing through, the first record that enters it stands in.
  const standIn = view === OUTPUT && row < 0 ? (customers ? input : preview.other_outputs.otherwise) : undefined;
  const record = standIn ? standIn.records[0] : ofRow;
  const customer = customerAt(customers, standIn ? standIn.rows[0] : view === FAILED ? undefined : table.rows[row]);
  const became = view === OUTPUT ? table.records[row] : undefined;
  usePickedRow(
    ruleId,
    failure && shapeOf(rule, failure.shape) ? failure.shape : shapeId,
    view === FAILED ? failure?.row : table.rows[row],
  );
  const isTrial = isBusinessRule(rule);
  const decider = shapeOf(rule, shapeId);
  const areResults = typeOf(rule) === "strategy" || (decider?.kind === "strategy" && decider.output !== "embedded");
  const arrange = isTrial ? withNamedMatches : areResults ? withTellingFirst : undefined;
  const shownTable = useMemo(() => arrange?.(table) ?? table, [arrange, table]);
  const isWhole = preview.complete && offset === 0 && (view === OUTPUT || table.records.length < props.limit);
  const hasProfile = useShowsProfiles() && !props.following && !withInput && view !== FAILED;
  const profile = useProfile(
    hasProfile ? table : undefined,
    offset,
    isWhole,
    view === OUTPUT ? props.further : undefined,
  );
  const className = (input ?? table).schema.class;
  useEffect(() => {
    useSelectedRecord.setState(
      record === undefined
        ? null
        : {
            ruleId,
            shapeId,
            class: className,
            number: offset + Math.max(row, 0) + 1,
            record,
            customer,
            output: became,
          },
      true,
    );
    return () => useSelectedRecord.setState(null, true);
  }, [ruleId, shapeId, className, offset, row, record, customer, became]);

  if (view === FAILED) {
    const titleOfShape = (id: string): string =>
      shapeOf(rule, id) ? shapeTitle(shapeOf(rule, id), rule) : titleOf(rule);
    return <FailureGrid failures={preview.failed} shapeTitle={titleOfShape} selected={row} onSelect={setChosen} />;
  }
  if (table.records.length === 0) return <NoRecords {...props} />;
  const output = (
    <TableGrid
      label="Output"
      headingProps={({ name }) => headingHandlers({ kind: "property", id: ruleId, shape: shapeId, path: name })}
      table={shownTable}
      profiled={hasProfile ? { profile } : undefined}
      offset={offset}
      changed={view === OUTPUT ? preview.changed : []}
      selected={row}
      onSelect={setChosen}
    />
  );
  if (!withInput || !input || view !== OUTPUT) return output;
  return (
    <div className="side-by-side">
      <div>
        <span className="side-label">Input</span>
        <TableGrid
          label="Input"
          table={input}
          selected={inputRow}
          onSelect={(picked) => setChosen(Math.max(0, paired(input, picked, table, !!customers)))}
        />
      </div>
      <div>
        <span className="side-label">Output</span>
        {output}
      </div>
    </div>
  );
}
