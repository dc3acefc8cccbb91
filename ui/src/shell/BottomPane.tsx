import { type ReactNode, useEffect } from "react";
import { ActionButton } from "../actions/ActionButton";
import { ACTIONS } from "../actions/list";
import type { Diagnostic } from "../api/generated";
import { Bench } from "../bench/Bench";
import { diagnosticKey, ProblemRow } from "../canvas/Marker";
import { PreviewPane } from "../preview";
import { FeederSlot } from "../preview/Feeder";
import { UsesPane, useHasUses } from "../rename/UsesPane";
import { RunsPane } from "../runs";
import { TryIt } from "../serving/TryIt";
import { getRule, useRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { shapeOf, titleOf, typeOf } from "../store/rules";
import { type BottomTab, showBottom, useSession } from "../store/session";
import { classes, EmptyState, Tabs } from "../ui";
import { FunnelPane } from "../why/FunnelPane";
import { WhyPane } from "../why/WhyPane";
import { Guarded } from "./Guarded";
import { usePaneSize } from "./Splitter";
import { useBottomSize, useTrial } from "./trial";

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
  {
    value: "why",
    label: "Why?",
    content: (
      <Guarded>
        <WhyPane />
      </Guarded>
    ),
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

const USES_TAB = { value: "uses" as const, label: "Uses", content: <UsesPane /> };

export function BottomPane(): ReactNode {
  const tab = useSession((state) => state.bottomTab);
  const open = useSession((state) => state.bottomOpen);
  const size = useBottomSize();
  const height = usePaneSize(size);
  const id = useSession((state) => state.activeId) ?? "";
  const trial = useTrial();
  const hasUses = useHasUses();
  const trialTab = trial && {
    value: "try" as const,
    label: trial === "bench" ? "Test bench" : "Try it",
    content: <Guarded key={id}>{trial === "bench" ? <Bench ruleId={id} /> : <TryIt ruleId={id} />}</Guarded>,
  };
  const isStrategy = typeOf(useRule(id)) === "strategy";
  const funnelTab = {
    value: "funnel" as const,
    label: "Funnel",
    content: (
      <Guarded key={id}>
        <FunnelPane ruleId={id} />
      </Guarded>
    ),
  };
  useEffect(() => {
    if (tab === "funnel" && !isStrategy) useSession.setState({ bottomTab: "preview" });
  }, [tab, isStrategy]);
  // The tab goes with its rule, and until the rule is checked it is not known whether it has one.
  const settled = useSession((state) => state.activeId === null || id in state.analyses);
  useEffect(() => {
    if (tab === "try" && settled && !trial) useSession.setState({ bottomTab: "preview" });
  }, [tab, settled, trial]);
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
        tabs={[
          ...TABS,
          ...(isStrategy ? [funnelTab] : []),
          ...(trialTab ? [trialTab] : []),
          ...(hasUses ? [USES_TAB] : []),
        ]}
        tools={
          <>
            <FeederSlot />
            <ActionButton action={ACTIONS.bottomPane} />
          </>
        }
      />
    </section>
  );
}
