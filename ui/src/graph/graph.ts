/** A rule's shapes seen as a graph. What a kind of shape can do comes from the palette. */

import type { ShapeKindView } from "../api/generated";
import { entries, getKey, textOf } from "../api/json";
import { shapeKind } from "../store/kinds";
import type { Shape } from "../store/rules";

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
  /** MAIN, or the name of a second output or of a side input's setting. */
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

export const isSource = (kind: ShapeKindView | undefined): boolean => !!kind && !kind.takes_input && kind.gives_output;
export const isEnd = (kind: ShapeKindView | undefined): boolean => !!kind && kind.takes_input && !kind.gives_output;
export const isNote = (shape: Shape | undefined): boolean => shape?.kind === NOTE;
export const takesInput = (shape: Shape | undefined): boolean =>
  !isNote(shape) && (shapeKind(shape)?.takes_input ?? true);
export const givesOutput = (shape: Shape | undefined): boolean =>
  !isNote(shape) && (shapeKind(shape)?.gives_output ?? true);
export const inputNames = (shape: Shape): string[] => [MAIN, ...(shapeKind(shape)?.side_inputs ?? [])];

/** The settings of which a source or destination has one at most. With none, it is abstract. */
export function alternatives(shape: Shape): string[] {
  const settings = entries(getKey(shapeKind(shape)?.schema, "properties"));
  return settings.flatMap(([key, schema]) => (getKey(schema, "x-one-of") === undefined ? [] : [key]));
}

export const isAbstract = (shape: Shape): boolean => alternatives(shape).every((key) => !shape[key]);

export function referencesOf(shape: Shape | undefined, input: string): string[] {
  const value = shape?.[input];
  return (Array.isArray(value) ? value : [value]).map(textOf).filter(Boolean);
}

export function portNamed(shapes: Graph["shapes"], reference: string): Port | undefined {
  if (shapes.has(reference)) return mainPort(reference);
  const dot = reference.lastIndexOf(".");
  const shape = reference.slice(0, dot);
  return dot > 0 && shapes.has(shape) ? { shape, name: reference.slice(dot + 1) } : undefined;
}

export function linksOf({ shapes }: Pick<Graph, "shapes">): Link[] {
  return [...shapes.values()].flatMap((shape) =>
    inputNames(shape).flatMap((name) =>
      [...new Set(referencesOf(shape, name))].flatMap((reference) => {
        const from = portNamed(shapes, reference);
        return from ? [{ from, to: { shape: shape.id, name } }] : [];
      }),
    ),
  );
}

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

export function idsWhere(graph: Graph, test: (kind: ShapeKindView | undefined) => boolean): string[] {
  return [...graph.shapes.values()].filter((shape) => test(shapeKind(shape))).map((shape) => shape.id);
}

/** The shapes whose records reach a side input. */
export function sideFeeders(links: Link[]): Set<string> {
  const ends = links.filter((link) => !isMain(link)).map((link) => link.from.shape);
  return upstream(links, ends);
}

/** How far the links are from one main line with its secondary sources apart from it. */
function tangles(graph: Graph, links: Link[]): number {
  const mainLine = upstream(links.filter(isMain), idsWhere(graph, isEnd));
  const primaries = idsWhere(graph, isSource).filter((id) => mainLine.has(id));
  const onBothSides = [...sideFeeders(links)].filter((id) => mainLine.has(id));
  return onBothSides.length + (graph.type === "data_flow" ? Math.max(primaries.length - 1, 0) : 0);
}

/** Why this link would make the graph invalid, or undefined when it is fine. */
export function linkFault(graph: Graph, link: Link): string | undefined {
  const { from, to } = link;
  const links = linksOf(graph);
  if (!givesOutput(graph.shapes.get(from.shape)) || !takesInput(graph.shapes.get(to.shape))) {
    return "Connect an output to an input.";
  }
  if (links.some((other) => linkId(other) === linkId(link))) return "These are already connected.";
  if (downstream(links, [to.shape]).has(from.shape)) return "That would send records round in a circle.";
  const kept = isMain(link) ? links : links.filter((other) => !samePort(other.to, to));
  if (tangles(graph, [...kept, link]) <= tangles(graph, links)) return undefined;
  return isMain(link)
    ? "A flow has one primary source. Bring in a second one with Merge or Compose."
    : "A secondary input needs a source of its own.";
}
