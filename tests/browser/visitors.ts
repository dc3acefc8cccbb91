/** A project that learns which of two cards a visitor clicks. */

import type { Designer, RuleJson, ShapeJson } from "./harness";

const chain = (...shapes: { kind: string; [setting: string]: unknown }[]): ShapeJson[] =>
  shapes.map((shape, index) => ({ ...shape, id: shape.kind, from: shapes[index - 1]?.kind }));

const OUTCOME = `if(Primary.Visits == 0, "Viewed",
  if(Primary.Luck < if(.Name == "Gold", Primary.Age - 15, 40 - Primary.Age), "Clicked", "Ignored"))`;
const VISITOR = { VisitorID: "text", Email: "text", Age: "integer", Country: "text", Visits: "integer" };

export const LEARNING: RuleJson[] = [
  { type: "class", name: "Visitor", properties: VISITOR },
  { type: "class", name: "Simulated", extends: "Visitor", properties: { Luck: "integer" } },
  {
    type: "propositions",
    name: "Cards",
    issue: "Sales",
    group: "Cards",
    items: [{ name: "Gold" }, { name: "<b>Student</b>" }],
  },
  {
    type: "adaptive_model",
    name: "Clicks",
    class: "Visitor",
    method: "bayes",
    predictors: [".Age", ".Country", ".Visits"],
    positive: ["Clicked"],
    negative: ["Ignored"],
  },
  {
    type: "strategy",
    name: "Offer",
    class: "Simulated",
    subject: ".VisitorID",
    shapes: chain(
      { kind: "propositions", rule: "Cards" },
      { kind: "adaptive_model", rule: "Clicks" },
      { kind: "set", set: { ".Outcome": OUTCOME } },
      { kind: "results" },
    ),
  },
  {
    type: "data_flow",
    name: "Teach",
    class: "Simulated",
    shapes: chain(
      { kind: "source" },
      { kind: "strategy", rule: "Offer", store_for: "1d" },
      { kind: "destination", data_set: "AdaptiveAnalytics" },
    ),
  },
];

/** Every tenth visitor only views the cards. */
export function teach(designer: Designer, count: number): void {
  const visitor = (index: number): string =>
    JSON.stringify({
      VisitorID: `v${index}`,
      Age: 18 + ((index * 7) % 61),
      Country: ["NL", "BE", "DE"][index % 3],
      Visits: index % 10,
      Luck: (index * 37) % 101,
    });
  const lines = Array.from({ length: count }, (_, index) => `${visitor(index)}\n`);
  designer.cli("run", "Teach", "--input", designer.write("visitors.jsonl", lines.join("")));
}
