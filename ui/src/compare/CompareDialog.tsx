/** What-if: which records change between two versions of a rule. */

import { type ReactNode, useState } from "react";
import type { Comparison, Version } from "../api/generated";
import { Picker } from "../forms/Picker";
import { Counted, Segments } from "../forms/Segments";
import { formatCount, plural } from "../grid/columns";
import { Feeder } from "../preview/Feeder";
import { useParameterValues } from "../preview/ParameterValues";
import { Reading } from "../preview/Reading";
import { Refusal } from "../preview/Refusal";
import { usePreview } from "../preview/usePreview";
import { useDocument, useRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { nameOf, namesOf, type Rule, shapeOf, titleOf, typeOf } from "../store/rules";
import { useQuery } from "../store/sync";
import { Button, Dialog, EmptyState, Select, showDialog } from "../ui";
import { differencesIn, Outlet } from "./Outlet";
import { Winners } from "./Winners";
import "./compare.css";

const WINNERS = "(winners)";
const FAILED = "(failed)";

const keyOf = (version: Version): string => (typeof version === "string" ? version : String(version.revision));
const versionOf = (key: string): Version => (key === "draft" || key === "saved" ? key : { revision: Number(key) });
const nameOfVersion = (key: string): string => ({ draft: "Unsaved edits", saved: "Saved" })[key] ?? `Revision ${key}`;

interface FindingsProps {
  found: Comparison;
  labels: [string, string];
  keys: string[];
  onKeys(keys: string[]): void;
}

function Findings({ found, ...rest }: FindingsProps): ReactNode {
  const { outlets, failed, winners } = found;
  const isRun = (rule: Rule): boolean =>
    nameOf(rule) === found.rule && typeOf(rule) === (winners ? "strategy" : "data_flow");
  const run = useDocument(({ rules }) => Object.values(rules).find(isRun));
  const titleOfShape = (id: string): string => (shapeOf(run, id) ? shapeTitle(shapeOf(run, id), run) : id);
  const moved = winners?.moves.reduce((sum, { customers }) => sum + customers, 0) ?? 0;
  const pages = [
    ...(winners ? [{ value: WINNERS, title: "Winning offers", count: moved }] : []),
    ...outlets.map((it) => ({ value: it.shape, title: titleOfShape(it.shape), count: differencesIn(it) })),
    ...(failed.same + differencesIn(failed) > 0
      ? [{ value: FAILED, title: "Failed", count: differencesIn(failed) }]
      : []),
  ];
  const [wanted, setWanted] = useState("");
  const page = pages.find(({ value }) => value === wanted) ?? pages.find(({ count }) => count > 0) ?? pages[0];
  const outlet = page?.value === FAILED ? failed : outlets.find(({ shape }) => shape === page?.value);
  const off = found.not_called.map(titleOfShape).join(", ");
  return (
    <>
      <div className="compare-line">
        <Segments
          label="Destination"
          value={page?.value ?? ""}
          options={pages.map(({ value, title, count }) => ({
            value,
            label: <Counted label={title} count={count > 0 ? formatCount(count) : ""} />,
          }))}
          onChange={setWanted}
        />
        <span className="spacer" />
        <span className="muted truncate">
          {titleOf(run) || found.rule} over {plural(found.read, "record")}
          {off && `, without the calls of ${off}`}
        </span>
      </div>
      {outlet && <Outlet key={page?.value} outlet={outlet} {...rest} hasKeys={outlet !== failed && !winners} />}
      {!outlet && winners && <Winners winners={winners} labels={rest.labels} />}
    </>
  );
}

function CompareDialog({ id, versions, close }: { id: string; versions: string[]; close(): void }): ReactNode {
  const rule = useRule(id);
  const [[before = "", after = ""], setVersions] = useState(versions);
  const [audience, setAudience] = useState("");
  const [keys, setKeys] = useState<string[]>([]);
  const rules = useDocument((state) => state.rules);
  const revisions = useQuery("revisions", { id }).data ?? [];
  const options = ["draft", "saved", ...revisions.map(({ number }) => String(number))].map((value) => ({
    value,
    label: nameOfVersion(value),
  }));
  const { preview, refusal, progress, cancel, reload } = usePreview("compare_records", {
    id,
    before: versionOf(before),
    after: versionOf(after),
    audience: audience || null,
    keys,
    parameters: useParameterValues(id),
  });
  const labels: [string, string] = [`Before: ${nameOfVersion(before)}`, `After: ${nameOfVersion(after)}`];
  return (
    <Dialog
      title={`What changes in ${titleOf(rule)}?`}
      description="Both versions get the whole input, with the same clock and seed. Nothing is written or called."
      width={1120}
      onClose={close}
      footer={<Button onClick={close}>Close</Button>}
    >
      <div className="compare">
        <div className="compare-line">
          From
          <Select aria-label="Before" value={before} options={options} onChange={(it) => setVersions([it, after])} />
          to
          <Select aria-label="After" value={after} options={options} onChange={(it) => setVersions([before, it])} />
          {typeOf(rule) === "strategy" && (
            <>
              for
              <Picker
                label="Audience"
                value={audience}
                options={[
                  { value: "", label: "The customers of its preview" },
                  ...[...namesOf(rules, "data_set"), ...namesOf(rules, "report")].map((value) => ({
                    value,
                    icon: "database",
                  })),
                ]}
                onPick={setAudience}
              />
            </>
          )}
          <span className="spacer" />
          {typeOf(rule) !== "data_flow" && !audience && <Feeder ruleId={id} compared />}
          {keys.length > 0 && refusal && (
            <Button small onClick={() => setKeys([])}>
              Match records as usual
            </Button>
          )}
          <Reading label="Comparison" progress={progress} cancel={cancel} />
        </div>
        <div className="compare-findings">
          {refusal && !progress && (
            <Refusal ruleId={id} shapeId={null} title="Nothing was compared" {...{ refusal, reload }} brief={false} />
          )}
          {preview && !refusal && !progress && <Findings found={preview} {...{ labels, keys }} onKeys={setKeys} />}
          {progress && <EmptyState title="Comparing">Each version reads the whole input.</EmptyState>}
        </div>
      </div>
    </Dialog>
  );
}

export const canCompare = (id: string | null): boolean => {
  const saved = id === null ? undefined : useDocument.getState().saved[id];
  return saved !== undefined && !["test", "project"].includes(typeOf(saved));
};

export function compareRecords(id: string, before: Version = "saved", after: Version = "draft"): void {
  void showDialog((close) => <CompareDialog id={id} versions={[before, after].map(keyOf)} close={() => close(null)} />);
}
