/** A rule's revisions, what each changed, and restoring one. */

import "./history.css";
import { type ReactNode, useState } from "react";
import { perform } from "../actions/action";
import type { RevisionView, Version } from "../api/generated";
import { canCompare, compareRecords } from "../compare";
import { edit, getRule, unsavedIds, useDocument } from "../store/document";
import { ruleKind } from "../store/kinds";
import { humanise, titleOf } from "../store/rules";
import { openRule } from "../store/session";
import { query, useQuery } from "../store/sync";
import { Button, Dialog, Select, showDialog, showPicker, toast } from "../ui";
import { Changes } from "./Changes";

interface Entry {
  version: Version;
  title: string;
  revision?: RevisionView;
}

const NOTHING = "Nothing";
const when = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

async function restore(id: string, revision: number): Promise<boolean> {
  const rule = await query("restored_rule", { id, revision });
  if (!edit(`Restore revision ${revision}`, (rules) => Object.assign(rules, { [id]: rule }))) return false;
  openRule(id);
  toast(`Restored revision ${revision} of ${titleOf(rule)}. Save to keep it, or undo.`);
  return true;
}

function Revisions({
  entries,
  chosen,
  onChoose,
}: {
  entries: Entry[];
  chosen?: Entry;
  onChoose(entry: Entry): void;
}): ReactNode {
  return (
    <fieldset className="revisions">
      <legend className="visually-hidden">Revisions</legend>
      {entries.map((entry) => (
        <label key={entry.title}>
          <input type="radio" name="revision" checked={entry === chosen} onChange={() => onChoose(entry)} />
          <strong>
            {entry.title}
            {entry.revision?.is_saved && <span className="badge accent">Current</span>}
          </strong>
          <span className="muted">
            {entry.revision
              ? `${humanise(entry.revision.reason)}, ${when.format(new Date(entry.revision.created))}`
              : "Your edits since the last save"}
          </span>
        </label>
      ))}
    </fieldset>
  );
}

interface HistoryProps {
  id: string;
  title: string;
  /** The latest first. */
  entries: Entry[];
  close(): void;
}

function HistoryDialog({ id, title, entries, close }: HistoryProps): ReactNode {
  const [chosen, setChosen] = useState(entries[0]);
  const [against, setAgainst] = useState<string>();
  const usual = entries.find((entry, index) =>
    chosen?.revision ? entries[index - 1] === chosen : entry.revision?.is_saved,
  );
  const other = against === undefined ? usual : entries.find((entry) => entry.title === against);
  const [later, earlier] =
    other && chosen && entries.indexOf(other) < entries.indexOf(chosen) ? [other, chosen] : [chosen, other];
  const { data, error } = useQuery(
    "diff_versions",
    later ? { id, before: earlier?.version, after: later.version } : null,
  );
  const others = [...entries.filter((entry) => entry !== chosen).map((entry) => entry.title), NOTHING];
  const revision = chosen?.revision;
  const footer = (
    <>
      {later && earlier && getRule(id) && canCompare(id) && (
        <Button icon="arrow-left-right" onClick={() => compareRecords(id, earlier.version, later.version)}>
          What changes?
        </Button>
      )}
      <span className="spacer" />
      <Button onClick={close}>Close</Button>
      <Button
        variant="primary"
        icon="rotate-ccw"
        disabled={!revision || (revision.is_saved && !unsavedIds().includes(id))}
        onClick={() => perform({ run: async () => revision && (await restore(id, revision.number)) && close() })}
      >
        {revision ? `Restore revision ${revision.number}` : "Restore"}
      </Button>
    </>
  );
  return (
    <Dialog title={`History of ${title}`} width={1180} onClose={close} footer={footer}>
      <div className="history">
        <Revisions
          entries={entries}
          chosen={chosen}
          onChoose={(entry) => {
            setChosen(entry);
            setAgainst(undefined);
          }}
        />
        <div className="history-diff">
          <div className="history-bar">
            <strong>{earlier ? `${earlier.title} → ${later?.title}` : later?.title}</strong>
            <span className="spacer" />
            <span className="muted">Compare with</span>
            <Select
              aria-label="Compare with"
              value={other?.title ?? NOTHING}
              options={others.map((value) => ({ value, label: value }))}
              onChange={setAgainst}
            />
          </div>
          {data && <Changes versions={data} />}
          {error && (
            <p className="error-text" role="alert">
              {error}
            </p>
          )}
        </div>
      </div>
    </Dialog>
  );
}

/** It opens on the latest change, which is the unsaved one if there is any. */
export async function showHistory(
  id: string,
  title = titleOf(getRule(id) ?? useDocument.getState().saved[id]),
): Promise<void> {
  const entries = (await query("revisions", { id })).map(
    (revision): Entry => ({ version: { revision: revision.number }, title: `Revision ${revision.number}`, revision }),
  );
  if (unsavedIds().includes(id)) entries.unshift({ version: "draft", title: "Unsaved edits" });
  await showDialog((close) => <HistoryDialog {...{ id, title, entries }} close={() => close(null)} />);
}

export async function showDeletedRules(): Promise<void> {
  const items = (await query("deleted_rules", {})).map(({ id, rule_type, name }) => ({
    label: name,
    detail: ruleKind(rule_type)?.label,
    icon: ruleKind(rule_type)?.icon,
    run: () => perform({ run: () => showHistory(id, name) }),
  }));
  if (items.length === 0) toast("No saved rule has been deleted.", "note");
  else showPicker("Search deleted rules", items);
}
