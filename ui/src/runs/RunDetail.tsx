import { type ReactNode, useState } from "react";
import type { CountsView, Run } from "../api/generated";
import { Counted, Segments } from "../forms/Segments";
import { shapeName } from "../forms/widgets/names";
import { readGraph } from "../graph/layout";
import { formatCount, plural } from "../grid/columns";
import { PAGE_SIZE, Pager } from "../grid/Pager";
import { ProgressBar } from "../preview/ProgressBar";
import { saveAll } from "../project";
import { useRule } from "../store/document";
import { shapeOf } from "../store/rules";
import { useAnalysis } from "../store/session";
import { Button, confirm, Icon, showError } from "../ui";
import { Chart, trendOf } from "./Chart";
import { paceOf } from "./Live";
import { RunFailures, RunOutput, useRunOutput } from "./RunRecords";
import { formatSeconds, statusOf } from "./status";
import { commandRun, type RunCommand } from "./store";

function ShapeCounts({ run, title }: { run: Run; title(id: string): string }): ReactNode {
  const graph = readGraph(useRule(run.rule_id));
  const column = ({ shape }: CountsView): number => graph.positions.get(shape)?.x ?? Number.MAX_SAFE_INTEGER;
  const leftToRight = run.counts.toSorted((a, b) => column(a) - column(b));
  const busy = run.counts.reduce((sum, { busy_seconds }) => sum + busy_seconds, 0);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section className="run-shapes" aria-label="Counts" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {["Shape", "In", "Out", "Failed", "Share of time"].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {leftToRight.map(({ shape, input, output, failed, others, busy_seconds }) => {
            const share = busy > 0 ? busy_seconds / busy : 0;
            const tallies = Object.entries(others)
              .flatMap(([key, count]) => (count ? [`${formatCount(count)} ${key.replaceAll("_", " ")}`] : []))
              .join(", ");
            return (
              <tr key={shape}>
                <th title={`${title(shape)} ${tallies}`}>
                  {title(shape)} <span className="muted">{tallies}</span>
                </th>
                <td>{formatCount(input)}</td>
                <td>{formatCount(output)}</td>
                <td className={failed > 0 ? "error-text" : "muted"}>{formatCount(failed)}</td>

                <td>
                  <span className="share">
                    <span className="progress">
                      <span style={{ width: `${share * 100}%` }} />
                    </span>
                    {Math.round(share * 100)}%
                  </span>
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}

function Actions({ run }: { run: Run }): ReactNode {
  const [busy, setBusy] = useState(false);
  const act = (command: Exclude<RunCommand, "start_run">, ready?: () => Promise<boolean>) => async () => {
    setBusy(true);
    try {
      if (!ready || (await ready())) await commandRun(command, { run: run.id });
    } catch (error) {
      showError(error);
    }
    setBusy(false);
  };
  const agreeToRestart = async (): Promise<boolean> => {
    const description =
      "This saves your edits and reads the source again from its first record. Records that were already saved to a table are sent to it again.";
    return (await confirm({ title: `Restart ${run.flow}?`, description, action: "Restart" })) && saveAll();
  };
  if (run.status === "running") {
    return (
      <Button small icon="square" disabled={busy} onClick={act("stop_run")}>
        Stop
      </Button>
    );
  }
  return (
    <>
      {run.can_continue && (
        <Button small variant="primary" icon="play" disabled={busy} onClick={act("continue_run")}>
          Continue
        </Button>
      )}
      {run.can_reprocess && (
        <Button small icon="repeat" disabled={busy} onClick={act("reprocess_run", saveAll)}>
          Reprocess failures
        </Button>
      )}
      <Button small variant="ghost" icon="rotate-ccw" disabled={busy} onClick={act("restart_run", agreeToRestart)}>
        Restart
      </Button>
    </>
  );
}

function totalsOf(run: Run): string {
  const time = formatSeconds(run.seconds);
  if (run.starting) return `Getting its sources ready, ${time} so far`;
  const pace = run.kind === "real_time" && run.status === "running" ? ` · ${paceOf(run)}` : "";
  return `${plural(run.read, "record")} in ${time}${pace}`;
}

export function RunDetail({ run }: { run: Run }): ReactNode {
  const rule = useRule(run.rule_id);
  const output = useRunOutput(run);
  const trend = trendOf(output.data);
  const [chosen, setView] = useState<string>();
  const usual = run.kind !== "real_time" ? "shapes" : trend ? "chart" : "output";
  const view = chosen === undefined || (chosen === "chart" && !trend) ? usual : chosen;
  const [offset, setOffset] = useState(0);
  const shapes = useAnalysis(run.rule_id)?.shapes;
  const title = (id: string): string => {
    const shape = shapeOf(rule, id);
    return shape ? shapeName(shape, rule, shapes) : id;
  };
  const status = statusOf(run);
  const views = [
    { value: "shapes", label: "Shapes" },
    { value: "output", label: "Output" },
    ...(run.log.length > 0 ? [{ value: "log", label: "Log" }] : []),
    ...(trend ? [{ value: "chart", label: "Chart" }] : []),
    ...(run.failed > 0 ? [{ value: "failed", label: <Counted label="Failed" count={formatCount(run.failed)} /> }] : []),
  ];
  const facts = [
    run.written.length > 0 && `Wrote ${run.written.join(", ")}.`,
    run.reprocesses !== null && `Reprocesses the failures of run ${run.reprocesses}.`,
    run.guarantee,
  ]
    .filter(Boolean)
    .join(" ");
  return (
    <div className="pane" data-testid="run">
      <div className="pane-bar">
        <span className={`badge ${status.tone}`} role="status">
          {status.label}
        </span>
        {run.kind !== "real_time" && (run.status === "running" || run.can_continue) && (
          <ProgressBar label="Run" fraction={run.loading?.fraction ?? run.fraction} />
        )}
        {run.loading && <span className="muted truncate">{run.loading.what}</span>}
        <span className="muted truncate run-totals">{totalsOf(run)}</span>
        <span className="spacer" />
        <Actions run={run} />
      </div>
      <div className="pane-body">
        {view === "shapes" && <ShapeCounts run={run} title={title} />}
        {view === "output" && <RunOutput run={run} {...output} />}
        {view === "log" && <textarea className="run-log" aria-label="Log" readOnly value={run.log.join("\n")} />}
        {view === "chart" && trend && <Chart trend={trend} />}
        {view === "failed" && <RunFailures run={run} offset={offset} shapeTitle={title} />}
        {run.error && (
          <div className="pane-notice danger" role="alert">
            <Icon name="circle-x" size={14} />
            <p>{run.error}</p>
          </div>
        )}
      </div>
      <div className="pane-bar run-foot">
        <Segments label="Details shown" value={view} options={views} onChange={setView} />
        <p className="muted truncate spacer" title={facts}>
          {facts}
        </p>
        {view === "failed" && (
          <Pager
            offset={offset}
            shown={Math.min(PAGE_SIZE, run.failed - offset)}
            more={offset + PAGE_SIZE < run.failed}
            onChange={setOffset}
          />
        )}
      </div>
    </div>
  );
}
