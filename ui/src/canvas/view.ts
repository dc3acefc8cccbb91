/** The canvas that is on screen, for commands that pan it or need its coordinates. */

import { getViewportForBounds, type ReactFlowInstance, type Rect } from "@xyflow/react";
import { create } from "zustand";
import { type Graph, isNote, type Point } from "../graph/graph";
import { NOTE_SIZE, positionOf, SHAPE } from "../graph/layout";
import type { Viewport } from "../store/session";

export type Flow = Pick<
  ReactFlowInstance,
  "getViewport" | "setViewport" | "screenToFlowPosition" | "zoomIn" | "zoomOut"
>;

interface CanvasState {
  flow: Flow | null;
  element: HTMLElement | null;
  selectedLink: string | null;
  /** The link or shape that a dragged palette entry would go into or after. */
  dropTarget: string | null;
  /** The shape at which the test bench's chosen event stopped. */
  spotlit: string | null;
  /** Whether a plain drag selects, in place of panning. */
  boxSelect: boolean;
}

export const useCanvas = create<CanvasState>(() => ({
  flow: null,
  element: null,
  selectedLink: null,
  dropTarget: null,
  spotlit: null,
  boxSelect: false,
}));

export const MIN_ZOOM = 0.05;
const FIT_ZOOM = 1.15;
/** Below this, text is hard to read, so the canvas pans to a shape and leaves others out of sight. */
const READABLE_ZOOM = 0.6;
/** Down to this, titles grow enough to be read, and seeing the whole graph matters more. */
const WHOLE_ZOOM = 0.5;
const MARGIN = 18;
/** The strip along the bottom that the tools and the minimap cover. */
const COVERED = 64;

function boundsOf(graph: Graph, ids: Iterable<string>): Rect {
  const boxes = [...ids].map((id) => ({
    ...positionOf(graph, id),
    ...(isNote(graph.shapes.get(id)) ? NOTE_SIZE : SHAPE),
  }));
  if (boxes.length === 0) return { x: 0, y: 0, ...SHAPE };
  const x = Math.min(...boxes.map((box) => box.x));
  const y = Math.min(...boxes.map((box) => box.y));
  const right = Math.max(...boxes.map((box) => box.x + box.width));
  const bottom = Math.max(...boxes.map((box) => box.y + box.height));
  // Counts are above a shape, and the names of its ports below.
  return { x, y: y - 24, width: right - x, height: bottom - y + 48 };
}

function fitted(graph: Graph, { clientWidth, clientHeight }: HTMLElement): Viewport {
  const bounds = boundsOf(graph, graph.shapes.keys());
  return getViewportForBounds(bounds, clientWidth, clientHeight - COVERED, MIN_ZOOM, FIT_ZOOM, `${MARGIN}px`);
}

/** The whole graph or, when that would be too small to read, its start. */
export function firstViewport(graph: Graph, element: HTMLElement): Viewport {
  const whole = fitted(graph, element);
  if (whole.zoom >= WHOLE_ZOOM) return whole;
  const { x, y } = boundsOf(graph, graph.shapes.keys());
  return { x: 2 * MARGIN - x * READABLE_ZOOM, y: 2 * MARGIN - y * READABLE_ZOOM, zoom: READABLE_ZOOM };
}

export function zoomToFit(graph: Graph): void {
  const { flow, element } = useCanvas.getState();
  if (element) void flow?.setViewport(fitted(graph, element));
}

/** After the canvas has changed its size: the whole graph if that stays readable, or else these shapes. */
export function refit(graph: Graph, ids: string[]): void {
  const { element } = useCanvas.getState();
  if (element && fitted(graph, element).zoom >= WHOLE_ZOOM) zoomToFit(graph);
  else reveal(graph, ids);
}

/** Brings these shapes into sight. After the graph has grown, it shows all of it if that stays readable. */
export function reveal(graph: Graph, ids: string[], grown = false): void {
  const { flow, element } = useCanvas.getState();
  if (!flow || !element || ids.length === 0) return;
  const { x, y, zoom } = flow.getViewport();
  const room = { width: element.clientWidth, height: element.clientHeight - COVERED };
  const onScreen = (box: Rect): Rect => ({
    x: box.x * zoom + x,
    y: box.y * zoom + y,
    width: box.width * zoom,
    height: box.height * zoom,
  });
  const inSight = (box: Rect): boolean =>
    box.x >= 0 && box.y >= 0 && box.x + box.width <= room.width && box.y + box.height <= room.height;
  const shift = (start: number, size: number, end: number): number =>
    Math.max(Math.min(end - MARGIN - start - size, 0), MARGIN - start);
  const whole = fitted(graph, element);
  const wanted = onScreen(boundsOf(graph, ids));
  if (grown && whole.zoom >= WHOLE_ZOOM && !inSight(onScreen(boundsOf(graph, graph.shapes.keys())))) {
    void flow.setViewport(whole);
  } else if (!inSight(wanted)) {
    const by = { x: shift(wanted.x, wanted.width, room.width), y: shift(wanted.y, wanted.height, room.height) };
    void flow.setViewport({ x: x + by.x, y: y + by.y, zoom });
  }
}

/** The corner of a shape that is centred on this point of the screen, or else on the canvas. */
export function cornerAt(screen?: Point): Point {
  const { flow, element } = useCanvas.getState();
  const box = element?.getBoundingClientRect() ?? new DOMRect();
  const point = screen ?? { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  const { x, y } = flow?.screenToFlowPosition(point, { snapToGrid: false }) ?? point;
  return { x: x - SHAPE.width / 2, y: y - SHAPE.height / 2 };
}

export function shapeElement(id: string | undefined): HTMLElement | null {
  const selector = `.react-flow__node[data-id="${CSS.escape(id ?? "")}"]`;
  return useCanvas.getState().element?.querySelector(selector) ?? null;
}

/** Where a menu for this shape, or else for the canvas, opens when the keyboard asks for it. */
export function menuPoint(id: string | undefined): Point {
  const box = (shapeElement(id) ?? useCanvas.getState().element)?.getBoundingClientRect() ?? new DOMRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/** The id of the shape or the connector that is drawn at this point of the screen. */
export function idAt(what: "node" | "edge", { x, y }: Point): string | undefined {
  const found = document.elementsFromPoint(x, y).map((element) => element.closest(`.react-flow__${what}`));
  return found.find(Boolean)?.getAttribute("data-id") ?? undefined;
}
