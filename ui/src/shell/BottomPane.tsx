import type { ReactNode } from "react";
import { ActionButton } from "../actions/ActionButton";
import { ACTIONS } from "../actions/list";
import type { Diagnostic } from "../api/generated";
import { diagnosticKey, ProblemRow } from "../canvas/Marker";
import { PreviewPane } from "../preview";
import { RunsPane } from "../runs";
import { getRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { shapeOf, titleOf } from "../store/rules";
import { type BottomTab, showBottom, useSession } from "../store/session";
import { classes, EmptyState, Tabs } from "../ui";
import { Guarded } from "./Guarded";

const MAX_PROBLEMS = 500;

function placeOf({ rule, rule_id, shape }: Diagnostic): string {
  const owner = getRule(rule_id);
  return [titleOf(owner) || rule, ...(shape === null ? [] : [shapeTitle(shapeOf(owner, shape), owner)])].join(" › ");
}

function Problems(): ReactNode {
  const problems = useSession((state) => state.problems);
  const activeId = useSession((state) => state.activeId);
  if (problems.length === 0) {
    return (
      <EmptyState icon="circle-check" title="No problems">
        Every rule is checked as you edit. Preview a shape to see its records, or run the flow.
      </EmptyState>
    );
  }
  const rank = ({ rule_id, severity }: Diagnostic): number =>
    2 * Number(rule_id !== activeId) + Number(severity !== "error");
  const shown = problems.toSorted((a, b) => rank(a) - rank(b)).slice(0, MAX_PROBLEMS);
  return (
    <ul className="problems" aria-label="Problems">
      {shown.map((diagnostic) => (
        <ProblemRow key={diagnosticKey(diagnostic)} diagnostic={diagnostic} place={placeOf(diagnostic)} />
      ))}
      {problems.length > shown.length && (
        <li className="problem-text muted">And {problems.length - shown.length} more.</li>
      )}
    </ul>
  );
}

function ProblemsLabel(): ReactNode {
  const problems = useSession((state) => state.problems);
  const tone = problems.some(({ severity }) => severity === "error") ? "danger" : "warning";
  return <>Problems {problems.length > 0 && <span className={`badge ${tone}`}>{problems.length}</span>}</>;
}

const TABS: { value: BottomTab; label: ReactNode; content: ReactNode; keepMounted?: boolean }[] = [
  {
    value: "preview",
    label: "Preview",
    content: (
      <Guarded>
        <PreviewPane />
      </Guarded>
    ),
    keepMounted: true,
  },
  { value: "problems", label: <ProblemsLabel />, content: <Problems /> },
  {
    value: "runs",
    label: "Runs",
    content: (
      <Guarded>
        <RunsPane />
      </Guarded>
    ),
    keepMounted: true,
  },
];

export function BottomPane(): ReactNode {
  const tab = useSession((state) => state.bottomTab);
  const open = useSession((state) => state.bottomOpen);
  const height = useSession((state) => state.sizes.bottom);
  return (
    <section
      className={classes("bottom-pane", !open && "closed")}
      style={open ? { height } : undefined}
      aria-label="Results"
    >
      <Tabs
        label="Results"
        value={tab}
        onChange={showBottom}
        tabs={TABS}
        tools={<ActionButton action={ACTIONS.bottomPane} />}
      />
    </section>
  );
}
