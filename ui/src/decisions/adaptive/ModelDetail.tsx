import { type ReactNode, useState } from "react";
import type { ModelReport, PredictorReport } from "../../api/generated";
import { formatCount, plural } from "../../grid/columns";
import { dayText } from "../../ui/time";
import { plainName } from "../expressionColumn";
import { Bar, LineChart, percent } from "./charts";

const COIN_TOSS = 0.5;

export const evidenceOf = ({ positives, negatives }: { positives: number; negatives: number }): number =>
  positives + negatives;
export const rateOf = (counts: { positives: number; negatives: number }): number =>
  counts.positives / (evidenceOf(counts) || 1);

function Figures({ report }: { report: ModelReport }): ReactNode {
  const others = Object.entries(report.other_outcomes);
  const judged = report.positives > 0 && report.negatives > 0;
  const figures = [
    ["Responses learned", formatCount(evidenceOf(report)), `${formatCount(report.positives)} of them a success`],
    ["Success rate", evidenceOf(report) > 0 ? percent(rateOf(report)) : "–", "of the responses learned"],
    ["Performance (AUC)", judged ? report.performance.toFixed(3) : "–", "0.5 is chance, 1 is perfect"],
    [
      "Other outcomes",
      formatCount(others.reduce((sum, [, count]) => sum + count, 0)),
      others.map(([outcome, count]) => `${outcome} ${formatCount(count)}`).join(", ") || "these teach nothing",
    ],
  ];
  return (
    <dl className="report-figures">
      {figures.map(([name, value, note]) => (
        <div key={name}>
          <dt className="help">{name}</dt>
          <dd className="figure">{value}</dd>
          <dd className="help">{note}</dd>
        </div>
      ))}
    </dl>
  );
}

function AucChart({ report: { auc_over_time: points } }: { report: ModelReport }): ReactNode {
  const last = points.at(-1);
  if (!last) return null;
  const lowest = Math.min(COIN_TOSS, ...points.flatMap(({ auc, overall }) => [auc, overall]));
  const overall = points.map(({ evidence, overall, time }) => ({
    x: evidence,
    y: overall,
    note: `${overall.toFixed(3)} after ${plural(evidence, "response")}, on ${dayText(time / 1000)}`,
  }));
  return (
    <LineChart
      title="AUC over time"
      summary={`AUC over time: ${overall[0]?.note}, and ${overall.at(-1)?.note}`}
      across={{ title: "Responses learned", domain: [0, last.evidence], spell: formatCount }}
      up={{ domain: [Math.floor(lowest * 10) / 10, 1], spell: (auc) => auc.toFixed(1) }}
      series={[
        { name: "Recent", look: "faint", points: points.map(({ evidence, auc }) => ({ x: evidence, y: auc })) },
        { name: "Overall", look: "main", points: overall },
      ]}
    />
  );
}

function CalibrationChart({ report: { calibration } }: { report: ModelReport }): ReactNode {
  if (calibration.length === 0) return null;
  const most = Math.min(1, 1.1 * Math.max(...calibration.flatMap(({ predicted, observed }) => [predicted, observed])));
  const axis = { domain: [0, most] as [number, number], spell: (share: number) => percent(share, most < 0.05 ? 1 : 0) };
  const points = calibration.map(({ predicted, observed, responses }) => ({
    x: predicted,
    y: observed,
    note: `${percent(predicted)} predicted and ${percent(observed)} observed in ${plural(responses, "response")}`,
  }));
  return (
    <LineChart
      title="Calibration"
      summary={`Calibration: ${points.map(({ note }) => note).join("; ")}`}
      across={{ ...axis, title: "Predicted propensity" }}
      up={axis}
      series={[
        { name: "Ideal", look: "guide", points: [0, most].map((share) => ({ x: share, y: share })) },
        { name: "Observed", look: "main", points },
      ]}
    />
  );
}

function Bins({ predictor, addsUp }: { predictor: PredictorReport; addsUp: boolean }): ReactNode {
  const most = Math.max(...predictor.bins.map(rateOf));
  const title = `Bins of ${plainName(predictor.name)}`;
  return (
    <section className="report-card">
      <header>
        <strong className="truncate">{title}</strong>
        <span className="help">AUC alone {predictor.auc.toFixed(3)}</span>
      </header>
      <table className="report-table" aria-label={title}>
        <thead>
          <tr>
            <th>Values</th>
            <th>Responses</th>
            <th colSpan={2}>Success rate</th>
            {addsUp && <th>Log odds</th>}
          </tr>
        </thead>
        <tbody>
          {predictor.bins.map((bin) => (
            <tr key={bin.label}>
              <th>{bin.label}</th>
              <td>{formatCount(evidenceOf(bin))}</td>
              <td>
                <Bar value={rateOf(bin)} most={most} />
              </td>
              <td>{percent(rateOf(bin))}</td>
              {addsUp && <td>{bin.contribution.toFixed(2)}</td>}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export function ModelDetail({ report }: { report: ModelReport }): ReactNode {
  const [wanted, setWanted] = useState<string>();
  const { predictors } = report;
  const chosen = predictors.find(({ name }) => name === wanted) ?? predictors[0];
  return (
    <>
      <Figures report={report} />
      <div className="report-cards">
        <AucChart report={report} />
        <CalibrationChart report={report} />
        {chosen && report.fitted_evidence > 0 && (
          <>
            <section className="report-card" aria-label="Predictor importance">
              <header>
                <strong>Predictor importance</strong>
                <span className="help">after {plural(report.fitted_evidence, "response")}</span>
              </header>
              <div className="report-list">
                {predictors.map(({ name, active, importance }) => (
                  <button
                    key={name}
                    type="button"
                    className="importance"
                    aria-pressed={name === chosen.name}
                    onClick={() => setWanted(name)}
                  >
                    <span className="truncate">{plainName(name)}</span>
                    <Bar value={importance} most={predictors[0]?.importance ?? 0} />
                    <span className={active ? undefined : "muted"}>{active ? percent(importance, 0) : "unused"}</span>
                  </button>
                ))}
              </div>
            </section>
            <Bins predictor={chosen} addsUp={report.method === "bayes"} />
          </>
        )}
      </div>
      {report.fitted_evidence === 0 && (
        <p className="help">Predictors show here once there are enough responses to fit on.</p>
      )}
    </>
  );
}
