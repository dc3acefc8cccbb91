import { type ReactNode, useEffect } from "react";
import { Calls, useCalls } from "../serving/Calls";
import { useDocument, useRule } from "../store/document";
import { titleOf } from "../store/rules";
import { isRunnable, useSession } from "../store/session";
import { Button, EmptyState, Icon, showError } from "../ui";
import { RunDetail } from "./RunDetail";
import { formatStart, statusOf } from "./status";
import { CALLS, refreshRuns, selectRun, useRuns } from "./store";
import "./runs.css";

export function RunsPane(): ReactNode {
  const { runs, selectedId } = useRuns();
  const rules = useDocument((state) => state.saved);
  const activeId = useSession((state) => state.activeId);
  const active = useRule(activeId);
  // Runs can also be started from the command line, so the list is read whenever it comes into view.
  const occasion = useSession(({ project, bottomTab }) => project && `${project.path} ${bottomTab === "runs"}`);
  useEffect(() => {
    if (occasion) refreshRuns().catch(showError);
  }, [occasion]);

  const calls = useCalls(useSession(({ bottomOpen, bottomTab }) => bottomOpen && bottomTab === "runs"));

  const selected = selectedId === CALLS ? undefined : (runs.find(({ id }) => id === selectedId) ?? runs[0]);
  if (!selected && calls.length === 0) {
    const start = isRunnable(active) && (
      <Button small icon="play" onClick={() => useSession.setState({ runDialog: activeId })}>
        Run {titleOf(active)}…
      </Button>
    );
    return (
      <EmptyState icon="history" title="No runs yet" actions={start}>
        Run a flow to see its progress, counts and failed records here.
      </EmptyState>
    );
  }
  return (
    <div className="runs">
      <ul className="run-list" aria-label="Run history">
        {calls.length > 0 && (
          <li>
            <button type="button" aria-current={!selected} onClick={() => useRuns.setState({ selectedId: CALLS })}>
              <Icon name="arrow-left-right" size={14} />
              <span className="spacer">Calls</span>
              <span className="muted">{calls.length}</span>
            </button>
          </li>
        )}
        {runs.map((run) => (
          <li key={run.id}>
            <button
              type="button"
              aria-current={run === selected}
              title={`Run ${run.id}, started ${new Date(run.started).toLocaleString()}`}
              onClick={() => selectRun(run)}
            >
              <Icon name={statusOf(run).icon} size={14} className={`tone-${statusOf(run).tone}`} />
              <span className="truncate">{titleOf(rules[run.rule_id]) || run.flow}</span>
              <span className="visually-hidden">{statusOf(run).label}</span>
              <span className="muted">#{run.id}</span>
              <time className="muted" dateTime={run.started}>
                {formatStart(run.started)}
              </time>
            </button>
          </li>
        ))}
      </ul>
      {selected ? <RunDetail key={selected.id} run={selected} /> : <Calls calls={calls} />}
    </div>
  );
}
