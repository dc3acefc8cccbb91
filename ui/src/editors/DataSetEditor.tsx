import type { ReactNode } from "react";
import type { KindView } from "../api/generated";
import { textOf } from "../api/json";
import { remoteFileForm } from "../connections/address";
import { useForm } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { HEADER_KEYS, Header } from "../forms/Header";
import { OwnSettings } from "../forms/Settings";
import { listOf, only, type Schema, schemaFrom } from "../forms/schema";
import { plural } from "../grid/columns";
import { ruleKind, starterOf } from "../store/kinds";
import { isSendable } from "../store/rules";
import { showBottom, usePalette } from "../store/session";
import { Button, confirm, Icon, Select } from "../ui";

/** Kinds whose keys are rarely needed. */
const UNKEYED = ["inline", "file", "monte_carlo", "feed"];

/** Systems that have no kind of their own, for those who look for them in the list. */
const ALSO: Record<string, string> = { file: "also S3, HDFS", table: "also PostgreSQL, SQLite" };

const isElsewhere = (key: string): boolean => key === "kind" || HEADER_KEYS.includes(key);

/** The settings that all data sets have, then the kind's own. */
function schemaOf(kind: KindView | undefined, path = ""): Schema {
  let own = schemaFrom(kind?.schema);
  if (kind?.kind === "file") {
    const connection = { ...own.properties?.connection, "x-advanced": !remoteFileForm(path) };
    own = { ...own, properties: { ...own.properties, connection } };
  }
  const common = { ...schemaFrom(ruleKind("data_set")?.schema).properties };
  if (common.keys && UNKEYED.includes(kind?.kind ?? "")) common.keys = { ...common.keys, "x-advanced": true };
  // Keys are picked from the class, which a connection can make.
  const [first] = Object.keys(own.properties ?? {});
  const leads = Object.entries(own.properties ?? {}).filter(([key]) => key !== "columns");
  const order = first === "connection" || first === "url" ? Object.fromEntries(leads) : {};
  return only({ ...own, properties: { ...order, ...common, ...own.properties } }, (key) => !isElsewhere(key));
}

export function DataSetEditor(): ReactNode {
  const { rule } = useForm();
  const write = useWrite()("");
  const kinds = usePalette().data_sets;
  const kind = kinds.find((view) => view.kind === rule.kind);

  const switchTo = async (name: string): Promise<void> => {
    const next = kinds.find((view) => view.kind === name);
    const held = listOf(rule.records).length;
    const description = `The ${plural(held, "record")} in this data set will be removed. Undo brings them back.`;
    if (held > 0 && !(await confirm({ title: "Change the kind?", description, action: "Change" }))) return;
    const [before = {}, after = {}] = [schemaOf(kind).properties, schemaOf(next).properties];
    const kept = Object.fromEntries(Object.entries(rule).filter(([key]) => key in after || !(key in before)));
    write({ ...kept, ...starterOf(next), ...kept, kind: name });
  };
  const options = kinds.map((view) => ({
    value: view.kind,
    label: (
      <span className="kind-choice">
        <Icon name={view.icon} size={14} />
        {view.label}
        <span className="help" aria-hidden>
          {ALSO[view.kind]}
        </span>
      </span>
    ),
  }));

  return (
    <>
      <div className="settings">
        <Field field="kind" label="Kind" help={kind?.description}>
          <Select aria-label="Kind" value={textOf(rule.kind)} options={options} onChange={switchTo} />
        </Field>
        <Header keys={["class"]} />
      </div>
      <OwnSettings key={kind?.kind} schema={schemaOf(kind, textOf(rule.path))} elsewhere={isElsewhere} />
      {isSendable(rule) && (
        <div className="control-line">
          <Button icon="send" onClick={() => showBottom("try")}>
            Send a record
          </Button>
          <p className="help">Try it also has the curl line that other programs send records with.</p>
        </div>
      )}
    </>
  );
}
