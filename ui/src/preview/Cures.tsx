/** The ways to keep late events from failing. */

import { type ReactNode, useState } from "react";
import type { FailureView } from "../api/generated";
import { textOf } from "../api/json";
import { addableKinds, addShape } from "../graph/adding";
import { change, reroute } from "../graph/edits";
import { EVENTS, isMain, linksOf, referenceTo } from "../graph/graph";
import { readGraph, withGraph } from "../graph/layout";
import { strategyOf } from "../graph/staticData";
import { edit, editSettings, useDocument } from "../store/document";
import { type Rule, shapeOf, shapesOf, titleOf, typeOf } from "../store/rules";
import { useAnalysis } from "../store/session";
import { Button, Icon, toast } from "../ui";
import { durationOf, durationText, lateBy } from "./lateness";

/** Whether sorting by the property sorts by time. A text such as 31/01/2026 does not. */
const sortsByTime = (format: string): boolean => /^$|^epoch_|^%F|^%Y\W?%m\W?%d/.test(format);

function sortBefore(flowId: string, flow: Rule, shape: string, time: string): void {
  const graph = readGraph(flow);
  const kind = addableKinds(graph).find((other) => other.kind === "sort");
  const [link, ...others] = linksOf(graph).filter((one) => one.to.shape === shape && isMain(one));
  if (!kind || !link) return;
  const sort = addShape(graph, kind, { link });
  for (const other of others) reroute(graph, other, []);
  const from = [link, ...others].map((one) => referenceTo(one.from));
  change(graph, sort, { by: [{ value: time }], ...(others.length > 0 && { from }) });
  edit("Sort by time", (rules) => Object.assign(rules, { [flowId]: withGraph(flow, graph) }));
}

export function Cures({ ruleId, failures }: { ruleId: string; failures: Omit<FailureView, "record">[] }): ReactNode {
  const rules = useDocument((state) => state.rules);
  const isBatch = useAnalysis(ruleId)?.run_kind !== "real_time";
  const rule = rules[ruleId];
  const late = failures.filter(({ message }) => lateBy(message) !== undefined);
  const shape = shapeOf(rule, late[0]?.shape);
  const strategyId = typeOf(rule) === EVENTS ? ruleId : strategyOf(rules, ruleId, shape?.id);
  const events = shapesOf(rules[strategyId ?? ""]).find(({ kind }) => kind === "events");
  // A run's failures stay as they are, and say nothing of the settings that came after them.
  const [first] = late;
  const [failedWith, setFailedWith] = useState({ first, lateness: events?.lateness });
  if (failedWith.first !== first) setFailedWith({ first, lateness: events?.lateness });
  if (failedWith.lateness !== events?.lateness) return null;
  if (!rule || !shape || strategyId === undefined || !events) return null;

  const behind = Math.max(...late.filter((one) => one.shape === shape.id).map(({ message }) => lateBy(message) ?? 0));
  const lateness = durationText(durationOf(textOf(events.lateness)) + behind);
  const time = textOf(events.time);
  const isSorted = shapeOf(rule, textOf(shape.from))?.kind === "sort";
  const canSort =
    strategyId !== ruleId && isBatch && time !== "" && !isSorted && sortsByTime(textOf(events.time_format));
  const allow = (): void => {
    const done = editSettings(strategyId, events.id, "Allow lateness", (settings) =>
      Object.assign(settings, { lateness }),
    );
    if (done && strategyId !== ruleId) toast(`${titleOf(rules[strategyId])} now waits ${lateness} for late events.`);
  };
  return (
    <div className="pane-notice">
      <Icon name="clock" size={14} />
      <p className="truncate">Some events came after later ones of their key.</p>
      <Button small icon="wand-sparkles" onClick={allow}>
        Allow {lateness} of lateness
      </Button>
      {canSort && (
        <Button small icon="arrow-down-wide-narrow" onClick={() => sortBefore(ruleId, rule, shape.id, time)}>
          Sort by time first
        </Button>
      )}
    </div>
  );
}
