/** Keeps each flow's Static Data shapes in step with the Lookups of the event strategies that it uses. */

import { entries, fromEntries, getKey, sameJson, textOf } from "../api/json";
import { pointer } from "../api/pointer";
import { classOf, nameOf, type Rule, type Rules, type Shape, shapeOf, shapesOf, typeOf } from "../store/rules";
import { useSession } from "../store/session";
import { change, connect, putShape, removeShapes } from "./edits";
import { EVENTS, FLOW, type Graph, linksOf, mainPort, sideLines, upstream } from "./graph";
import { COLUMN, freeOffset, plus, positionOf, readGraph, SECONDARY_OFFSET, withGraph } from "./layout";

/** The id of the event strategy that a flow's shape runs. An edit can't wait for a check, so the last one is only a hint. */
export function strategyOf(rules: Rules, flowId: string, shapeId: string | null | undefined): string | undefined {
  const shape = shapeOf(rules[flowId], shapeId);
  const { overview, analyses } = useSession.getState();
  const named = Object.keys(shape?.kind === EVENTS ? rules : {}).filter(
    (id) => typeOf(rules[id]) === EVENTS && nameOf(rules[id]) === shape?.rule && !overview[id]?.overridden_by,
  );
  const resolved = analyses[flowId]?.shapes.find((view) => view.id === shapeId)?.opens;
  const sameClass = named.find((id) => classOf(rules[id]) === classOf(rules[flowId]));
  return named.find((id) => id === resolved) ?? sameClass ?? named[0];
}

export const lookupsOf = (strategy: Rule | undefined): Shape[] =>
  shapesOf(strategy).filter((shape) => shape.kind === "lookup");

/** Adds a source, and a convert to the lookup's class, below the shape. */
export function bindLookup(graph: Graph, id: string, lookup: Shape): string {
  const end = plus(positionOf(graph, id), SECONDARY_OFFSET);
  const before = { x: -COLUMN, y: 0 };
  const at = freeOffset(graph.positions, [before, { x: 0, y: 0 }], end);
  const source = putShape(graph, { kind: "source", label: "Static Data" }, plus(at, before), "static");
  const convert = putShape(graph, { kind: "convert", from: source, to: textOf(lookup.class) }, at);
  change(graph, id, { static_data: fromEntries([...entries(graph.shapes.get(id)?.static_data), [lookup.id, ""]]) });
  connect(graph, { from: mainPort(convert), to: { shape: id, name: pointer("static_data", lookup.id) } });
  return source;
}

/** Takes the binding away, and those of its shapes that feed nothing else. */
function unbind(graph: Graph, id: string, lookup: string): void {
  const bindings = entries(graph.shapes.get(id)?.static_data);
  const feeder = textOf(getKey(graph.shapes.get(id)?.static_data, lookup));
  const line = [...upstream(linksOf(graph), [feeder])].filter((shape) => sideLines(graph).has(shape));
  const rest = bindings.filter(([key]) => key !== lookup);
  change(graph, id, { static_data: rest.length > 0 ? fromEntries(rest) : undefined });
  for (const shape of line) if (!linksOf(graph).some(({ from }) => from.shape === shape)) removeShapes(graph, [shape]);
}

function follow(graph: Graph, shape: Shape, was: Shape[], lookups: Shape[]): void {
  for (const [key] of entries(shape.static_data))
    if (!lookups.some(({ id }) => id === key)) unbind(graph, shape.id, key);
  for (const lookup of lookups) {
    const bound = graph.shapes.get(textOf(getKey(shape.static_data, lookup.id)));
    const oldClass = textOf(was.find(({ id }) => id === lookup.id)?.class);
    if (!bound) bindLookup(graph, shape.id, lookup);
    else if (bound.kind === "convert" && textOf(bound.to) === oldClass)
      change(graph, bound.id, { to: textOf(lookup.class) });
  }
}

/** `after`, with the flows changed whose strategies have other Lookups than they had `before`. */
export function withStaticData(before: Rules, after: Rules): Rules {
  const { overview } = useSession.getState();
  const outline = (lookups: Shape[]): string[][] => lookups.map((lookup) => [lookup.id, textOf(lookup.class)]);
  let rules = after;
  for (const [id, flow] of Object.entries(after)) {
    if (typeOf(flow) !== FLOW || overview[id]?.locked) continue;
    let graph: Graph | undefined;
    for (const shape of shapesOf(flow)) {
      const strategy = shape.kind === EVENTS ? strategyOf(after, id, shape.id) : undefined;
      if (strategy === undefined) continue;
      const was = lookupsOf(before[strategyOf(before, id, shape.id) ?? ""]);
      const lookups = lookupsOf(after[strategy]);
      if (sameJson(outline(was), outline(lookups))) continue;
      graph ??= readGraph(flow);
      follow(graph, shape, was, lookups);
    }
    if (graph) rules = { ...rules, [id]: withGraph(flow, graph) };
  }
  return rules;
}
