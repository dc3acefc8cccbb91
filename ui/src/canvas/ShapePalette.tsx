/** Entries are dragged with pointer events, because the desktop window's file drops swallow HTML drags. */

import { type PointerEvent, type ReactNode, useRef, useState } from "react";
import { createPortal } from "react-dom";
import type { ShapeKindView } from "../api/generated";
import type { Place } from "../graph/edits";
import { givesOutput, type Link, linkId, linksOf, mainPort, type Point } from "../graph/graph";
import { positionOf } from "../graph/layout";
import { Icon } from "../ui";
import { activeGraph, add, addableKinds, addNote } from "./commands";
import { cornerAt, idAt, useCanvas } from "./view";

const DRAG_THRESHOLD = 4;
/** Connectors are short, so a drop this near to the middle of one counts as on it. */
const REACH = 44;

function isOnCanvas({ x, y }: Point): boolean {
  return useCanvas.getState().element?.contains(document.elementFromPoint(x, y)) ?? false;
}

function placeAt(screen: Point, kind: ShapeKindView): Place {
  const graph = activeGraph();
  const at = cornerAt(screen);
  if (!kind.takes_input) return { at };
  const distance = ({ from, to }: Link): number => {
    const [a, b] = [positionOf(graph, from.shape), positionOf(graph, to.shape)];
    return Math.hypot((a.x + b.x) / 2 - at.x, (a.y + b.y) / 2 - at.y);
  };
  const links = linksOf(graph).sort((a, b) => distance(a) - distance(b));
  const [edge, shape] = [idAt("edge", screen), idAt("node", screen)];
  const link = links.find((one) => linkId(one) === edge || distance(one) < REACH);
  if (link) return { link };
  if (shape !== undefined && givesOutput(graph.shapes.get(shape))) return { after: mainPort(shape) };
  const into = links.find(({ to }) => to.shape === shape);
  return into ? { link: into } : { at };
}

interface EntryProps {
  look: Pick<ShapeKindView, "label" | "icon" | "description"> & { family?: string };
  /** Without a point, it was clicked. */
  onAdd(screen?: Point): void;
  targetAt?(screen: Point): string | null;
}

function Entry({ look, onAdd, targetAt }: EntryProps): ReactNode {
  const [ghost, setGhost] = useState<Point | null>(null);
  const press = useRef<{ start: Point; dragged: boolean } | null>(null);
  const pointOf = (event: PointerEvent): Point => ({ x: event.clientX, y: event.clientY });

  const move = (event: PointerEvent): void => {
    if (!press.current || !event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const at = pointOf(event);
    press.current.dragged ||= Math.hypot(at.x - press.current.start.x, at.y - press.current.start.y) > DRAG_THRESHOLD;
    if (!press.current.dragged) return;
    setGhost(at);
    useCanvas.setState({ dropTarget: (isOnCanvas(at) && targetAt?.(at)) || null });
  };
  const face = (
    <>
      <span className="tile" data-family={look.family}>
        <Icon name={look.icon} size={14} />
      </span>
      {look.label}
    </>
  );
  return (
    <li>
      <button
        type="button"
        className="palette-entry"
        title={look.description}
        onPointerDown={(event) => {
          if (event.button !== 0) return;
          press.current = { start: pointOf(event), dragged: false };
          event.currentTarget.setPointerCapture(event.pointerId);
        }}
        onPointerMove={move}
        onPointerUp={(event) => press.current?.dragged && isOnCanvas(pointOf(event)) && onAdd(pointOf(event))}
        onLostPointerCapture={() => {
          setGhost(null);
          useCanvas.setState({ dropTarget: null });
        }}
        // A click from the keyboard has no detail, and no press of its own.
        onClick={(event) => (event.detail === 0 || !press.current?.dragged) && onAdd()}
      >
        {face}
      </button>
      {ghost &&
        createPortal(
          <div className="palette-ghost" style={{ left: ghost.x, top: ghost.y }}>
            {face}
          </div>,
          document.body,
        )}
    </li>
  );
}

function targetOf(place: Place): string | null {
  return "link" in place ? linkId(place.link) : "after" in place ? place.after.shape : null;
}

export function ShapePalette(): ReactNode {
  return (
    <section className="palette" aria-label="Palette">
      <h2 className="pane-title">Shapes</h2>
      <ul>
        {addableKinds().map((kind) => (
          <Entry
            key={kind.kind}
            look={kind}
            onAdd={(screen) => add(kind, screen && placeAt(screen, kind))}
            targetAt={(screen) => targetOf(placeAt(screen, kind))}
          />
        ))}
        <Entry look={{ label: "Note", icon: "sticky-note", description: "A remark on the canvas." }} onAdd={addNote} />
      </ul>
    </section>
  );
}
