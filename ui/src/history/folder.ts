/** Keeps the document in step with a linked folder: saves go out, and what git or an editor changed comes in. */

import { freeze } from "immer";
import { create } from "zustand";
import { call } from "../api";
import type { FolderState } from "../api/generated";
import { sameJson } from "../api/json";
import { plural } from "../grid/columns";
import { savedRules } from "../project/save";
import { changedIds, replaceRules, useDocument } from "../store/document";
import type { Rules } from "../store/rules";
import { placeOf, useSession } from "../store/session";
import { query } from "../store/sync";
import { toast } from "../ui";

const PAUSE_MS = 1500;

export const useFolder = create<{ state: FolderState | null }>(() => ({ state: null }));

const place = (): string | undefined => placeOf(useSession.getState());

/** Takes in the backend's saved rules, with unsaved edits on top. False when the user edited or saved meanwhile. */
async function adoptSaved(): Promise<boolean> {
  const before = useDocument.getState();
  const saved = savedRules((await query("get_project", {})).rules);
  const changed = changedIds(before.saved, saved);
  const rules: Rules = { ...before.rules };
  for (const id of changed) {
    const [old, draft, now] = [before.saved[id], before.rules[id], saved[id]];
    const next = sameJson(old, draft) ? now : draft && (await call("rebase_draft", { old, draft, new: now }));
    if (next) rules[id] = next;
    else delete rules[id];
  }
  const current = useDocument.getState();
  if (current.rules !== before.rules || current.saved !== before.saved) return false;
  if (changed.length === 0) return true;
  useDocument.setState({ saved: freeze(saved, true) });
  replaceRules("Changes from the folder", freeze(rules, true));
  toast(`The folder changed ${plural(changed.length, "rule")}.`);
  return true;
}

let adopted = "";
let looking: Promise<void> = Promise.resolve();

async function look(): Promise<void> {
  const where = place();
  const state = where === undefined ? null : await query("watch_folder", {}, { ask: false });
  if (where !== place()) return;
  useFolder.setState({ state });
  const seen = `${state?.change} ${where}`;
  while (state && seen !== adopted && where === place()) if (await adoptSaved()) adopted = seen;
}

/** Syncs now, after any sync that is under way. */
export function lookAtFolder(): Promise<void> {
  looking = looking.then(look, look);
  return looking;
}

/** An edit that was saved without what has come in meanwhile would undo that in the folder. */
export async function catchUpWithFolder(): Promise<void> {
  if (useFolder.getState().state) await lookAtFolder();
}

export function followFolder(): void {
  // A backend that does not answer is reported by what the user does, and the next look tries again.
  const lookQuietly = (): Promise<void> => lookAtFolder().catch(() => {});
  const keepLooking = async (): Promise<void> => {
    await catchUpWithFolder().catch(() => {});
    setTimeout(keepLooking, PAUSE_MS);
  };
  void keepLooking();
  window.addEventListener("focus", lookQuietly);
  useDocument.subscribe((now, before) => now.saved !== before.saved && void lookQuietly());
  useSession.subscribe((now, before) => {
    if (placeOf(now) === placeOf(before)) return;
    useFolder.setState({ state: null });
    void lookQuietly();
  });
}
