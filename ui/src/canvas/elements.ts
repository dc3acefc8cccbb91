/** The canvas's nodes and edges, derived from the document. */

import { type Edge, type Node, Position } from "@xyflow/react";
import type { Analysis, CountsView, Diagnostic } from "../api/generated";
import { entries, getKey, textOf } from "../api/json";
import { SPLIT } from "../graph/adding";
import {
  carries,
  FLOW,
  type Graph,
  givesOutput,
  isAbstract,
  isChooser,
  isEnd,
  isMain,
  isNote,
  isSource,
  kindOf,
  type Link,
  linkId,
  MAIN,
  RETRY,
  sideInputs,
  takesInput,
} from "../graph/graph";
import { NOTE_SIZE, positionOf, SHAPE } from "../graph/layout";
import { shapeTitle } from "../store/kinds";

const PORT_SIZE = 10;

export interface PortView {
  id: string;
  type: "source" | "target";
  position: Position;
  x: number;
  y: number;
  width: number;
  height: number;
  connected: boolean;
  label: string;
  /** Whether connecting it adds a case or a share. */
  spare?: boolean;
}

export type ShapeData = {
  title: string;
  summary: string;
  icon: string;
  family: string;
  ports: PortView[];
  diagnostics: Diagnostic[];
  /** What the button below it adds. */
  grows?: "branch" | "path";
  /** A source that has no data yet. */
  waiting: boolean;
  counts?: { input?: number; output?: number; failed: number; share: number };
};

export type ShapeNode = Node<ShapeData, "shape">;
export type NoteNode = Node<{ text: string }, "note">;
export type CanvasNode = ShapeNode | NoteNode;
export type LinkEdge = Edge<{ link: Link; carries: boolean }, "link" | "back">;

const PORT_GAP = 28;

function portsOf(graph: Graph, shape: string, otherOutputs: string[], links: Link[]): PortView[] {
  const read = new Set(links.filter(({ from }) => from.shape === shape).map(({ from }) => from.name));
  const fed = new Set(links.filter(({ to }) => to.shape === shape).map(({ to }) => to.name));
  const port = (type: PortView["type"], id: string, position: Position, x: number, y: number): PortView => ({
    id,
    type,
    position,
    x: x - PORT_SIZE / 2,
    y: y - PORT_SIZE / 2,
    width: PORT_SIZE,
    height: PORT_SIZE,
    connected: (type === "source" ? read : fed).has(id),
    label: id.replaceAll("_", " "),
  });
  const sides = sideInputs(graph, shape);
  const onLeft = isChooser(kindOf(graph, shape));
  // A port that a link names is drawn even when the shape should not have it, so that the link can be removed.
  const outputs = [...new Set([...otherOutputs, ...read])].filter((name) => name !== MAIN);
  const first = onLeft ? 0 : sides.length;
  // The first side input is furthest left, because the lines that feed later ones lie lower.
  const below = (index: number): number =>
    SHAPE.width / 2 + index * Math.min(PORT_GAP, 56 / (first + outputs.length - 1));
  return [
    ...(takesInput(graph, shape) || fed.has(MAIN) ? [port("target", MAIN, Position.Left, 0, SHAPE.height / 2)] : []),
    ...(givesOutput(graph, shape) || read.has(MAIN)
      ? [port("source", MAIN, Position.Right, SHAPE.width, SHAPE.height / 2)]
      : []),
    ...sides.map(({ name, label, spare }, index) => ({
      ...(onLeft
        ? port("target", name, Position.Left, 0, (SHAPE.height * (index + 1)) / (sides.length + 1))
        : port("target", name, Position.Bottom, below(index), SHAPE.height)),
      label,
      spare,
    })),
    ...outputs.map((name, index) => port("source", name, Position.Bottom, below(first + index), SHAPE.height)),
  ];
}

export function nodesOf(
  graph: Graph,
  links: Link[],
  analysis: Analysis | undefined,
  counts: CountsView[] = [],
): CanvasNode[] {
  const views = new Map(analysis?.shapes.map((view) => [view.id, view]));
  const countsOf = new Map(counts.map((count) => [count.shape, count]));
  const seconds = counts.reduce((sum, count) => sum + count.busy_seconds, 0);
  return [...graph.shapes.values()].map((shape): CanvasNode => {
    const { id } = shape;
    const position = positionOf(graph, id);
    if (isNote(shape)) {
      const size = { width: NOTE_SIZE.width, initialHeight: NOTE_SIZE.height };
      return { id, type: "note", position, ...size, ariaLabel: "Note", data: { text: textOf(shape.text) } };
    }
    const [kind, view, count] = [kindOf(graph, id), views.get(id), countsOf.get(id)];
    const ports = portsOf(graph, id, view?.other_outputs ?? [], links).map((port) =>
      port.position === Position.Right && view?.output_label ? { ...port, label: view.output_label } : port,
    );
    const data: ShapeData = {
      title: shapeTitle(shape, graph),
      summary:
        view?.summary || (view && entries(getKey(kind?.schema, "properties")).length > 0 ? "Nothing set yet" : ""),
      icon: kind?.icon ?? "circle-question-mark",
      family: kind?.family ?? "unknown",
      ports,
      diagnostics: analysis?.diagnostics.filter((diagnostic) => diagnostic.shape === id) ?? [],
      grows: shape.kind === SPLIT ? "path" : isEnd(kind) && graph.type === FLOW ? "branch" : undefined,
      waiting: isSource(kind) && isAbstract(graph, id),
      counts: count && {
        input: takesInput(graph, id) ? count.input : undefined,
        output: givesOutput(graph, id) ? count.output : undefined,
        failed: count.failed,
        share: seconds > 0 ? count.busy_seconds / seconds : 0,
      },
    };
    // With its size and ports given, a node needs no measuring before it and its connectors are drawn.
    return { id, type: "shape", position, ...SHAPE, measured: SHAPE, handles: ports, ariaLabel: data.title, data };
  });
}

export function edgesOf(graph: Graph, links: Link[]): LinkEdge[] {
  const title = (id: string): string => shapeTitle(graph.shapes.get(id), graph);
  const labelOf = ({ to }: Link): string | undefined =>
    sideInputs(graph, to.shape).find(({ name }) => name === to.name)?.label;
  return links.map((link) => ({
    id: linkId(link),
    type: "link",
    source: link.from.shape,
    sourceHandle: link.from.name,
    target: link.to.shape,
    targetHandle: link.to.name,
    className: isMain(link) ? undefined : "side",
    ariaLabel: `${title(link.from.shape)} to ${title(link.to.shape)}`,
    label: carries(graph, link) && !isMain(link) ? labelOf(link) : undefined,
    data: { link, carries: carries(graph, link) },
  }));
}

export function waysBack(graph: Graph): LinkEdge[] {
  return [...graph.shapes.values()].flatMap(({ id, kind, target: named }): LinkEdge[] => {
    const target = textOf(named);
    if (kind !== RETRY || target === id || !graph.shapes.has(target) || !takesInput(graph, target)) return [];
    const ariaLabel = `${shapeTitle(graph.shapes.get(id), graph)} back to ${shapeTitle(graph.shapes.get(target), graph)}`;
    const ends = { source: id, sourceHandle: MAIN, target, targetHandle: MAIN };
    return [{ id: `back from ${id}`, type: "back", ...ends, ariaLabel, selectable: false, focusable: false }];
  });
}

/** Gives back the very object of last time for each element that is unchanged, so that React skips it. */
export function keepUnchanged<T extends { id: string }>(): (elements: T[]) => T[] {
  let known = new Map<string, { text: string; element: T }>();
  let last: T[] = [];
  return (elements) => {
    const entries = elements.map((element) => {
      const [text, before] = [JSON.stringify(element), known.get(element.id)];
      return before?.text === text ? before : { text, element };
    });
    known = new Map(entries.map((entry) => [entry.element.id, entry]));
    const kept = entries.map((entry) => entry.element);
    if (kept.length !== last.length || kept.some((element, index) => element !== last[index])) last = kept;
    return last;
  };
}
