import { type ReactNode, useState } from "react";
import type { Run } from "../api/generated";
import { formatCount } from "../grid/columns";
import { useParameterValues } from "../preview/ParameterValues";
import { saveAll } from "../project";
import { useAnalysis } from "../store/session";
import { Button, showError } from "../ui";
import { commandRun, useRuns } from "./store";

/** How fast a real-time run reads, and how many records wait for it. */
export function paceOf({ per_second, lag }: Run): string {
  const rate = per_second ?? 0;
  return `${rate < 10 ? rate.toFixed(1) : formatCount(Math.round(rate))} a second · lag ${formatCount(lag ?? 0)}`;
}

/** On the canvas of a real-time flow: its pace while it runs, and otherwise the shortest way to run it. */
export function Live({ ruleId }: { ruleId: string }): ReactNode {
  const analysis = useAnalysis(ruleId);
  const parameters = useParameterValues(ruleId);
  const run = useRuns(({ runs }) => runs.find((one) => one.rule_id === ruleId && one.kind === "real_time"));
  const [busy, setBusy] = useState(false);
  const act = (request: () => Promise<void>) => (): void => {
    setBusy(true);
    request()
      .catch(showError)
      .finally(() => setBusy(false));
  };
  if (run?.status === "running") {
    return (
      <div className="live" data-testid="live">
        <span className="lamp on" />
        <strong>{run.starting ? "Starting" : "Live"}</strong>
        {!run.starting && <span className="muted">{paceOf(run)}</span>}
        <Button small icon="square" disabled={busy} onClick={act(() => commandRun("stop_run", { run: run.id }))}>
          Stop
        </Button>
      </div>
    );
  }
  if (analysis?.run_kind !== "real_time" || analysis.diagnostics.some(({ severity }) => severity === "error"))
    return null;
  const start = async (): Promise<void> => {
    if (await saveAll()) await commandRun("start_run", { id: ruleId, parameters });
  };
  return (
    <div className="live" data-testid="live">
      <span className="lamp" />
      <span className="muted">Real-time flow</span>
      {run?.can_continue ? (
        <Button small icon="play" disabled={busy} onClick={act(() => commandRun("continue_run", { run: run.id }))}>
          Continue
        </Button>
      ) : (
        <Button small variant="primary" icon="play" disabled={busy} onClick={act(start)}>
          Start
        </Button>
      )}
    </div>
  );
}
