/** Keeps the backend's drafts in step with the document. */

import { useEffect, useState } from "react";
import { type Command, call, messageOf, type Params, type Result } from "../api";
import { parse, stringify } from "../api/json";
import { touchedIds, useDocument, useRevision } from "./document";
import type { Rules } from "./rules";
import { noteSecrets } from "./secrets";

let sent: Rules = {};
let sending: Promise<void> = Promise.resolve();

/** Notes that the backend already has these rules as its working set. */
export function markSent(rules: Rules): void {
  sent = rules;
}

async function sendDrafts(): Promise<void> {
  const { rules } = useDocument.getState();
  const drafts = touchedIds(sent, rules).map((id) => ({ id, rule: rules[id] ?? null }));
  if (drafts.length === 0) return;
  const moved = await call("put_drafts", { drafts });
  sent = rules;
  noteSecrets(moved, rules);
}

/** Settles once the backend has every edit made so far. What failed to arrive is sent again the next time. */
export function synced(): Promise<void> {
  sending = sending.then(sendDrafts, sendDrafts);
  return sending;
}

/** A command that sees the unsaved edits. */
export async function query<C extends Command>(
  command: C,
  params: Params<C>,
  options?: { ask: boolean },
): Promise<Result<C>> {
  await synced();
  return call(command, params, options);
}

/** A query that follows edits. The last answer stays until the next is there; null params ask nothing. */
export function useQuery<C extends Command>(
  command: C,
  params: Params<C> | null,
): { data?: Result<C>; error?: string } {
  const revision = useRevision();
  const request = stringify(params);
  const [answer, setAnswer] = useState<{ data?: Result<C>; error?: string }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new revision is the reason to ask again
  useEffect(() => {
    if (request === "null") return setAnswer({});
    let current = true;
    query(command, parse(request) as Params<C>).then(
      (data) => current && setAnswer({ data }),
      (error) => current && setAnswer({ error: messageOf(error) }),
    );
    return () => {
      current = false;
    };
  }, [command, request, revision]);
  return answer;
}
