import type { ReactNode } from "react";
import { TakeSamples } from "../forms/Samples";
import { addableKinds } from "../graph/adding";
import { EVENTS, FLOW, idsWhere, isAbstract, isSource, STRATEGY } from "../graph/graph";
import { readGraph } from "../graph/layout";
import { useRule } from "../store/document";
import { classOf, type Rule } from "../store/rules";
import { Button, showError } from "../ui";
import { add } from "./commands";
import { addFileSource } from "./sources";

function adviceFor(
  ruleId: string,
  rule: Rule | undefined,
): [title: string, text: string, action: ReactNode] | undefined {
  const graph = readGraph(rule);
  const sources = idsWhere(graph, isSource);
  if (graph.type === FLOW && classOf(rule) === "" && sources.every((id) => isAbstract(graph, id))) {
    return [
      "Start with your data.",
      "Drop a file here, or paste cells from a spreadsheet.",
      <Button key="file" variant="primary" icon="file-plus" onClick={() => addFileSource().catch(showError)}>
        Choose a file
      </Button>,
    ];
  }
  if (graph.type === EVENTS && classOf(rule) === "" && graph.shapes.size <= 2) {
    return [
      "Start with your events.",
      "A few real ones give the class and a test.",
      <TakeSamples key="take" ruleId={ruleId} />,
    ];
  }
  const offers = addableKinds(graph).find(({ kind }) => kind === "propositions");
  if (graph.type !== STRATEGY || sources.length > 0 || !offers) return undefined;
  return [
    "Start with what you can offer.",
    "Then filter and prioritize it.",
    <Button key="offers" variant="primary" icon={offers.icon} onClick={() => add(offers)}>
      Add {offers.label}
    </Button>,
  ];
}

/** Shown until a new graph has something to work on. */
export function FirstStep({ ruleId }: { ruleId: string }): ReactNode {
  const [title, text, action] = adviceFor(ruleId, useRule(ruleId)) ?? [];
  if (title === undefined) return null;
  return (
    <div className="first-step">
      <span>
        <strong>{title}</strong> {text}
      </span>
      {action}
    </div>
  );
}
