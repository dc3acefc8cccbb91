/** Adding a shape, with those that it can't do without. */

import type { ShapeKindView } from "../api/generated";
import { shapeKindsOf, starterOf } from "../store/kinds";
import { connect, makeRoom, pushRight, putShape, reroute } from "./edits";
import {
  EVENTS,
  FLOW,
  type Graph,
  idsWhere,
  isChooser,
  isEnd,
  isSource,
  kindOf,
  type Link,
  linksOf,
  mainPort,
  NOTE,
  type Point,
  type Port,
  referenceTo,
  STRATEGY,
  samePort,
  usualInput,
} from "./graph";
import { COLUMN, freeSpot, LABEL_ROOM, plus, positionOf, SECONDARY_OFFSET } from "./layout";

/** Loose at a point, after an output (before all that read it, or on a line of its own at a point), or in a link. */
export type Place = { at: Point } | { after: Port; at?: Point } | { link: Link };

export const SPLIT = "split";
const SECONDARY = "secondary";

export const canFollow = (kind: ShapeKindView): boolean => kind.takes_input || isChooser(kind);

/** Only a data flow can have several ends, and an event strategy has one source. */
export function addableKinds(graph: Graph): ShapeKindView[] {
  const taken = (test: typeof isEnd, kind: ShapeKindView): boolean => test(kind) && idsWhere(graph, test).length > 0;
  return shapeKindsOf({ type: graph.type }).filter(
    (kind) =>
      kind.kind !== NOTE &&
      !(graph.type !== FLOW && taken(isEnd, kind)) &&
      !(graph.type === EVENTS && taken(isSource, kind)),
  );
}

/** Gives a secondary input a source: one that the user left unconnected, or else in a data flow a new one. */
function bringSecondary(graph: Graph, id: string): void {
  const read = new Set(linksOf(graph).map((link) => link.from.shape));
  const sources = idsWhere(graph, isSource);
  const loose = sources.some((source) => read.has(source)) ? sources.find((source) => !read.has(source)) : undefined;
  const sourceKind = graph.type === FLOW ? addableKinds(graph).find(isSource) : undefined;
  if (loose === undefined && !sourceKind) return;
  if (loose !== undefined) graph.positions.delete(loose);
  const at = freeSpot(graph.positions, plus(positionOf(graph, id), SECONDARY_OFFSET));
  const source = loose ?? putShape(graph, { kind: sourceKind?.kind, ...starterOf(sourceKind) }, at);
  graph.positions.set(source, at);
  connect(graph, { from: mainPort(source), to: { shape: id, name: SECONDARY } });
}

function insert(graph: Graph, kind: ShapeKindView, place: Place): string {
  const source = "link" in place ? place.link.from : "after" in place ? place.after : undefined;
  const point = "at" in place ? place.at : undefined;
  const readers =
    "link" in place ? [place.link] : linksOf(graph).filter((link) => source && samePort(link.from, source));
  const cut = point || !kind.gives_output || !canFollow(kind) ? [] : readers;
  const at = point || !source ? freeSpot(graph.positions, point ?? { x: 0, y: 0 }) : makeRoom(graph, source, cut);
  const from = source && kind.takes_input ? { from: referenceTo(source) } : {};
  const id = putShape(graph, { kind: kind.kind, ...from, ...starterOf(kind) }, at);
  for (const link of cut) reroute(graph, link, [id]);
  if (source && isChooser(kind)) {
    connect(graph, { from: source, to: usualInput(graph, id) });
    pushRight(graph, [id], positionOf(graph, source.shape).x + COLUMN + LABEL_ROOM);
  }
  return id;
}

/** The first path of a Split that has no shape yet takes it. Otherwise it starts a new one, which ends at Emit. */
function addPath(graph: Graph, kind: ShapeKindView, split: Port, at?: Point): string {
  const isEmpty = ({ from, to }: Link): boolean => {
    const reader = kindOf(graph, to.shape);
    return samePort(from, split) && (isEnd(reader) || !!reader?.side_inputs.length);
  };
  const link = at ? undefined : linksOf(graph).find(isEmpty);
  if (link) return insert(graph, kind, { link });
  const id = insert(graph, kind, { after: split, at: at ?? makeRoom(graph, split, []) });
  const [end] = idsWhere(graph, isEnd);
  if (end !== undefined && kind.gives_output) {
    pushRight(graph, [end], positionOf(graph, id).x + COLUMN);
    connect(graph, { from: mainPort(id), to: mainPort(end) });
  }
  return id;
}

/** Both sides of a join come from the one stream of events, so it brings its Split, with room on the paths. */
function addWithSplit(graph: Graph, kind: ShapeKindView, split: ShapeKindView, place: Place): string {
  const from = mainPort(addShape(graph, split, place));
  const id = insert(graph, kind, { after: from });
  connect(graph, { from, to: { shape: id, name: SECONDARY } });
  pushRight(graph, [id], positionOf(graph, from.shape).x + 2 * COLUMN);
  return id;
}

/** The first source of a strategy starts the line that waits for one. */
function startLine(graph: Graph, kind: ShapeKindView): string | undefined {
  const fed = new Set(linksOf(graph).map((link) => link.to.shape));
  const head = idsWhere(graph, (other) => !!other?.takes_input).find((id) => !fed.has(id));
  if (head === undefined || idsWhere(graph, isSource).length > 0) return undefined;
  const id = insert(graph, kind, { at: plus(positionOf(graph, head), { x: -COLUMN, y: 0 }) });
  connect(graph, { from: mainPort(id), to: mainPort(head) });
  return id;
}

export function addShape(graph: Graph, kind: ShapeKindView, place: Place): string {
  const split = addableKinds(graph).find((other) => other.kind === SPLIT);
  const joins = kind.side_inputs.includes(SECONDARY);
  if (split && joins) return addWithSplit(graph, kind, split, place);
  if ("after" in place && graph.shapes.get(place.after.shape)?.kind === SPLIT) {
    return addPath(graph, kind, place.after, place.at);
  }
  const first = graph.type === STRATEGY && isSource(kind) ? startLine(graph, kind) : undefined;
  const id = first ?? insert(graph, kind, place);
  if (joins) bringSecondary(graph, id);
  return id;
}
