/** A small palette for the tests of graphs. */

import type { ShapeKindView } from "../api/generated";
import { useSession } from "../store/session";
import { type Graph, linksOf, referenceTo } from "./graph";

const LOOKS = { description: "", icon: "", family: "data" as const, schema: {}, starter: {} };
const STEP = { takes_input: true, gives_output: true, other_outputs: [], side_inputs: [] };
const SOURCE = { takes_input: false };
const END = { gives_output: false };
const JOINS = { side_inputs: ["secondary"] };

const GRAPHS: Record<string, Record<string, Partial<ShapeKindView>>> = {
  data_flow: {
    source: SOURCE,
    filter: { other_outputs: ["otherwise"] },
    merge: JOINS,
    destination: END,
    convert: {},
    event_strategy: { side_inputs: ["static_data/*"] },
  },
  event_strategy: { events: SOURCE, filter: {}, split: {}, join: JOINS, lookup: {}, emit: END },
  strategy: {
    propositions: SOURCE,
    filter: {},
    join: JOINS,
    switch: { ...SOURCE, side_inputs: ["cases/*/from", "otherwise"] },
    champion_challenger: { ...SOURCE, side_inputs: ["shares/#"] },
    results: END,
  },
};

export function kindsOf(graph: string): ShapeKindView[] {
  const view = ([kind, traits]: [string, Partial<ShapeKindView>]) => ({
    kind,
    label: kind,
    graphs: [graph],
    ...LOOKS,
    ...STEP,
    ...traits,
  });
  return Object.entries(GRAPHS[graph] ?? {}).map(view);
}

export const kindIn = (graph: string, name: string): ShapeKindView =>
  kindsOf(graph).find(({ kind }) => kind === name) as ShapeKindView;

export const drawn = (graph: Graph): string[] =>
  linksOf(graph)
    .map(({ from, to }) => `${referenceTo(from)}>${referenceTo(to)}`)
    .sort();

useSession.setState(({ palette }) => ({ palette: { ...palette, shapes: Object.keys(GRAPHS).flatMap(kindsOf) } }));
