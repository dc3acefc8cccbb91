import { type ReactNode, useEffect, useState } from "react";
import { BackendError, messageOf } from "../../api";
import type { ContextReport } from "../../api/generated";
import { useForm } from "../../forms/context";
import { plural } from "../../grid/columns";
import { query } from "../../store/sync";
import { Button, EmptyState, Select } from "../../ui";
import { Bar, percent } from "./charts";
import { evidenceOf, ModelDetail, rateOf } from "./ModelDetail";
import "./report.css";

const REFRESH_MS = 3000;

interface Proposition {
  key: string;
  name: string;
  place: string;
  positives: number;
  negatives: number;
  /** One for each channel and direction. */
  models: ContextReport[];
}

/** Runs and calls go on teaching while the report is open. */
function useReports(id: string): { reports?: ContextReport[]; error?: string; review?: () => void } {
  const [answer, setAnswer] = useState<ReturnType<typeof useReports>>({});
  useEffect(() => {
    let [open, timer] = [true, 0];
    const load = async (ask = false): Promise<void> => {
      clearTimeout(timer);
      const next = await query("model_reports", { id }, { ask }).then(
        (reports) => ({ reports }),
        (error) =>
          error instanceof BackendError && error.untrusted
            ? { error: `Reading the shared models would use ${error.untrusted.join(", ")}.`, review: () => load(true) }
            : { error: messageOf(error) },
      );
      if (!open) return;
      setAnswer(next);
      clearTimeout(timer);
      timer = window.setTimeout(() => load(), REFRESH_MS);
    };
    void load();
    return () => {
      open = false;
      clearTimeout(timer);
    };
  }, [id]);
  return answer;
}

/** The most successful first. */
function propositionsOf(reports: ContextReport[]): Proposition[] {
  const found = new Map<string, Proposition>();
  for (const model of reports) {
    const { issue, group, name, report } = model;
    const key = JSON.stringify([issue, group, name]);
    const place = [issue, group].filter(Boolean).join(" › ");
    const own = found.get(key) ?? { key, name: name ?? "No name", place, positives: 0, negatives: 0, models: [] };
    own.positives += report.positives;
    own.negatives += report.negatives;
    own.models.push(model);
    found.set(key, own);
  }
  return [...found.values()].sort((a, b) => rateOf(b) - rateOf(a));
}

const channelOf = ({ channel, direction }: ContextReport): string =>
  [channel ?? "No channel", direction].filter(Boolean).join(", ");

export function Report(): ReactNode {
  const { reports, error, review } = useReports(useForm().ruleId);
  const [wanted, setWanted] = useState<{ key: string; channel?: string }>();
  const propositions = propositionsOf(reports ?? []);
  const chosen = propositions.find(({ key }) => key === wanted?.key) ?? propositions[0];
  // The order changes as responses arrive, and what is being read must stay.
  if (chosen && chosen.key !== wanted?.key) setWanted({ key: chosen.key });
  const model = chosen?.models.find((one) => channelOf(one) === wanted?.channel) ?? chosen?.models[0];
  if (review) {
    return (
      <EmptyState
        icon="shield-alert"
        title="This needs your permission"
        actions={
          <Button small onClick={review}>
            Review…
          </Button>
        }
      >
        {error}
      </EmptyState>
    );
  }
  if (error !== undefined) {
    return (
      <EmptyState icon="circle-alert" title="The report can't be read">
        {error}
      </EmptyState>
    );
  }
  if (!chosen || !model) {
    return (
      reports && (
        <EmptyState icon="chart-spline" title="Nothing has been learned yet">
          Use this model in a strategy that stores its decisions, and send the responses to AdaptiveAnalytics.
        </EmptyState>
      )
    );
  }
  return (
    <div className="report">
      <section className="report-card" aria-label="Success rate by proposition">
        <header>
          <strong>Success rate by proposition</strong>
        </header>
        <div className="report-list">
          {propositions.map((one) => (
            <button
              key={one.key}
              type="button"
              className="proposition-rate"
              aria-pressed={one === chosen}
              onClick={() => setWanted({ key: one.key })}
            >
              <span className="truncate">{one.name}</span>
              <strong>{evidenceOf(one) > 0 ? percent(rateOf(one)) : "–"}</strong>
              <Bar value={rateOf(one)} most={rateOf(propositions[0] ?? one)} />
              <span className="help truncate">{one.place}</span>
              <span className="help">{plural(evidenceOf(one), "response")}</span>
            </button>
          ))}
        </div>
      </section>
      <section className="report-detail" aria-label={`Model of ${chosen.name}`}>
        {chosen.models.length > 1 && (
          <Select
            aria-label="Channel"
            value={channelOf(model)}
            options={chosen.models.map(channelOf).map((value) => ({ value, label: value }))}
            onChange={(channel) => setWanted({ key: chosen.key, channel })}
          />
        )}
        <ModelDetail report={model.report} />
      </section>
    </div>
  );
}
