/** Tests rerun on save, and show on the canvas and in the explorer. */

import { type ReactNode, useEffect, useMemo } from "react";
import type { TestOutcome } from "../api/generated";
import { type ShapeMark, useOverlay } from "../canvas/overlay";
import { plural } from "../grid/columns";
import { changedIds, getRule, useDocument } from "../store/document";
import { titleOf } from "../store/rules";
import { useSession } from "../store/session";
import { Icon, showError } from "../ui";
import { fails, runTests, tellOfFailures, useOutcomes } from "./store";
import "./testing.css";

/** The outcome of this test, or those of this rule's tests. */
function useOutcomesOf(id: string | null): TestOutcome[] {
  const outcomes = useOutcomes();
  const own = Object.values(outcomes).filter((outcome) => outcome.id === id || outcome.subject === id);
  const present = useDocument(({ rules }) => own.flatMap((outcome) => (rules[outcome.id] ? outcome.id : [])).join());
  return useMemo(() => present.split(",").flatMap((test) => outcomes[test] ?? []), [outcomes, present]);
}

function wordsFor(outcomes: TestOutcome[]): string {
  const failing = outcomes.filter(fails).length;
  const count = failing || outcomes.length;
  return `${plural(count, "test")} ${failing > 0 ? "fail" : "pass"}${count > 1 ? "" : failing > 0 ? "s" : "es"}`;
}

const listOf = (outcomes: TestOutcome[]): string =>
  outcomes.map(({ id, name, summary }) => `${titleOf(getRule(id)) || name}: ${summary}`).join("\n");

export function TestMark({ id }: { id: string }): ReactNode {
  const outcomes = useOutcomesOf(id);
  if (outcomes.length === 0) return null;
  const failing = outcomes.some(fails);
  const isTest = outcomes[0]?.id === id;
  return (
    <span
      className={`rule-mark ${failing ? "error-text" : "test-passed"}`}
      role="img"
      aria-label={isTest ? (failing ? "Fails" : "Passes") : wordsFor(outcomes)}
      title={listOf(outcomes)}
    >
      <Icon name={isTest ? (failing ? "x" : "check") : failing ? "flask-conical-off" : "flask-conical"} size={13} />
    </span>
  );
}

/** Mounted once for each open project and target. */
export function TestWatcher(): ReactNode {
  useEffect(() => {
    useOutcomes.setState({}, true);
    runTests().catch(showError);
    return useDocument.subscribe((now, before) => {
      const saved = now.saved === before.saved ? [] : changedIds(before.saved, now.saved);
      if (saved.length > 0) runTests(saved).then(tellOfFailures, showError);
    });
  }, []);
  const ruleId = useSession((state) => state.activeId);
  const outcomes = useOutcomesOf(ruleId);
  const overlay = useMemo(() => {
    if (ruleId === null || outcomes.length === 0) return undefined;
    const mark = (shape: string | null): [string, ShapeMark] => {
      const own = outcomes.filter((outcome) => outcome.shape === shape);
      const tone = own.some(fails) ? "danger" : "success";
      return [shape ?? "", { badge: { text: wordsFor(own), tone, icon: "flask-conical", title: listOf(own) } }];
    };
    return { ruleId, shapes: new Map(outcomes.map(({ shape }) => mark(shape))) };
  }, [ruleId, outcomes]);
  useOverlay(overlay);
  return null;
}
