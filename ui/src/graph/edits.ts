/** Changes to a graph's structure. Each keeps the lines whole and makes room for what it adds. */

import type { JsonObject } from "../api/json";
import { shapeKindsOf, starterOf } from "../store/kinds";
import { type Shape, unusedName } from "../store/rules";
import {
  carries,
  downstream,
  type Graph,
  isAbstract,
  isEnd,
  isMain,
  isSource,
  kindOf,
  type Link,
  linksOf,
  MAIN,
  mainPort,
  type Point,
  type Port,
  portNamed,
  RETRY,
  referencesOf,
  referenceTo,
  sideLines,
  upstream,
} from "./graph";
import { COLUMN, freeOffset, freeSpot, minus, plus, positionOf, ROW } from "./layout";
import { rewired, type Side } from "./sides";

export function change(graph: Graph, id: string, settings: JsonObject): void {
  const shape = graph.shapes.get(id);
  if (shape) graph.shapes.set(id, { ...shape, ...settings, id });
}

function rewire(graph: Graph, id: string, next: (side: Side) => string): void {
  const shape = graph.shapes.get(id);
  if (shape) graph.shapes.set(id, rewired(shape, kindOf(graph, id)?.side_inputs ?? [], next));
}

/** A side input takes the last of them. */
function setInput(graph: Graph, { shape, name }: Port, references: string[]): void {
  const unique = [...new Set(references)];
  if (name === MAIN) change(graph, shape, { from: unique.length > 1 ? unique : unique[0] });
  else rewire(graph, shape, (side) => (side.name === name ? (references.at(-1) ?? "") : side.reference));
}

/** Makes the link's target read these in place of the link's source. */
export function reroute(graph: Graph, { from, to }: Link, references: string[]): void {
  setInput(
    graph,
    to,
    referencesOf(graph, to).flatMap((reference) => (reference === referenceTo(from) ? references : [reference])),
  );
}

export function connect(graph: Graph, { from, to }: Link): void {
  setInput(graph, to, [...referencesOf(graph, to), referenceTo(from)]);
}

/** The empty source that came with a side input goes when another shape takes its place. */
export function connectInstead(graph: Graph, link: Link): void {
  const [replaced = ""] = isMain(link) ? [] : referencesOf(graph, link.to);
  connect(graph, link);
  const isEmpty = isSource(kindOf(graph, replaced)) && isAbstract(graph, replaced);
  if (isEmpty && !linksOf(graph).some(({ from }) => from.shape === replaced)) removeShapes(graph, [replaced]);
}

export const disconnect = (graph: Graph, link: Link): void => reroute(graph, link, []);

export function putShape(graph: Graph, settings: JsonObject, at: Point, wantedId = String(settings.kind)): string {
  const id = unusedName(wantedId, graph.shapes.keys());
  graph.shapes.set(id, { id, ...settings } as Shape);
  graph.positions.set(id, at);
  return id;
}

export function moveShapes(graph: Graph, ids: Iterable<string>, by: Point): void {
  for (const id of ids) graph.positions.set(id, plus(positionOf(graph, id), by));
}

/** These shapes, and those that feed nothing but their side inputs. */
function withFeeders(graph: Graph, links: Link[], ids: Set<string>): Set<string> {
  const consults = (link: Link): boolean => !carries(graph, link) && ids.has(link.to.shape);
  const starts = (chosen: Link[]): string[] => chosen.map((link) => link.from.shape);
  const feeders = upstream(links, starts(links.filter(consults)));
  const shared = links.filter((link) => feeders.has(link.from.shape) && !feeders.has(link.to.shape) && !consults(link));
  for (const id of upstream(links, starts(shared))) feeders.delete(id);
  return new Set([...ids, ...feeders]);
}

/** Moves these shapes, and all that follows them, so that none is left of `x`. */
export function pushRight(graph: Graph, ids: string[], x: number): void {
  const links = linksOf(graph);
  const short = x - Math.min(...ids.map((id) => positionOf(graph, id).x));
  const after = downstream(links, ids);
  const apart = sideLines(graph, links);
  const moved = [...withFeeders(graph, links, after)].filter((id) => after.has(id) || apart.has(id));
  if (short > 0) moveShapes(graph, moved, { x: short, y: 0 });
}

/** Frees the column after `source` for a shape that goes into these links, and gives its place. */
export function makeRoom(graph: Graph, source: Port, cut: Link[]): Point {
  const links = linksOf(graph);
  const start = positionOf(graph, source.shape);
  const first = cut[0];
  if (!first) return freeSpot(graph.positions, plus(start, { x: COLUMN, y: source.name === MAIN ? 0 : ROW }));
  if (sideLines(graph, links).has(source.shape)) {
    // A secondary line grows to the left, so that its end stays below the shape that it feeds.
    moveShapes(graph, upstream(links, [source.shape]), { x: -COLUMN, y: 0 });
    return start;
  }
  const reader = positionOf(graph, first.to.shape);
  const joins = links.some(
    (link) =>
      link !== first && link.to.shape === first.to.shape && link.from.shape !== source.shape && carries(graph, link),
  );
  let y = cut.length === 1 && !joins ? reader.y : start.y;
  if (cut.length === 1 && !carries(graph, first)) y = Math.max(start.y, reader.y + ROW);
  pushRight(
    graph,
    cut.map((link) => link.to.shape),
    start.x + 2 * COLUMN,
  );
  return freeSpot(graph.positions, { x: start.x + COLUMN, y });
}

/** Another destination, below this one, that gets the same records. */
export function addBranch(graph: Graph, destination: string): string {
  const kind = shapeKindsOf({ type: graph.type }).find(isEnd);
  const settings = { kind: kind?.kind, from: graph.shapes.get(destination)?.from, ...starterOf(kind) };
  return putShape(graph, settings, freeSpot(graph.positions, positionOf(graph, destination)));
}

/** Moves what follows a shape into the column that it leaves, unless something else is in the way. */
function closeGap(graph: Graph, id: string, links: Link[]): void {
  const [reader, ...more] = links.filter((link) => link.from.shape === id);
  if (!reader || more.length > 0 || !isMain(reader) || !links.some((link) => link.to.shape === id)) return;
  const gap = minus(positionOf(graph, id), positionOf(graph, reader.to.shape));
  if (gap.x !== -COLUMN || gap.y !== 0 || sideLines(graph, links).has(id)) return;
  const moved = withFeeders(graph, links, downstream(links, [reader.to.shape]));
  const joined = links.some(
    (link) => link !== reader && isMain(link) && moved.has(link.to.shape) && !moved.has(link.from.shape),
  );
  const staying = new Map([...graph.positions].filter(([other]) => other !== id && !moved.has(other)));
  const points = [...moved].map((other) => positionOf(graph, other));
  if (!joined && freeOffset(staying, points, gap) === gap) moveShapes(graph, moved, gap);
}

/** What read a removed shape's main output reads its input instead. A secondary source that is left unread goes too. */
export function removeShapes(graph: Graph, ids: string[]): void {
  for (const id of [...withFeeders(graph, linksOf(graph), new Set(ids))].reverse()) {
    const links = linksOf(graph);
    if (ids.length === 1) closeGap(graph, id, links);
    const inputs = links
      .filter((link) => link.to.shape === id && link.from.shape !== id && carries(graph, link))
      .map((link) => referenceTo(link.from));
    for (const link of links.filter(({ from }) => from.shape === id)) {
      reroute(graph, link, link.from.name === MAIN ? inputs : []);
    }
    graph.shapes.delete(id);
    graph.positions.delete(id);
  }
}

/** These shapes with their own secondary sources, as a graph apart. */
export function fragmentOf(graph: Graph, ids: string[]): Graph {
  const taken = withFeeders(graph, linksOf(graph), new Set(ids));
  const fragment = { ...graph, shapes: new Map([...graph.shapes].filter(([id]) => taken.has(id))) };
  for (const link of linksOf(graph)) if (!taken.has(link.from.shape)) disconnect(fragment, link);
  return fragment;
}

/** Adds the fragment's shapes under free ids, linked as they were, and gives those ids. */
export function pasteShapes(graph: Graph, fragment: Graph, offset: Point): string[] {
  const shapes = [...fragment.shapes.values()];
  const free = freeOffset(
    graph.positions,
    shapes.map(({ id }) => positionOf(fragment, id)),
    offset,
  );
  const ids = new Map<string, string>();
  for (const { id, ...settings } of shapes) {
    const wanted = graph.shapes.has(id) ? id.replace(/(?<=\D)\d+$/, "") : id;
    ids.set(id, putShape(graph, settings, plus(positionOf(fragment, id), free), wanted));
  }
  const renamed = (reference: string): string => {
    const port = portNamed(fragment.shapes, reference);
    return port ? referenceTo({ ...port, shape: ids.get(port.shape) ?? port.shape }) : "";
  };
  for (const id of ids.values()) {
    setInput(graph, mainPort(id), referencesOf(graph, mainPort(id)).map(renamed).filter(Boolean));
    rewire(graph, id, (side) => renamed(side.reference));
    const shape = graph.shapes.get(id);
    if (shape?.kind === RETRY) change(graph, id, { target: ids.get(String(shape.target)) ?? shape.target });
  }
  return [...ids.values()];
}
