import { type ReactNode, useState } from "react";
import { create } from "zustand";
import { call } from "../api";
import type { CallView, PropertyView } from "../api/generated";
import { entries, getKey, isObject, type Json, type JsonObject, stringify, textOf } from "../api/json";
import { withKey } from "../forms/Field";
import { Segments } from "../forms/Segments";
import { listOf } from "../forms/schema";
import { cellText, columnsOf } from "../grid/columns";
import { Cell } from "../grid/EditableGrid";
import { Grid } from "../grid/Grid";
import { saveAll } from "../project";
import { useDocument, useRule } from "../store/document";
import { nameOf, typeOf } from "../store/rules";
import { useSession } from "../store/session";
import { useQuery } from "../store/sync";
import { Button, EmptyState, showError } from "../ui";
import { Body, formatMillis, jsonIn, Status, succeeded } from "./Reply";
import { CurlLine } from "./Serve";

/** What was last typed and answered for each rule, so that a reply is still there after a look at another flow. */
const useTried = create<Record<string, { request?: JsonObject; answer?: CallView }>>(() => ({}));
const remember = (id: string, part: { request?: JsonObject; answer?: CallView }): void =>
  useTried.setState((tried) => ({ [id]: { ...tried[id], ...part } }));

useSession.subscribe((now, before) => now.project?.path === before.project?.path || useTried.setState({}, true));

const VIEWS = [
  { value: "records", label: "Records" },
  { value: "json", label: "JSON" },
];

/** The values in other flows' replies that this request has a property for, such as an InteractionID. */
function answered(id: string, properties: PropertyView[]): JsonObject {
  const others = Object.entries(useTried.getState()).flatMap(([other, { answer }]) => (other !== id && answer) || []);
  const latest = others.filter(succeeded).sort((a, b) => b.number - a.number)[0];
  const [record] = listOf(getKey(jsonIn(latest?.reply ?? ""), "records"));
  return Object.fromEntries(
    properties.flatMap(({ name }) => (getKey(record, name) == null ? [] : [[name, getKey(record, name)]])),
  );
}

function Answer({ answer, asJson }: { answer: CallView; asJson: boolean }): ReactNode {
  const reply = jsonIn(answer.reply);
  const records = listOf(getKey(reply, "records"));
  if (asJson) return <Body label="Reply" text={answer.reply} />;
  if (!succeeded(answer)) {
    return (
      <EmptyState title={textOf(getKey(reply, "title")) || "The call failed"}>
        {textOf(getKey(reply, "detail"))}
      </EmptyState>
    );
  }
  const [name, items] =
    (records.length === 1 && entries(records[0]).find(([, value]) => isObject(listOf(value)[0]))) || [];
  if (name !== undefined) {
    const others = entries(records[0]).filter(([key]) => key !== name);
    return (
      <>
        <p className="reply-values truncate">
          {others.map(([key, value]) => (
            <span key={key}>
              <span className="muted">{key}</span> {cellText(value)}
            </span>
          ))}
        </p>
        <Grid label={name} columns={columnsOf(listOf(items))} records={listOf(items)} />
      </>
    );
  }
  if (records.length > 0) return <Grid label="Reply" columns={columnsOf(records)} records={records} />;
  return answer.route === "streams" ? (
    <EmptyState icon="circle-check" title="Added to the stream" />
  ) : (
    <EmptyState icon="circle-check" title="Done">
      No record reached an abstract destination, so the reply holds none.
    </EmptyState>
  );
}

/** Calls a flow with an abstract source, or adds a record to a stream, as another program would. */
export function TryIt({ ruleId }: { ruleId: string }): ReactNode {
  const rule = useRule(ruleId);
  const isFlow = typeOf(rule) !== "data_set";
  const inspection = useQuery("inspect", { id: ruleId }).data;
  const properties = (inspection?.input ?? inspection?.output)?.properties ?? [];
  const tried = useTried((all) => all[ruleId]);
  const [sample] = listOf(rule?.samples);
  const request = tried?.request ?? (isObject(sample) ? sample : {});
  const carried = answered(ruleId, properties);
  const [view, setView] = useState("records");
  const [sending, setSending] = useState(false);
  const body = stringify(request);

  const send = async (): Promise<void> => {
    setSending(true);
    try {
      if (!(await saveAll())) return;
      remember(ruleId, { answer: await call("try_call", { id: ruleId, body }) });
      // What the call has stored can change previews.
      useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
    } catch (error) {
      showError(error);
    } finally {
      setSending(false);
    }
  };
  const set = (name: string, value: Json | undefined): void =>
    remember(ruleId, { request: withKey(request, name, value) });
  const fresh = Object.keys(carried).filter((name) => cellText(carried[name]) !== cellText(request[name]));

  return (
    <div className="pane" data-testid="try-it">
      <div className="try-it">
        <form
          className="pane request"
          aria-label="Request"
          onSubmit={(event) => {
            event.preventDefault();
            void send();
          }}
        >
          <div className="pane-bar">
            <strong className="spacer">Request</strong>
            <Button small type="submit" variant="primary" icon="send" disabled={sending}>
              Send
            </Button>
          </div>
          <div className="request-fields">
            {properties.map((column) => (
              <div key={column.name} className="request-field">
                <span className="truncate" title={`${column.name}: ${column.type}`}>
                  {column.name}
                </span>
                <Cell
                  label={column.name}
                  column={column}
                  value={getKey(request, column.name)}
                  onChange={(value) => set(column.name, value)}
                />
              </div>
            ))}
            {inspection && properties.length === 0 && <p className="muted">Choose a class to fill in a record.</p>}
            {fresh.length > 0 && (
              <Button
                small
                variant="ghost"
                icon="undo-2"
                onClick={() => remember(ruleId, { request: { ...request, ...carried } })}
              >
                <span className="truncate">Take {fresh.join(", ")} from the last reply</span>
              </Button>
            )}
          </div>
        </form>
        <div className="pane">
          <div className="pane-bar">
            <strong>Reply</strong>
            {tried?.answer && (
              <>
                <Status call={tried.answer} />
                <span className="muted spacer">{formatMillis(tried.answer.millis)}</span>
                <Segments label="Reply shown as" value={view} options={VIEWS} onChange={setView} />
              </>
            )}
          </div>
          <div className="pane-body">
            {tried?.answer ? (
              <Answer answer={tried.answer} asJson={view === "json"} />
            ) : (
              <EmptyState title="Fill in a record and send it">
                Your edits are saved first, and{" "}
                {isFlow ? "the call is real: what the flow saves is kept" : "the record stays in the stream"}.
              </EmptyState>
            )}
          </div>
        </div>
      </div>
      <div className="pane-bar pane-foot">
        <CurlLine route={isFlow ? "rules" : "streams"} name={nameOf(rule)} body={body} />
      </div>
    </div>
  );
}
