/** A strategy over a whole audience: what passes each shape, what wins, and who is left with nothing. */

import { type ReactNode, useMemo } from "react";
import type { Audience, Funnel } from "../api/generated";
import { type ShapeMark, useOverlay } from "../canvas/overlay";
import { formatCount, plural } from "../grid/columns";
import { useParameterValues } from "../preview/ParameterValues";
import { Reading } from "../preview/Reading";
import { Refusal } from "../preview/Refusal";
import { usePreview } from "../preview/usePreview";
import { useDocument } from "../store/document";
import { classOf, nameOf, type Rule, type Rules, shapesOf, titleOf, typeOf } from "../store/rules";
import { EmptyState, IconButton, Select } from "../ui";
import { goToShape } from "./goToShape";
import { askWhy, chooseAudience, useWhy } from "./store";
import { glimpseOf, offerName, titleAt } from "./words";
import "./why.css";

const MOST_LISTED = 200;

/** Each value is an audience as JSON. The likeliest comes first. */
function audiencesOf(rules: Rules, strategy: Rule | undefined): { value: string; label: string }[] {
  const option = (audience: Audience, label: string) => ({ value: JSON.stringify(audience), label });
  const all = Object.values(rules);
  const runsIt = (rule: Rule): boolean =>
    shapesOf(rule).some((shape) => shape.kind === "strategy" && shape.rule === nameOf(strategy));
  const fits = (rule: Rule): number => Number(classOf(rule) === classOf(strategy));
  const sets = all.filter((rule) => ["data_set", "report"].includes(typeOf(rule))).sort((a, b) => fits(b) - fits(a));
  const setOption = (rule: Rule) => option({ data_set: nameOf(rule) }, `All of ${titleOf(rule)}`);
  return [
    ...all.filter(runsIt).map((flow) => option({ flow: nameOf(flow) }, `Those that reach it in ${titleOf(flow)}`)),
    ...sets.filter(fits).map(setOption),
    option({}, "The customers of its preview"),
    ...sets.filter((rule) => !fits(rule)).map(setOption),
  ];
}

const percent = (part: number, whole: number): string =>
  (whole === 0 ? 0 : part / whole).toLocaleString("en", { style: "percent", maximumFractionDigits: 1 });

function Bar({ part, whole }: { part: number; whole: number }): ReactNode {
  return (
    <span className="why-bar">
      <span style={{ width: `${(100 * part) / Math.max(whole, 1)}%` }} />
    </span>
  );
}

function Shapes({ ruleId, funnel: { shapes } }: { ruleId: string; funnel: Funnel }): ReactNode {
  const most = shapes.reduce((most, { output }) => Math.max(most, output), 0);
  return (
    <section className="why-column" aria-label="Offers that pass each shape">
      <h3 className="why-title">Offers that pass</h3>
      {shapes.map(({ shape, input, output, customers }) => (
        <button
          key={shape}
          type="button"
          className="why-row funnel-row"
          data-lit="accent"
          onClick={() => goToShape(ruleId, shape)}
        >
          <strong className="truncate">{titleAt({ rule_id: ruleId, rule: "", shape })}</strong>
          <span>{formatCount(output)}</span>
          <Bar part={output} whole={most} />
          <span className="muted truncate">for {plural(customers, "customer")}</span>
          <span className="muted">{input > output && `−${formatCount(input - output)}`}</span>
        </button>
      ))}
    </section>
  );
}

function Winners({ funnel: { offers, customers } }: { funnel: Funnel }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section className="why-column" aria-label="Winning offers" tabIndex={0}>
      <h3 className="why-title">Winning offers</h3>
      <ul>
        {offers.slice(0, MOST_LISTED).map((offer) => (
          <li key={JSON.stringify([offer.group, offer.name])} className="funnel-row" data-lit="success">
            <strong className="truncate" title={offer.group ?? undefined}>
              {offerName(offer)}
            </strong>
            <span>{formatCount(offer.first)}</span>
            <Bar part={offer.first} whole={customers} />
            <span className="muted truncate">
              {offer.made === 0 ? "never made" : `made ${plural(offer.made, "time")}`}
            </span>
            <span className="muted">{percent(offer.first, customers)}</span>
          </li>
        ))}
      </ul>
      {offers.length > MOST_LISTED && <p className="why-note">And {formatCount(offers.length - MOST_LISTED)} more.</p>}
    </section>
  );
}

function LeftOut({ ruleId, audience, funnel }: { ruleId: string; audience: Audience; funnel: Funnel }): ReactNode {
  const { left_out, without_offer, customers } = funnel;
  const listed = [...left_out.records.slice(0, MOST_LISTED).entries()];
  return (
    <section className="why-column" aria-label="Customers without an offer">
      <h3 className="why-title">
        No offer: {formatCount(without_offer)} <span className="muted">{percent(without_offer, customers)}</span>
      </h3>
      {listed.map(([index, record]) => (
        <button
          key={index}
          type="button"
          className="why-row funnel-customer"
          onClick={() => askWhy({ ruleId, question: { row: left_out.rows[index], audience } })}
        >
          <span className="truncate">{glimpseOf(record)}</span>
          <span className="badge accent">Why?</span>
        </button>
      ))}
      {without_offer > listed.length && (
        <p className="why-note">And {formatCount(without_offer - listed.length)} more.</p>
      )}
      {without_offer === 0 && <p className="why-note">Everybody gets an offer.</p>}
    </section>
  );
}

function marksOf({ shapes }: Funnel): Map<string, ShapeMark> {
  return new Map(
    shapes.map(({ shape, input, output, customers }): [string, ShapeMark] => {
      const text = input > output ? `${formatCount(input)} → ${formatCount(output)}` : formatCount(output);
      const title = `${plural(output, "offer")} for ${plural(customers, "customer")}`;
      return [shape, { badge: { text, title, tone: output === 0 ? "danger" : input > output ? "warning" : "accent" } }];
    }),
  );
}

export function FunnelPane({ ruleId }: { ruleId: string }): ReactNode {
  const rules = useDocument((state) => state.rules);
  const options = audiencesOf(rules, rules[ruleId]);
  const wanted = JSON.stringify(useWhy((state) => state.audiences[ruleId]));
  const chosen = (options.find(({ value }) => value === wanted) ?? options[0])?.value ?? "{}";
  const audience: Audience = JSON.parse(chosen);
  const parameters = useParameterValues(ruleId);
  const { preview, refusal, progress, cancel, reload } = usePreview("funnel", { id: ruleId, audience, parameters });
  const funnel = refusal || progress ? undefined : preview;
  useOverlay(useMemo(() => funnel && { ruleId, shapes: marksOf(funnel) }, [ruleId, funnel]));
  return (
    <div className="pane" data-testid="funnel">
      <div className="pane-bar">
        <Select
          aria-label="Audience"
          value={chosen}
          options={options}
          onChange={(next) => chooseAudience(ruleId, JSON.parse(next))}
        />
        {funnel && <strong className="pane-note preview-title">{plural(funnel.customers, "customer")}</strong>}
        {funnel && !funnel.complete && <span className="badge warning">Cancelled, so these are only the first</span>}
        {funnel && funnel.failed > 0 && (
          <span className="badge danger tallies" title={funnel.failures[0]?.message}>
            <span className="truncate">
              {formatCount(funnel.failed)} failed: {funnel.failures[0]?.message}
            </span>
          </span>
        )}
        <span className="spacer" />
        <Reading label="Funnel" progress={progress} cancel={cancel} />
        <IconButton small icon="refresh-cw" label="Count again" onClick={() => reload()} />
      </div>
      <div className="pane-body">
        {refusal && (
          <Refusal
            title="The strategy can't run for them"
            shapeId={null}
            brief={false}
            {...{ ruleId, refusal, reload }}
          />
        )}
        {!refusal && progress && <EmptyState title="Deciding for the whole audience">Nothing is written.</EmptyState>}
        {funnel?.customers === 0 && <EmptyState title="No customers">Choose an audience that has some.</EmptyState>}
        {funnel && funnel.customers > 0 && (
          <div className="why-columns">
            <Shapes ruleId={ruleId} funnel={funnel} />
            <Winners funnel={funnel} />
            <LeftOut ruleId={ruleId} audience={audience} funnel={funnel} />
          </div>
        )}
      </div>
    </div>
  );
}
