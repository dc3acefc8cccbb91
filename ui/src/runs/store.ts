/** The project's runs, kept fresh while any is going. */

import { create } from "zustand";
import { askingTrust, call, type Params } from "../api";
import type { Run } from "../api/generated";
import { useDocument } from "../store/document";
import { placeOf, showBottom, showCounts, useSession } from "../store/session";
import { showError, toast } from "../ui";

const POLL_MS = 300;

/** Selected in place of a run, it stands for the log of calls. */
export const CALLS = -1;

/** The newest run is first. */
export const useRuns = create<{ runs: Run[]; selectedId: number | null }>(() => ({ runs: [], selectedId: null }));

let turn = 0;
let timer: ReturnType<typeof setTimeout> | undefined;

export async function refreshRuns(): Promise<void> {
  clearTimeout(timer);
  const mine = ++turn;
  const runs = useSession.getState().project ? await call("list_runs", {}) : [];
  if (mine !== turn) return;
  const { runs: before, selectedId } = useRuns.getState();
  const wasRunning = (run: Run): boolean => before.some(({ id, status }) => id === run.id && status === "running");
  useRuns.setState({ runs: runs.toSorted((a, b) => b.id - a.id) });
  for (const run of runs) {
    if (run.id === selectedId || run.status === "running" || wasRunning(run)) showCounts(run.rule_id, run.counts);
  }
  // What a run has stored can change previews and markers.
  if (runs.some((run) => wasRunning(run) && run.status !== "running"))
    useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
  if (runs.some(({ status }) => status === "running"))
    timer = setTimeout(() => refreshRuns().catch(showError), POLL_MS);
}

export function selectRun(run: Run): void {
  useRuns.setState({ selectedId: run.id });
  showCounts(run.rule_id, run.counts);
}

function followRun(run: Run): void {
  useRuns.setState(({ runs }) => ({
    runs: [run, ...runs.filter(({ id }) => id !== run.id)].sort((a, b) => b.id - a.id),
  }));
  selectRun(run);
  showBottom("runs");
  refreshRuns().catch(showError);
}

export type RunCommand = `${"start" | "stop" | "continue" | "restart" | "reprocess"}_run`;

/** Shows the run and follows it. A prompt refusal is thrown, and one that comes after a slow start is shown. */
export function commandRun<C extends RunCommand>(command: C, params: Params<C>): Promise<void> {
  return new Promise((resolve, reject) => {
    let refuse = reject;
    const attempt = async (): Promise<void> => {
      const run: Run = await call(command, params, { ask: false });
      followRun(run);
      resolve();
      refuse = showError;
      if (!run.starting || command === "stop_run") return;
      if (!(await call("await_start", { run: run.id }, { ask: false }))) toast(`Stopped ${run.flow} before it began.`);
    };
    askingTrust(attempt).catch((error) => refuse(error));
  });
}

useSession.subscribe((now, before) => {
  if (placeOf(now) === placeOf(before)) return;
  turn++;
  useRuns.setState({ runs: [], selectedId: null });
});
