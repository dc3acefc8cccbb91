/** Where shapes go: left to right, with secondary sources below the shape that they feed. */

import { Graph as DagreGraph, layout } from "@dagrejs/dagre";
import { entries, fromEntries, isNumber, isObject } from "../api/json";
import { type Rule, type Shape, shapesOf, typeOf } from "../store/rules";
import {
  carries,
  type Graph,
  isMain,
  isNote,
  type Link,
  linksOf,
  MAIN,
  type Point,
  sideLines,
  upstream,
} from "./graph";

export const SHAPE = { width: 136, height: 68 };
export const NOTE_SIZE = { width: 200, height: 68 };
export const COLUMN = SHAPE.width + 40;
export const ROW = SHAPE.height + 52;
/** From a shape to its secondary source, whose output is then just left of the side input. */
export const SECONDARY_OFFSET = { x: -88, y: ROW };

type Positions = Map<string, Point>;

export const plus = (a: Point, b: Point): Point => ({ x: a.x + b.x, y: a.y + b.y });
export const minus = (a: Point, b: Point): Point => ({ x: a.x - b.x, y: a.y - b.y });
export const positionOf = (graph: Graph, id: string): Point => graph.positions.get(id) ?? { x: 0, y: 0 };

/** `offset`, or the first one below it at which none of `points` lands on a shape. */
export function freeOffset(taken: Positions, points: Point[], offset: Point): Point {
  const others = [...taken.values()];
  const covers = (a: Point, b: Point): boolean =>
    Math.abs(a.x - b.x) < SHAPE.width + 8 && Math.abs(a.y - b.y) < SHAPE.height + 16;
  let free = offset;
  while (points.some((point) => others.some((other) => covers(plus(point, free), other)))) {
    free = plus(free, { x: 0, y: ROW });
  }
  return free;
}

export const freeSpot = (taken: Positions, wanted: Point): Point => freeOffset(taken, [{ x: 0, y: 0 }], wanted);

/** Dagre recurses along a line of shapes, so more than this many go in plain rows. */
const MAX_LAYERED = 500;
const PER_ROW = 25;

/** The further room that a connector's label needs. */
export const LABEL_ROOM = 56;

type Shapes = Pick<Graph, "type" | "shapes">;

function layered(graph: Shapes, ids: string[], links: Link[]): Positions {
  if (ids.length > MAX_LAYERED) {
    return new Map(
      ids.map((id, index) => [id, { x: (index % PER_ROW) * COLUMN, y: Math.floor(index / PER_ROW) * ROW }]),
    );
  }
  // Dagre keeps its nodes in a plain object, so it gets keys that can't be mistaken for anything else.
  const keys = new Map(ids.map((id, index) => [id, `shape${index}`]));
  const dagre = new DagreGraph();
  dagre.setGraph({ rankdir: "LR", align: "UL", ranksep: COLUMN - SHAPE.width, nodesep: ROW - SHAPE.height });
  for (const key of keys.values()) dagre.setNode(key, { ...SHAPE });
  // What comes first gets the upper row, so a branch that ends in a side input comes last.
  const onLine = upstream(
    links.filter((link) => carries(graph, link)),
    ids.filter((id) => !links.some(({ from }) => from.shape === id)),
  );
  const lateness = (link: Link): number =>
    Number(link.from.name !== MAIN) + 2 * Number(!carries(graph, link) || !onLine.has(link.to.shape));
  for (const link of links.toSorted((a, b) => lateness(a) - lateness(b))) {
    const [start, end] = [keys.get(link.from.shape), keys.get(link.to.shape)];
    const labelled = carries(graph, link) && !isMain(link);
    if (start && end)
      dagre.setEdge(
        start,
        end,
        labelled ? { width: LABEL_ROOM, height: 1, labelpos: "c" } : { weight: isMain(link) ? 2 : 1 },
      );
  }
  layout(dagre, { disableOptimalOrderHeuristic: true });
  const corner = ({ x, y }: Point): Point => ({ x: x - SHAPE.width / 2, y: y - SHAPE.height / 2 });
  return new Map([...keys].map(([id, key]) => [id, corner(dagre.node(key))]));
}

/** Positions for all shapes. Notes go in a row above the others. */
export function tidy(graph: Shapes): Positions {
  const { shapes } = graph;
  const links = linksOf(graph);
  const feeders = sideLines(graph, links);
  const sideLinks = links.filter((link) => !carries(graph, link) && feeders.has(link.from.shape));
  const mainLinks = links.filter((link) => !sideLinks.includes(link));
  const [notes, others] = [true, false].map((note) =>
    [...shapes.keys()].filter((id) => isNote(shapes.get(id)) === note),
  );
  const positions = layered(
    graph,
    (others ?? []).filter((id) => !feeders.has(id)),
    mainLinks,
  );

  const fedRows = [...new Set(sideLinks.flatMap((link) => positions.get(link.to.shape)?.y ?? []))];
  for (const [id, { x, y }] of positions)
    positions.set(id, { x, y: y + ROW * fedRows.filter((row) => row < y).length });

  const isNext = ({ from, to }: Link): boolean => positions.has(to.shape) && !positions.has(from.shape);
  for (let link = sideLinks.find(isNext); link; link = sideLinks.find(isNext)) {
    const line = layered(
      graph,
      [...upstream(mainLinks, [link.from.shape])].filter((id) => !positions.has(id)),
      mainLinks,
    );
    const wanted = plus(positions.get(link.to.shape) as Point, SECONDARY_OFFSET);
    const offset = freeOffset(positions, [...line.values()], minus(wanted, line.get(link.from.shape) as Point));
    for (const [id, point] of line) positions.set(id, plus(point, offset));
  }
  for (const id of others ?? []) if (!positions.has(id)) positions.set(id, freeSpot(positions, { x: 0, y: 0 }));
  notes?.forEach((id, index) => {
    positions.set(id, { x: index * (NOTE_SIZE.width + 24), y: -ROW });
  });
  return positions;
}

let lastTidy = { structure: "", positions: new Map() as Positions };

/** A rule without a layout is tidied at every edit, most of which leave its structure alone. */
function tidyOnce(graph: Shapes): Positions {
  const structure = JSON.stringify([[...graph.shapes.values()].map(({ id, kind }) => [id, kind]), linksOf(graph)]);
  if (structure !== lastTidy.structure) lastTidy = { structure, positions: tidy(graph) };
  return lastTidy.positions;
}

export function readGraph(rule: Rule | undefined): Graph {
  const shapes = new Map<string, Shape>();
  for (const shape of shapesOf(rule)) if (!shapes.has(shape.id)) shapes.set(shape.id, shape);
  const positions: Positions = new Map();
  for (const [id, value] of entries(rule?.layout)) {
    const [x, y] = Array.isArray(value) ? value.map((part) => (isNumber(part) ? Number(part) : Number.NaN)) : [];
    if (shapes.has(id) && Math.abs(x ?? Number.NaN) + Math.abs(y ?? Number.NaN) < 1e7)
      positions.set(id, { x, y } as Point);
  }
  const laidOut = positions.size > 0;
  for (const [id, point] of positions.size < shapes.size ? tidyOnce({ type: typeOf(rule), shapes }) : []) {
    if (!positions.has(id)) positions.set(id, laidOut ? freeSpot(positions, point) : point);
  }
  return { type: typeOf(rule), shapes, positions };
}

/** The rule with the graph's shapes. Entries that the graph could not hold, such as one without an id, stay. */
export function withGraph(rule: Rule, graph: Graph): Rule {
  const before = Array.isArray(rule.shapes) ? rule.shapes : [];
  const seen = new Set<string>();
  const kept = before.flatMap((item) => {
    if (!isObject(item) || typeof item.id !== "string" || seen.has(item.id)) return [item];
    seen.add(item.id);
    return graph.shapes.get(item.id) ?? [];
  });
  const added = [...graph.shapes.values()].filter((shape) => !seen.has(shape.id));
  const corner = ({ x, y }: Point): number[] => [Math.round(x) + 0, Math.round(y) + 0];
  const layout = fromEntries([...graph.shapes.keys()].map((id) => [id, corner(positionOf(graph, id))]));
  return { ...rule, shapes: [...kept, ...added], layout };
}
