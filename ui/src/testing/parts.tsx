/** The pages on which a test is edited. */

import type { ReactNode } from "react";
import type { TestReport } from "../api/generated";
import { entries, fromEntries, getKey, type Json, textOf } from "../api/json";
import { getAt } from "../api/pointer";
import { useForm } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { HEADER_KEYS, Header } from "../forms/Header";
import { Picker } from "../forms/Picker";
import { OwnSettings } from "../forms/Settings";
import { listOf, only as narrowed, schemaFrom } from "../forms/schema";
import { type Column, cellText, columnsOf, formatCount } from "../grid/columns";
import { EditableGrid, ScalarInput } from "../grid/EditableGrid";
import { Grid } from "../grid/Grid";
import { useDocument, useRule } from "../store/document";
import { ruleKind, shapeTitle } from "../store/kinds";
import { BUILT_IN, namesOf, shapesOf } from "../store/rules";
import { useQuery } from "../store/sync";
import { Button, IconButton } from "../ui";

const CALL_COLUMNS: Column[] = [
  { name: "method", type: "text", children: [] },
  { name: "url", type: "text", children: [], widest: 60 },
  { name: "body", type: "text", children: [] },
  { name: "status", type: "integer", children: [] },
  { name: "reply", type: "text", children: [], widest: 60 },
];
const NO_COLUMNS: Column[] = [];

interface RecordListProps {
  field: string;
  label: string;
  report: TestReport | undefined;
  tools?: ReactNode;
}

export function RecordList({ field, label, report, tools }: RecordListProps): ReactNode {
  const records = listOf(getAt(useForm().rule, field));
  const write = useWrite()(field);
  return (
    <Field field={field} label={label}>
      <EditableGrid
        label={label}
        columns={report?.lists[field]?.properties ?? NO_COLUMNS}
        records={records}
        tools={tools}
        onChange={(next, cell) => write(next, cell && `${field}/${cell}`)}
      />
    </Field>
  );
}

/** The shape is picked among those of the tested rule. */
function ShapeField(): ReactNode {
  const { rule } = useForm();
  const write = useWrite()("shape");
  const type = ["data_flow", "strategy", "event_strategy"].find((key) => textOf(rule[key]) !== "");
  const named = type ? { rule_type: type, name: textOf(rule[type]), class: textOf(rule.class) || null } : null;
  const rules = useDocument((state) => state.rules);
  const namesake = Object.values(rules).find((other) => other.type === type && other.name === named?.name);
  const tested = useRule(useQuery("resolve", named).data ?? null) ?? namesake;
  if (!type && rule.shape == null) return null;
  const shapes = shapesOf(tested).filter(({ kind }) => kind !== "note");
  return (
    <Field field="shape" label="Shape" help="The records that leave it, or reach a destination, are checked.">
      <Picker
        label="Shape"
        value={textOf(rule.shape)}
        options={shapes.map((shape) => ({ value: shape.id, label: shapeTitle(shape, tested), detail: shape.id }))}
        none="Where the rule ends"
        placeholder="Where the rule ends"
        onPick={(id) => write(id || undefined)}
      />
    </Field>
  );
}

export function TestSettings({ only, except }: { only?: string[]; except?: string[] }): ReactNode {
  const { rule } = useForm();
  const schema = schemaFrom(ruleKind("test")?.schema);
  const isShown = (key: string): boolean => (only ? only.includes(key) : !except?.includes(key) && key !== "shape");
  const isElsewhere = (key: string): boolean => !!only || HEADER_KEYS.includes(key) || key in (schema.properties ?? {});
  if (only) return <OwnSettings schema={narrowed(schema, isShown)} elsewhere={isElsewhere} />;
  const isSubject = (key: string): boolean => schema.properties?.[key]?.["x-one-of"] !== undefined;
  const applies = (key: string): boolean =>
    rule[key] != null || (key === "retrieve_by" ? !!rule.strategy : key !== "properties" || !rule.data_flow);
  return (
    <>
      <OwnSettings schema={narrowed(schema, isSubject)} elsewhere={() => true}>
        <ShapeField />
      </OwnSettings>
      {!rule.data_flow && <Header keys={["class"]} />}
      <OwnSettings
        schema={narrowed(schema, (key) => isShown(key) && !isSubject(key) && applies(key))}
        elsewhere={isElsewhere}
      />
    </>
  );
}

/** A body or a reply is typed as text, whether it is held as text or as JSON. */
function Calls(): ReactNode {
  const calls = listOf(useForm().rule.calls);
  const writer = useWrite();
  const write = (next: Json[]): void => writer("calls")(next.length > 0 ? next : undefined);
  const asText = calls.map((call) => fromEntries(entries(call).map(([key, value]) => [key, cellText(value)])));
  const help =
    "A call gets the reply whose method, URL and body it has. An empty cell fits any, and status 0 is no reply.";
  return (
    <Field field="calls" label="Replies to calls" help={help}>
      <div className="editable-grid">
        {calls.length > 0 && (
          <Grid
            label="Replies to calls"
            columns={columnsOf(asText, CALL_COLUMNS)}
            records={asText}
            renderCell={(row, column) => (
              <ScalarInput
                className="grid-input"
                label={`${column.name} of call ${row + 1}`}
                column={column}
                value={getKey(calls[row], column.name)}
                onChange={(value) => writer(`calls/${row}/${column.name}`)(value, `calls/${row}/${column.name}`)}
              />
            )}
            renderRowTool={(row) => (
              <IconButton
                small
                icon="x"
                label={`Remove call ${row + 1}`}
                onClick={() => write(calls.toSpliced(row, 1))}
              />
            )}
          />
        )}
        <div className="grid-foot">
          <Button small variant="ghost" icon="plus" onClick={() => write([...calls, { status: 200 }])}>
            Add reply
          </Button>
        </div>
      </div>
    </Field>
  );
}

export function StandIns({ report }: { report: TestReport | undefined }): ReactNode {
  const { rule } = useForm();
  const writer = useWrite();
  const dataSets = namesOf({ ...BUILT_IN, ...useDocument((state) => state.rules) }, "data_set");
  const [standIns, models] = [listOf(rule.stand_ins), listOf(rule.models)];
  const remove = (key: string, list: Json[], index: number): void =>
    writer(key)(list.length > 1 ? list.toSpliced(index, 1) : undefined);
  const nameIn = (entry: Json, keys: string[]): string => keys.map((key) => textOf(getKey(entry, key))).join("");
  const names = standIns.map((standIn) => nameIn(standIn, ["data_set", "report", "lookup"]));
  return (
    <>
      {names.map((name, index) => (
        <RecordList
          // biome-ignore lint/suspicious/noArrayIndexKey: a draft may have a name twice
          key={index}
          field={`stand_ins/${index}/records`}
          label={`In place of ${name}`}
          report={report}
          tools={
            <Button small variant="ghost" icon="trash-2" onClick={() => remove("stand_ins", standIns, index)}>
              Remove this stand-in
            </Button>
          }
        />
      ))}
      <Field
        field="stand_ins"
        label="Another data set"
        help="A test reads no data set, so it holds the records it needs."
      >
        <Picker
          label="Add a stand-in"
          placeholder="Add a stand-in…"
          options={dataSets.filter((name) => !names.includes(name)).map((value) => ({ value, icon: "database" }))}
          onPick={(data_set) => writer("stand_ins")([...standIns, { data_set, records: [] }])}
        />
      </Field>
      {rule.decisions != null && <RecordList field="decisions" label="In place of stored decisions" report={report} />}
      <Calls />
      {rule.calls_off != null && <TestSettings only={["calls_off"]} />}
      {models.length > 0 && (
        <Field field="models" label="Models" help="Each is kept as it was when the test was made.">
          <ul className="listing">
            {models.map((model, index) => {
              const name = nameIn(model, ["adaptive_model", "predictive_model"]);
              const size = formatCount(Math.ceil(textOf(getKey(model, "content")).length / 1000));
              return (
                <li key={`${name} ${textOf(getKey(model, "class"))}`} className="test-bar">
                  <span className="spacer">
                    {name} <span className="muted">{size} kB</span>
                  </span>
                  <IconButton small icon="x" label={`Remove ${name}`} onClick={() => remove("models", models, index)} />
                </li>
              );
            })}
          </ul>
        </Field>
      )}
    </>
  );
}
