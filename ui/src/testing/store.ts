/** The latest outcome of each test. */

import { create } from "zustand";
import type { TestOutcome } from "../api/generated";
import { plural } from "../grid/columns";
import { useDocument } from "../store/document";
import { titleOf, typeOf } from "../store/rules";
import { placeOf, useSession } from "../store/session";
import { query } from "../store/sync";
import { toast } from "../ui";

export const useOutcomes = create<Record<string, TestOutcome>>(() => ({}));

export const hasTests = (): boolean => Object.values(useDocument.getState().rules).some((it) => typeOf(it) === "test");
export const fails = ({ status }: TestOutcome): boolean => status !== "passed";

export function noteOutcomes(outcomes: TestOutcome[]): void {
  useOutcomes.setState(Object.fromEntries(outcomes.map((outcome) => [outcome.id, outcome])));
}

let running: Promise<unknown> = Promise.resolve();

/** Runs the tests that these rules affect, or else all. One run follows the other, so that the latest counts. */
export function runTests(changed?: string[]): Promise<TestOutcome[]> {
  const place = placeOf(useSession.getState());
  const run = async (): Promise<TestOutcome[]> => {
    const outcomes = hasTests() ? await query("run_tests", { changed }) : [];
    if (placeOf(useSession.getState()) !== place) return [];
    noteOutcomes(outcomes);
    return outcomes;
  };
  const next = running.then(run, run);
  running = next;
  return next;
}

export function tellOfFailures(outcomes: TestOutcome[]): void {
  const [first, ...others] = outcomes.filter(fails);
  if (!first) return;
  const title = titleOf(useDocument.getState().rules[first.id]) || first.name;
  const more = others.length > 0 ? ` So ${others.length === 1 ? "does" : "do"} ${plural(others.length, "other")}.` : "";
  toast(`The test “${title}” fails.${more}`, "error");
}

export async function runAllTests(): Promise<void> {
  const outcomes = await runTests();
  if (outcomes.some(fails)) tellOfFailures(outcomes);
  else toast(`${plural(outcomes.length, "test")} passed.`);
}
