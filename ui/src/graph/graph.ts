/** A rule's shapes seen as a graph. What a kind of shape can do comes from the palette. */

import type { ShapeKindView } from "../api/generated";
import { entries, getKey, textOf } from "../api/json";
import { shapeKind } from "../store/kinds";
import type { Shape } from "../store/rules";
import { type Side, sidesOf } from "./sides";

export interface Point {
  x: number;
  y: number;
}

/** A working copy. Edits replace shapes in the map and never change one in place. */
export interface Graph {
  type: string;
  shapes: Map<string, Shape>;
  positions: Map<string, Point>;
}

export interface Port {
  shape: string;
  /** MAIN, the name of a second output, or the pointer of a side input's setting. */
  name: string;
}

export interface Link {
  from: Port;
  to: Port;
}

/** The main input is the setting `from`, and the main output goes by the same name. */
export const MAIN = "from";
export const NOTE = "note";

export const mainPort = (shape: string): Port => ({ shape, name: MAIN });
export const samePort = (a: Port, b: Port): boolean => a.shape === b.shape && a.name === b.name;
export const isMain = (link: Link): boolean => link.to.name === MAIN;
export const linkId = ({ from, to }: Link): string => JSON.stringify([from.shape, from.name, to.shape, to.name]);
export const referenceTo = ({ shape, name }: Port): string => (name === MAIN ? shape : `${shape}.${name}`);

export const RETRY = "retry";
export const FLOW = "data_flow";
export const EVENTS = "event_strategy";
export const STRATEGY = "strategy";

type Shapes = Pick<Graph, "type" | "shapes">;

export const kindOf = (graph: Shapes, id: string | undefined): ShapeKindView | undefined =>
  shapeKind(graph.shapes.get(id ?? ""), graph);

/** A shape such as Switch has side inputs only, and passes on the records of one of them. */
export const isChooser = (kind: ShapeKindView | undefined): boolean =>
  !!kind && !kind.takes_input && kind.side_inputs.length > 0;
export const isSource = (kind: ShapeKindView | undefined): boolean =>
  !!kind && !kind.takes_input && kind.gives_output && !isChooser(kind);
export const isEnd = (kind: ShapeKindView | undefined): boolean => !!kind && kind.takes_input && !kind.gives_output;
export const isNote = (shape: Shape | undefined): boolean => shape?.kind === NOTE;
export const takesInput = (graph: Shapes, id: string): boolean =>
  !isNote(graph.shapes.get(id)) && (kindOf(graph, id)?.takes_input ?? true);
export const givesOutput = (graph: Shapes, id: string): boolean =>
  !isNote(graph.shapes.get(id)) && (kindOf(graph, id)?.gives_output ?? true);

export function sideInputs(graph: Shapes, id: string): Side[] {
  const shape = graph.shapes.get(id);
  return shape ? sidesOf(shape, kindOf(graph, id)?.side_inputs ?? []) : [];
}

/** Where a connector goes that is let go on the shape, and not on one of its ports. */
export function usualInput(graph: Shapes, shape: string): Port {
  const free = isChooser(kindOf(graph, shape)) && sideInputs(graph, shape).find((side) => side.reference === "");
  return { shape, name: free ? free.name : MAIN };
}

/** The settings of which a source or destination has one at most. With none, it is abstract. */
export function alternatives(kind: ShapeKindView | undefined): string[] {
  const settings = entries(getKey(kind?.schema, "properties"));
  return settings.flatMap(([key, schema]) => (getKey(schema, "x-one-of") === undefined ? [] : [key]));
}

export const isAbstract = (graph: Shapes, id: string): boolean =>
  graph.type === FLOW && alternatives(kindOf(graph, id)).every((key) => !graph.shapes.get(id)?.[key]);

export function referencesOf(graph: Shapes, { shape, name }: Port): string[] {
  const value =
    name === MAIN
      ? graph.shapes.get(shape)?.from
      : sideInputs(graph, shape).find((side) => side.name === name)?.reference;
  return (Array.isArray(value) ? value : [value]).map(textOf).filter(Boolean);
}

export function portNamed(shapes: Graph["shapes"], reference: string): Port | undefined {
  if (shapes.has(reference)) return mainPort(reference);
  const dot = reference.lastIndexOf(".");
  const shape = reference.slice(0, dot);
  return dot > 0 && shapes.has(shape) ? { shape, name: reference.slice(dot + 1) } : undefined;
}

export function linksOf(graph: Shapes): Link[] {
  return [...graph.shapes.keys()].flatMap((shape) =>
    [
      ...[...new Set(referencesOf(graph, mainPort(shape)))].map((reference) => ({ name: MAIN, reference })),
      ...sideInputs(graph, shape),
    ].flatMap(({ name, reference }) => {
      const from = portNamed(graph.shapes, reference);
      return from ? [{ from, to: { shape, name } }] : [];
    }),
  );
}

/** Whether the link's records go on through its target, and are not only consulted there. */
export const carries = (graph: Shapes, link: Link): boolean => isMain(link) || isChooser(kindOf(graph, link.to.shape));

function reach(links: Link[], starts: Iterable<string>, near: keyof Link, far: keyof Link): Set<string> {
  const next = new Map<string, string[]>();
  for (const link of links) next.set(link[near].shape, [...(next.get(link[near].shape) ?? []), link[far].shape]);
  const found = new Set(starts);
  for (const id of found) for (const other of next.get(id) ?? []) found.add(other);
  return found;
}

/** These shapes and all that they feed. */
export const downstream = (links: Link[], ids: Iterable<string>): Set<string> => reach(links, ids, "from", "to");
/** These shapes and all that feed them. */
export const upstream = (links: Link[], ids: Iterable<string>): Set<string> => reach(links, ids, "to", "from");

export function idsWhere(graph: Shapes, test: (kind: ShapeKindView | undefined) => boolean): string[] {
  return [...graph.shapes.keys()].filter((id) => test(kindOf(graph, id)));
}

/** The shapes of lines that start at a source of their own and only feed side inputs. */
export function sideLines(graph: Shapes, links = linksOf(graph)): Set<string> {
  const consulted = links.filter((link) => !carries(graph, link));
  const feeders = upstream(
    links,
    consulted.map((link) => link.from.shape),
  );
  const leaving = links.filter((link) => carries(graph, link) && !feeders.has(link.to.shape));
  const mainLine = upstream(
    links.filter((link) => carries(graph, link)),
    leaving.map((link) => link.from.shape),
  );
  for (const id of downstream(links, mainLine)) feeders.delete(id);
  return feeders;
}

function primarySources(graph: Shapes, links: Link[]): number {
  const mainLine = upstream(links.filter(isMain), idsWhere(graph, isEnd));
  return idsWhere(graph, isSource).filter((id) => mainLine.has(id)).length;
}

/** Why this link would make the graph invalid, or undefined when it is fine. */
export function linkFault(graph: Graph, link: Link): string | undefined {
  const { from, to } = link;
  const links = linksOf(graph);
  if (!givesOutput(graph, from.shape) || (isMain(link) && !takesInput(graph, to.shape))) {
    return "Connect an output to an input.";
  }
  const isShare = kindOf(graph, to.shape)?.side_inputs.some((pattern) => pattern.endsWith("#"));
  const repeats = (other: Link): boolean =>
    samePort(other.from, from) && (isShare ? other.to.shape === to.shape : samePort(other.to, to));
  if (links.some(repeats)) return "These are already connected.";
  if (downstream(links, [to.shape]).has(from.shape)) return "That would send records round in a circle.";
  if (graph.type === FLOW && primarySources(graph, [...links, link]) > Math.max(primarySources(graph, links), 1)) {
    return "A flow has one primary source. Bring in a second one with Merge or Compose.";
  }
  return undefined;
}
