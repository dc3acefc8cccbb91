/** The backend stores a typed password as a placeholder. The document follows once the user has left the field. */

import { produce } from "immer";
import type { MovedSecret } from "../api/generated";
import type { Json } from "../api/json";
import { getAt, setAt } from "../api/pointer";
import { toast } from "../ui/toast";
import { useDocument } from "./document";
import type { Rules } from "./rules";

let waiting: (MovedSecret & { typed: Json | undefined })[] = [];

export function adoptSecrets(): void {
  const { rules, past, future } = useDocument.getState();
  const moves = waiting.filter(({ id, field, typed }) => getAt(rules[id], field) === typed);
  waiting = [];
  if (moves.length === 0) return;
  const hide = (version: Rules): Rules =>
    produce<Rules, Rules>(version, (draft) => {
      for (const { id, field, typed, text } of moves) {
        if (draft[id] && getAt(version[id], field) === typed) setAt(draft[id], field, text);
      }
    });
  const inSteps = (steps: typeof past): typeof past => steps.map((step) => ({ ...step, rules: hide(step.rules) }));
  useDocument.setState({ rules: hide(rules), past: inSteps(past), future: inSteps(future) });
  for (const { name, state } of moves) {
    if (state === "keyring") toast(`Moved to the keyring as the secret ${name}.`);
    else
      toast(
        `There is no keyring, so this secret lasts until Flowloom closes. Set FLOWLOOM_SECRET_${name} to keep it.`,
        "error",
      );
  }
}

/** `sent` are the rules as they were typed. */
export function noteSecrets(moved: MovedSecret[], sent: Rules): void {
  if (moved.length === 0) return;
  const isStale = (old: MovedSecret): boolean => moved.some(({ id, field }) => id === old.id && field === old.field);
  const fresh = moved.map((move) => ({ ...move, typed: getAt(sent[move.id], move.field) }));
  waiting = [...waiting.filter((old) => !isStale(old)), ...fresh];
  const typing = document.activeElement?.closest("input, textarea, [contenteditable]");
  if (typing) typing.addEventListener("blur", adoptSecrets, { once: true });
  else adoptSecrets();
}
