/** Entries are dragged with pointer events, because the desktop window's file drops swallow HTML drags. */

import { type PointerEvent, type ReactNode, useRef, useState } from "react";
import { createPortal } from "react-dom";
import type { ShapeKindView } from "../api/generated";
import { addableKinds, canFollow, type Place } from "../graph/adding";
import { givesOutput, type Link, linkId, linksOf, mainPort, type Point } from "../graph/graph";
import { positionOf, readGraph } from "../graph/layout";
import { useRule } from "../store/document";
import { humanise } from "../store/rules";
import { Icon, moveThroughRows, RowGroup } from "../ui";
import { activeGraph, add, addNote } from "./commands";
import { cornerAt, idAt, useCanvas } from "./view";
import "./palette.css";

const DRAG_THRESHOLD = 4;
/** Connectors are short, so a drop this near to the middle of one counts as on it. */
const REACH = 44;

function isOnCanvas({ x, y }: Point): boolean {
  return useCanvas.getState().element?.contains(document.elementFromPoint(x, y)) ?? false;
}

function placeAt(screen: Point, kind: ShapeKindView): Place {
  const graph = activeGraph();
  const at = cornerAt(screen);
  if (!canFollow(kind)) return { at };
  const distance = ({ from, to }: Link): number => {
    const [a, b] = [positionOf(graph, from.shape), positionOf(graph, to.shape)];
    return Math.hypot((a.x + b.x) / 2 - at.x, (a.y + b.y) / 2 - at.y);
  };
  const links = linksOf(graph).sort((a, b) => distance(a) - distance(b));
  const [edge, shape] = [idAt("edge", screen), idAt("node", screen)];
  const link = links.find((one) => linkId(one) === edge || distance(one) < REACH);
  if (link) return { link };
  if (shape !== undefined && givesOutput(graph, shape)) return { after: mainPort(shape) };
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

/** In the order shown. A family that is not here comes last, under its own name. */
const FAMILIES: Record<string, string> = {
  data: "Data",
  route: "Route",
  change: "Change",
  combine: "Combine",
  group: "Group and rank",
  decide: "Decide",
  call: "Call",
};
const NOTE_LOOK = { label: "Note", icon: "sticky-note", description: "A remark on the canvas." };

export function ShapePalette({ ruleId }: { ruleId: string }): ReactNode {
  const rule = useRule(ruleId);
  const [search, setSearch] = useState("");
  const [folded, setFolded] = useState<string[]>([]);
  const wanted = search.trim().toLowerCase();
  const matches = ({ label, description }: EntryProps["look"]): boolean =>
    `${label} ${description}`.toLowerCase().includes(wanted);
  const kinds = addableKinds(readGraph(rule)).filter(matches);
  const families = [...new Set([...Object.keys(FAMILIES), ...kinds.map(({ family }) => family)])];
  const group = (family: string): ReactNode => {
    const members = kinds.filter((kind) => kind.family === family);
    const [title, open] = [FAMILIES[family] ?? humanise(family), wanted !== "" || !folded.includes(family)];
    if (members.length === 0) return null;
    return (
      <RowGroup
        key={family}
        title={title}
        open={open}
        onToggle={() => setFolded(open ? [...folded, family] : folded.filter((other) => other !== family))}
      >
        {members.map((kind) => (
          <Entry
            key={kind.kind}
            look={kind}
            onAdd={(screen) => add(kind, screen && placeAt(screen, kind))}
            targetAt={(screen) => targetOf(placeAt(screen, kind))}
          />
        ))}
      </RowGroup>
    );
  };
  return (
    <section className="palette" aria-label="Palette" onKeyDown={moveThroughRows}>
      <div className="palette-head">
        <h2 className="pane-title">Shapes</h2>
        <input
          className="input"
          type="search"
          aria-label="Search shapes"
          placeholder="Search"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </div>
      <div className="palette-list">
        {families.map(group)}
        {matches(NOTE_LOOK) && (
          <ul className="palette-note">
            <Entry look={NOTE_LOOK} onAdd={addNote} />
          </ul>
        )}
        {kinds.length === 0 && !matches(NOTE_LOOK) && <p className="muted palette-note">No shape matches.</p>}
      </div>
    </section>
  );
}
