/** One click turns the preview into a saved test. */

import { type ReactNode, useEffect } from "react";
import { create } from "zustand";
import { perform } from "../actions/action";
import { call, type Params } from "../api";
import { identifierFrom, openRuleset, withRuleset } from "../project/rulesets";
import { saveRules } from "../project/save";
import { edit, getRule, useDocument } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { nameOf, namesOf, newId, shapeOf, titleOf, unusedName } from "../store/rules";
import { query } from "../store/sync";
import { Button, IconButton, toast } from "../ui";

type Previewed = Omit<Params<"record_test">, "ticket">;

/** The preview that can become a test, and the ticket while it does. */
const useMaking = create<{ previewed?: Previewed; ticket?: string }>(() => ({}));

export function canSaveAsTest(): boolean {
  const { previewed, ticket } = useMaking.getState();
  return previewed !== undefined && ticket === undefined;
}

export async function saveAsTest(): Promise<void> {
  const [{ previewed }, ticket] = [useMaking.getState(), newId()];
  if (!previewed) return;
  useMaking.setState({ ticket });
  const recording = query("record_test", { ...previewed, ticket });
  const { rule, subject, shape, notes } = await recording.finally(() => useMaking.setState({ ticket: undefined }));
  const tested = getRule(subject);
  const place = shape === null ? "" : shapeTitle(shapeOf(tested, shape), tested);
  const wanted = `${nameOf(tested)}${identifierFrom(place)}Test`;
  const name = unusedName(wanted, namesOf(useDocument.getState().rules, "test"));
  const label = [titleOf(tested), place && `at ${place}`, name.slice(wanted.length)].filter(Boolean).join(" ");
  const id = newId();
  const added = edit("Add test", (rules) => {
    rules[id] = { ...withRuleset(openRuleset(), { type: "test", name, label }), ...rule, name };
  });
  if (!added || !(await saveRules([id]))) return;
  const told = `Saved the test “${label}”. It holds real records, and is exported and promoted with ${titleOf(tested)}.`;
  toast([told, ...notes].join(" "), "note");
}

/** Without `previewed`, there is nothing to save yet. */
export function SaveAsTest({ previewed }: { previewed: Previewed | undefined }): ReactNode {
  const request = JSON.stringify(previewed ?? null);
  useEffect(() => {
    useMaking.setState({ previewed: JSON.parse(request) ?? undefined });
    return () => useMaking.setState({ previewed: undefined });
  }, [request]);
  const ticket = useMaking((state) => state.ticket);
  if (ticket !== undefined) {
    return (
      <Button small icon="loader-circle" onClick={() => perform({ run: () => call("cancel_preview", { ticket }) })}>
        Cancel the test
      </Button>
    );
  }
  return (
    <IconButton
      small
      icon="flask-conical"
      label="Save as test"
      disabled={!previewed}
      onClick={() => perform({ run: saveAsTest })}
    />
  );
}
