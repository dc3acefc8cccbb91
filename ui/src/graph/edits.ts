/** Changes to a graph's structure. Each keeps the lines whole and makes room for what it adds. */

import type { ShapeKindView } from "../api/generated";
import type { JsonObject } from "../api/json";
import { shapeKindsOf, starterOf } from "../store/kinds";
import { type Shape, unusedName } from "../store/rules";
import {
  downstream,
  type Graph,
  idsWhere,
  inputNames,
  isEnd,
  isMain,
  isSource,
  type Link,
  linksOf,
  MAIN,
  mainPort,
  type Point,
  type Port,
  portNamed,
  referencesOf,
  referenceTo,
  samePort,
  sideFeeders,
  upstream,
} from "./graph";
import { COLUMN, freeOffset, freeSpot, minus, plus, positionOf, ROW, SECONDARY_OFFSET } from "./layout";

/** Loose at a point, after an output (before all that read it, or on a line of its own at a point), or in a link. */
export type Place = { at: Point } | { after: Port; at?: Point } | { link: Link };

export function change(graph: Graph, id: string, settings: JsonObject): void {
  const shape = graph.shapes.get(id);
  if (shape) graph.shapes.set(id, { ...shape, ...settings, id });
}

function setInput(graph: Graph, { shape, name }: Port, references: string[]): void {
  const unique = [...new Set(references)];
  change(graph, shape, { [name]: name === MAIN && unique.length > 1 ? unique : unique.at(-1) });
}

/** Makes the link's target read these in place of the link's source. */
function reroute(graph: Graph, { from, to }: Link, references: string[]): void {
  const before = referencesOf(graph.shapes.get(to.shape), to.name);
  setInput(
    graph,
    to,
    before.flatMap((reference) => (reference === referenceTo(from) ? references : [reference])),
  );
}

export function connect(graph: Graph, { from, to }: Link): void {
  setInput(graph, to, [...referencesOf(graph.shapes.get(to.shape), to.name), referenceTo(from)]);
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
function withFeeders(links: Link[], ids: Set<string>): Set<string> {
  const starts = links.filter((link) => !isMain(link) && ids.has(link.to.shape)).map((link) => link.from.shape);
  const feeders = upstream(links, starts);
  const shared = links.filter(
    ({ from, to }) => feeders.has(from.shape) && !feeders.has(to.shape) && !ids.has(to.shape),
  );
  for (const id of upstream(
    links,
    shared.map((link) => link.from.shape),
  ))
    feeders.delete(id);
  return new Set([...ids, ...feeders]);
}

/** Frees the column after `source` for a shape that goes into these links, and gives its place. */
function makeRoom(graph: Graph, source: Port, cut: Link[]): Point {
  const links = linksOf(graph);
  const start = positionOf(graph, source.shape);
  const first = cut[0];
  if (!first) return freeSpot(graph.positions, plus(start, { x: COLUMN, y: source.name === MAIN ? 0 : ROW }));
  if (sideFeeders(links).has(source.shape)) {
    // A secondary line grows to the left, so that its end stays below the shape that it feeds.
    moveShapes(graph, upstream(links, [source.shape]), { x: -COLUMN, y: 0 });
    return start;
  }
  const readers = cut.map((link) => link.to.shape);
  const short = start.x + 2 * COLUMN - Math.min(...readers.map((id) => positionOf(graph, id).x));
  const after = downstream(links, readers);
  const y = cut.length === 1 ? positionOf(graph, first.to.shape).y : start.y;
  if (short > 0) moveShapes(graph, withFeeders(links, after), { x: short, y: 0 });
  return freeSpot(graph.positions, { x: start.x + COLUMN, y });
}

/** Gives each side input a source: one that the user left unconnected, or else a new one. */
function bringSecondaries(graph: Graph, id: string, kind: ShapeKindView): void {
  const sourceKind = shapeKindsOf({ type: graph.type }).find(isSource);
  for (const name of sourceKind ? kind.side_inputs : []) {
    const read = new Set(linksOf(graph).map((link) => link.from.shape));
    const sources = idsWhere(graph, isSource);
    const loose = sources.some((source) => read.has(source)) ? sources.find((source) => !read.has(source)) : undefined;
    if (loose) graph.positions.delete(loose);
    const at = freeSpot(graph.positions, plus(positionOf(graph, id), SECONDARY_OFFSET));
    const source = loose ?? putShape(graph, { kind: sourceKind?.kind, ...starterOf(sourceKind) }, at);
    graph.positions.set(source, at);
    connect(graph, { from: mainPort(source), to: { shape: id, name } });
  }
}

export function addShape(graph: Graph, kind: ShapeKindView, place: Place): string {
  const source = "link" in place ? place.link.from : "after" in place ? place.after : undefined;
  const point = "at" in place ? place.at : undefined;
  const readers =
    "link" in place ? [place.link] : linksOf(graph).filter((link) => source && samePort(link.from, source));
  const cut = point || !kind.gives_output || !kind.takes_input ? [] : readers;
  const at = point || !source ? freeSpot(graph.positions, point ?? { x: 0, y: 0 }) : makeRoom(graph, source, cut);
  const from = source && kind.takes_input ? { from: referenceTo(source) } : {};
  const id = putShape(graph, { kind: kind.kind, ...from, ...starterOf(kind) }, at);
  for (const link of cut) reroute(graph, link, [id]);
  bringSecondaries(graph, id, kind);
  return id;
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
  if (gap.x !== -COLUMN || gap.y !== 0 || sideFeeders(links).has(id)) return;
  const moved = withFeeders(links, downstream(links, [reader.to.shape]));
  const joined = links.some(
    (link) => link !== reader && isMain(link) && moved.has(link.to.shape) && !moved.has(link.from.shape),
  );
  const staying = new Map([...graph.positions].filter(([other]) => other !== id && !moved.has(other)));
  const points = [...moved].map((other) => positionOf(graph, other));
  if (!joined && freeOffset(staying, points, gap) === gap) moveShapes(graph, moved, gap);
}

/** What read a removed shape's main output reads its input instead. A secondary source that is left unread goes too. */
export function removeShapes(graph: Graph, ids: string[]): void {
  for (const id of [...withFeeders(linksOf(graph), new Set(ids))].reverse()) {
    const links = linksOf(graph);
    if (ids.length === 1) closeGap(graph, id, links);
    const inputs = referencesOf(graph.shapes.get(id), MAIN).filter(
      (input) => portNamed(graph.shapes, input)?.shape !== id,
    );
    for (const link of links.filter(({ from }) => from.shape === id)) {
      reroute(graph, link, link.from.name === MAIN ? inputs : []);
    }
    graph.shapes.delete(id);
    graph.positions.delete(id);
  }
}

/** These shapes with their own secondary sources, as a graph apart. */
export function fragmentOf(graph: Graph, ids: string[]): Graph {
  const taken = withFeeders(linksOf(graph), new Set(ids));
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
  const renamed = (port: Port): Port => ({ ...port, shape: ids.get(port.shape) ?? port.shape });
  for (const shape of shapes) {
    for (const name of inputNames(shape)) setInput(graph, renamed({ shape: shape.id, name }), []);
  }
  for (const { from, to } of linksOf(fragment)) connect(graph, { from: renamed(from), to: renamed(to) });
  return [...ids.values()];
}
