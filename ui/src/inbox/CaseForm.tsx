import { type ReactNode, useState } from "react";
import { call, messageOf } from "../api";
import type { Inbox, PropertyView } from "../api/generated";
import { fromEntries, getKey, type Json, parse, stringify, textOf } from "../api/json";
import { cellText, isNested } from "../grid/columns";
import { Cell } from "../grid/EditableGrid";
import { TIME_EXAMPLES, valueFrom } from "../grid/typed";
import { Button, Icon, IconButton, Input, Labelled, Select, toast } from "../ui";

/** CaseID, Stage and Created come before the properties of the class. */
export const OWN_PROPERTIES = 3;

const TRUTHS = [
  { value: "", label: "Not set" },
  { value: "true", label: "Yes" },
  { value: "false", label: "No" },
];

export const caseId = (text: string): string => JSON.parse(text).CaseID;

export const whenText = (record: Json): string =>
  new Date(textOf(getKey(record, "Created"))).toLocaleString("en-GB", {
    day: "numeric",
    month: "short",
    hour: "2-digit",
    minute: "2-digit",
  });

interface PropertyProps {
  property: PropertyView;
  value: Json | undefined;
  typed: string | undefined;
  onType(text: string): void;
}

/** An edited list or page is held as JSON. */
const editedValue = (typed: string, type: string): Json =>
  (isNested(type) ? parse(typed) : valueFrom(typed, type)) ?? null;

function Property({ property, value, typed, onType }: PropertyProps): ReactNode {
  const { name, type } = property;
  if (isNested(type)) {
    return (
      <div className="labelled">
        <span className="field-label">{name}</span>
        <Cell
          label={name}
          column={property}
          value={typed === undefined ? value : parse(typed)}
          onChange={(next) => onType(stringify(next ?? null))}
        />
      </div>
    );
  }
  const stored = value == null ? "" : typeof value === "string" ? value : cellText(value);
  const text = typed ?? stored;
  const control = (id: string): ReactNode => {
    const typing = { id, value: text, onChange: (event: { target: { value: string } }) => onType(event.target.value) };
    if (type === "boolean") return <Select id={id} value={text} options={TRUTHS} onChange={onType} />;
    if (stored.length > 44 || stored.includes("\n")) return <textarea className="input" rows={3} {...typing} />;
    return <Input placeholder={TIME_EXAMPLES[type]} {...typing} />;
  };
  return <Labelled label={name}>{control}</Labelled>;
}

interface CaseFormProps {
  ruleId: string;
  listing: Inbox;
  /** The case as the user has it. */
  seen: string;
  edits: Record<string, string>;
  onEdit(edits: Record<string, string>): void;
  /** Gives the case as it is now, and whether the edits are in it. */
  onSeen(text: string, saved: boolean): void;
  onClose(): void;
}

export function CaseForm({ ruleId, listing, seen, edits, onEdit, onSeen, onClose }: CaseFormProps): ReactNode {
  const [refusal, setRefusal] = useState<string>();
  const [busy, setBusy] = useState(false);
  const [record, id] = [parse(seen), caseId(seen)];
  const properties = listing.schema.properties.slice(OWN_PROPERTIES);
  const stage = textOf(getKey(record, "Stage"));
  const stages = listing.stages.map(({ name }) => name);
  stages.length = stages.indexOf(listing.resolved) + 1;
  const next = stages[stages.indexOf(stage) + 1];
  const edited = properties.filter(({ name }) => Object.hasOwn(edits, name));

  const save = async (to?: string): Promise<void> => {
    const values = edited.map(({ name, type }) => [name, editedValue(edits[name] ?? "", type)] as const);
    const changes = fromEntries(to === undefined ? values : [...values, ["Stage", to]]);
    setBusy(true);
    try {
      onSeen(await call("change_case", { id: ruleId, seen, changes }), true);
      setRefusal(undefined);
      toast(to === undefined ? `Saved ${id}.` : to === listing.resolved ? `Resolved ${id}.` : `Moved ${id} to ${to}.`);
    } catch (error) {
      setRefusal(messageOf(error));
      // The user now knows of the other change, so trying again may replace it.
      await call("get_case", { id: ruleId, case: id }).then(
        (latest) => onSeen(latest, false),
        () => undefined,
      );
    } finally {
      setBusy(false);
    }
  };
  return (
    <form
      className="case-form"
      aria-label={`Case ${id}`}
      onSubmit={(event) => {
        event.preventDefault();
        void save();
      }}
    >
      <header>
        <h3>{id}</h3>
        <span className="muted truncate spacer">{whenText(record)}</span>
        <Select
          aria-label="Stage of this case"
          value={stage}
          options={stages.map((value) => ({ value, label: value }))}
          disabled={busy}
          onChange={save}
        />
        <IconButton small icon="x" label="Close the case" onClick={onClose} />
      </header>
      <div className="case-properties">
        {properties.map((property) => (
          <Property
            key={property.name}
            property={property}
            value={getKey(record, property.name)}
            typed={edited.includes(property) ? edits[property.name] : undefined}
            onType={(text) => onEdit({ ...edits, [property.name]: text })}
          />
        ))}
      </div>
      {refusal && (
        <div className="message error" role="alert">
          <Icon name="circle-x" size={14} />
          <p>{refusal}</p>
        </div>
      )}
      <footer>
        <Button type="submit" disabled={busy || edited.length === 0}>
          Save case
        </Button>
        <span className="spacer" />
        {next !== undefined && next !== listing.resolved && (
          <Button icon="arrow-right" disabled={busy} onClick={() => save(next)}>
            <span className="truncate">Move to {next}</span>
          </Button>
        )}
        {stage !== listing.resolved && (
          <Button variant="primary" icon="check" disabled={busy} onClick={() => save(listing.resolved)}>
            Resolve
          </Button>
        )}
      </footer>
    </form>
  );
}
