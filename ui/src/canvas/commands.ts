/** What a user can do to the open graph. Each command is one undo step. */

import type { ShapeKindView } from "../api/generated";
import { addableKinds, addShape, canFollow, type Place } from "../graph/adding";
import { addBranch, connectInstead, disconnect, makeRoom, moveShapes, putShape, removeShapes } from "../graph/edits";
import {
  type Graph,
  givesOutput,
  idsWhere,
  isEnd,
  isNote,
  kindOf,
  type Link,
  linkFault,
  linkId,
  linksOf,
  MAIN,
  mainPort,
  NOTE,
  type Point,
  type Port,
  sideInputs,
} from "../graph/graph";
import { freeSpot, minus, positionOf, readGraph, tidy, withGraph } from "../graph/layout";
import { edit, getRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { type Rule, type Rules, type Shape, shapeOf } from "../store/rules";
import { goToField, select, useSession } from "../store/session";
import { focusCentre, type PickItem, showPicker, toast } from "../ui";
import { cornerAt, menuPoint, reveal, useCanvas, zoomToFit } from "./view";

export const activeId = (): string => useSession.getState().activeId ?? "";
export const activeRule = (): Rule | undefined => getRule(activeId());
export const activeGraph = (): Graph => readGraph(activeRule());
export const selectedIds = (): string[] => useSession.getState().selection.filter((id) => shapeOf(activeRule(), id));

export function selectedShape(): Shape | undefined {
  const ids = selectedIds();
  return ids.length === 1 ? shapeOf(activeRule(), ids[0]) : undefined;
}

export function selectedLink(): Link | undefined {
  const id = useCanvas.getState().selectedLink;
  return id === null ? undefined : linksOf(activeGraph()).find((link) => linkId(link) === id);
}

/** The shapes that `change` gives are selected and brought into sight. */
export function editGraph(
  label: string,
  change: (graph: Graph) => unknown,
  { mergeKey, others }: { mergeKey?: string; others?: Rules } = {},
): void {
  const rule = activeRule();
  if (!rule) return;
  const graph = readGraph(rule);
  const added = change(graph);
  const done = edit(label, (rules) => Object.assign(rules, others, { [activeId()]: withGraph(rule, graph) }), mergeKey);
  if (!done || !Array.isArray(added)) return;
  select(added);
  reveal(graph, added, true);
  focusCentre();
}

/** After the selected shape or, failing that, before the selected or first destination. */
export function defaultPlace(kind?: ShapeKindView): Place {
  const graph = activeGraph();
  const shape = selectedShape();
  if (kind && !canFollow(kind)) return { at: cornerAt() };
  if (shape && givesOutput(graph, shape.id)) return { after: mainPort(shape.id) };
  const end = shape && !isNote(shape) ? shape.id : idsWhere(graph, isEnd)[0];
  const link = selectedLink() ?? linksOf(graph).find(({ to }) => to.shape === end);
  return link ? { link } : { at: cornerAt() };
}

export function add(kind: ShapeKindView, place: Place = defaultPlace(kind)): void {
  editGraph(`Add ${kind.label}`, (graph) => [addShape(graph, kind, place)]);
}

export function kindItem(kind: ShapeKindView, place?: Place): PickItem {
  return {
    label: kind.label,
    help: kind.description,
    icon: kind.icon,
    family: kind.family,
    run: () => add(kind, place),
  };
}

/** Offers the shapes that can go in this place. */
export function offerShapes(place: Place, at: Point): void {
  const loose = !("link" in place || "after" in place);
  const kinds = addableKinds(activeGraph()).filter((kind) => loose || canFollow(kind));
  const endsLast = kinds.toSorted((a, b) => Number(isEnd(a)) - Number(isEnd(b)));
  showPicker(
    "Add a shape",
    endsLast.map((kind) => kindItem(kind, place)),
    at,
  );
}

/** Offers the first shape of a new path from a Split. */
export function offerPath(split: string): void {
  const after = mainPort(split);
  offerShapes({ after, at: makeRoom(activeGraph(), after, []) }, menuPoint(split));
}

export const branch = (destination: string): void =>
  editGraph("Add branch", (graph) => [addBranch(graph, destination)]);

export function addNote(screen?: Point): void {
  const settings = { kind: NOTE, text: "" };
  editGraph("Add note", (graph) => [putShape(graph, settings, freeSpot(graph.positions, cornerAt(screen)))]);
  if (isNote(selectedShape())) goToField(activeId(), selectedIds()[0] ?? null, "text");
}

export function link(wanted: Link): void {
  const fault = linkFault(activeGraph(), wanted);
  if (fault) toast(fault, "error");
  else editGraph("Connect", (graph) => connectInstead(graph, wanted));
}

const unlink = (cut: Link): void => editGraph("Disconnect", (graph) => disconnect(graph, cut));

export function deleteSelection(): void {
  const cut = selectedLink();
  if (cut) unlink(cut);
  else editGraph("Delete", (graph) => removeShapes(graph, selectedIds()));
  focusCentre();
}

export function moveTo(positions: Map<string, Point>): void {
  editGraph("Move", (graph) => {
    for (const [id, point] of positions) graph.positions.set(id, point);
  });
}

export function nudge(by: Point): void {
  editGraph("Move", (graph) => moveShapes(graph, selectedIds(), by), { mergeKey: `move ${selectedIds()}` });
}

export function tidyUp(): void {
  editGraph("Tidy layout", (graph) => Object.assign(graph, { positions: tidy(graph) }));
  zoomToFit(activeGraph());
}

/** Selects the nearest shape in a direction, or the leftmost when none is selected. */
export function selectToward(direction: Point): void {
  const graph = activeGraph();
  const current = selectedIds().at(-1);
  const cost = (id: string): number => {
    if (current === undefined) return positionOf(graph, id).x + positionOf(graph, id).y;
    const { x, y } = minus(positionOf(graph, id), positionOf(graph, current));
    const along = x * direction.x + y * direction.y;
    return along > 0 ? along + 3 * Math.abs(x * direction.y + y * direction.x) : Number.POSITIVE_INFINITY;
  };
  const [next] = [...graph.shapes.keys()].filter((id) => Number.isFinite(cost(id))).sort((a, b) => cost(a) - cost(b));
  if (next !== undefined) select([next]);
}

const viewOf = (id: string | undefined) =>
  useSession.getState().analyses[activeId()]?.shapes.find((view) => view.id === id);

/** The rule that a shape uses. */
export const usedRule = (id: string | undefined): string | null => viewOf(id)?.opens ?? null;

function portTitle(graph: Graph, { shape, name }: Port): string {
  const label = sideInputs(graph, shape).find((side) => side.name === name)?.label ?? name;
  return `${shapeTitle(graph.shapes.get(shape), graph)}${name === MAIN ? "" : ` (${label})`}`;
}

function offerLinks(label: string, links: Link[], run: (link: Link) => void): void {
  const graph = activeGraph();
  const item = (one: Link): PickItem => ({
    label: `${portTitle(graph, one.from)} → ${portTitle(graph, one.to)}`,
    detail: `${one.from.shape} → ${one.to.shape}`,
    icon: kindOf(graph, one.to.shape)?.icon,
    run: () => run(one),
  });
  if (links.length === 0) toast(`There is nothing to ${label.toLowerCase()}.`, "error");
  else showPicker(label, links.map(item), menuPoint(selectedIds()[0]));
}

export function offerConnections(shape: Shape): void {
  const graph = activeGraph();
  const outputs = [MAIN, ...(viewOf(shape.id)?.other_outputs ?? [])].map((name) => ({ shape: shape.id, name }));
  const inputs = [...graph.shapes.keys()].flatMap((other) =>
    [{ name: MAIN }, ...sideInputs(graph, other)].map(({ name }) => ({ shape: other, name })),
  );
  const links = outputs.flatMap((from) => inputs.map((to) => ({ from, to })));
  offerLinks(
    "Connect",
    links.filter((one) => !linkFault(graph, one)),
    link,
  );
}

export function offerDisconnections({ id }: Shape): void {
  offerLinks(
    "Disconnect",
    linksOf(activeGraph()).filter(({ from, to }) => from.shape === id || to.shape === id),
    unlink,
  );
}
