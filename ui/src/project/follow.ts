/** What follows from edits and from moving about: drafts, checks, the preview's target and the stored workspace. */

import { sameJson } from "../api/json";
import { isNote } from "../graph/graph";
import { withStaticData } from "../graph/staticData";
import { withOwnStoredNames } from "../rename/storedNames";
import { followRenames } from "../rename/together";
import { completeEdits, getRule, guardEdits, touchedIds, useDocument } from "../store/document";
import { isBuiltIn, type Rules, rulesetOf, shapeOf, titleOf } from "../store/rules";
import { closeTab, type Session, showCounts, useSession } from "../store/session";
import { query, synced } from "../store/sync";
import { showError, toast } from "../ui";
import { storeWorkspace, workspaceChanged } from "./workspace";

/** Runs the task after a pause, never twice at once, and once more if it was asked for meanwhile. */
function coalesced(task: () => Promise<void>, pause: number): () => void {
  let wanted = false;
  let running = false;
  const drain = async (): Promise<void> => {
    running = true;
    while (wanted) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      wanted = false;
      // A failure matters only if nothing has changed since, such as the rule being deleted.
      if (useSession.getState().project) await task().catch((error) => wanted || showError(error));
    }
    running = false;
  };
  return () => {
    wanted = true;
    if (!running) void drain();
  };
}

const checkActive = coalesced(async () => {
  const id = useSession.getState().activeId;
  if (id === null) return;
  const analysis = await query("check", { id }, { ask: false });
  useSession.setState(({ analyses }) => ({ analyses: { ...analyses, [id]: analysis } }));
}, 0);

const checkProject = coalesced(async () => {
  const [rules, problems] = await Promise.all([query("overview", {}), query("problems", {})]);
  useSession.setState({ overview: Object.fromEntries(rules.map((rule) => [rule.id, rule])), problems });
}, 100);

const keepDrafts = coalesced(synced, 0);
const keepWorkspace = coalesced(storeWorkspace, 100);

function refuseLocked(before: Rules, after: Rules): boolean {
  const { overview } = useSession.getState();
  const { saved } = useDocument.getState();
  const id = touchedIds(before, after).find(
    (touched) => saved[touched] && saved[touched] !== after[touched] && overview[touched]?.locked,
  );
  if (id === undefined) return false;
  toast(
    `${titleOf(saved[id])} is in ${rulesetOf(saved[id])}, which is locked. Save it as a new version to edit it.`,
    "error",
  );
  return true;
}

/** An open preview moves to the selected shape. */
function followSelection(now: Session, before: Session): void {
  const { activeId: ruleId, selection, previewTarget } = now;
  const shape = selection !== before.selection && selection.length === 1 && shapeOf(getRule(ruleId), selection[0]);
  if (shape && !isNote(shape) && previewTarget?.ruleId === ruleId && previewTarget.shapeId !== shape.id) {
    useSession.setState({ previewTarget: { ...previewTarget, shapeId: shape.id } });
  }
}

/** Lets go of what an edit has removed or put out of date. */
function forgetStale(now: Rules, before: Rules): void {
  const { counts, previewTarget } = useSession.getState();
  for (const id of touchedIds(before, now)) {
    if (!now[id]) closeTab(id);
    if (counts[id] && !sameJson(now[id]?.shapes, before[id]?.shapes)) showCounts(id, undefined);
  }
  if (previewTarget?.shapeId && !shapeOf(now[previewTarget.ruleId], previewTarget.shapeId)) {
    useSession.setState({ previewTarget: null });
  }
}

export function followChanges(): void {
  guardEdits(refuseLocked);
  followRenames();
  completeEdits((before, after) => withStaticData(before, withOwnStoredNames(before, after)));
  useDocument.subscribe((now, before) => {
    if (now.rules !== before.rules) {
      keepDrafts();
      forgetStale(now.rules, before.rules);
    }
    if (now.revision === before.revision) return;
    checkActive();
    checkProject();
  });
  useSession.subscribe((now, before) => {
    if (now.activeId !== before.activeId) {
      checkActive();
      if (isBuiltIn(now.previewTarget?.ruleId)) useSession.setState({ previewTarget: null });
    }
    if (workspaceChanged(now, before)) keepWorkspace();
    followSelection(now, before);
  });
}
