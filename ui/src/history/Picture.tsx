/** A graph as plain SVG, for comparing versions and for export. It draws what the canvas would. */

import "./picture.css";
import { Position } from "@xyflow/react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import type { DiffMark } from "../api/generated";
import type { CanvasNode, LinkEdge, NoteNode, PortView, ShapeNode } from "../canvas/elements";
import { connectorPath } from "../canvas/nodes";
import { WayBack } from "../canvas/WayBack";
import { MAIN } from "../graph/graph";
import { NOTE_SIZE, SHAPE } from "../graph/layout";
import { humanise } from "../store/rules";
import { Icon } from "../ui";
import { printable, widthOf, wrap } from "./lettering";

export interface Drawing {
  nodes: CanvasNode[];
  edges: LinkEdge[];
  /** By the id of a node. */
  shapeMarks?: Map<string, DiffMark>;
  edgeMarks?: Map<LinkEdge, DiffMark>;
}

const MARGIN = 24;
const LINE = 15;
const MAX_NOTE_LINES = 200;

function Lines({ lines, x, y, className }: { lines: string[]; x: number; y: number; className: string }): ReactNode {
  return lines.map((line, index) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: lines have no identity but their place
    <text key={index} className={className} x={x} y={y + index * LINE}>
      {line}
    </text>
  ));
}

function Pill({ x, y, text, font }: { x: number; y: number; text: string; font: string }): ReactNode {
  const width = widthOf(text, `500 11px ${font}`) + 14;
  return (
    <g className="picture-pill">
      <rect x={x - width / 2} y={y - 9} width={width} height={18} rx={9} />
      <text x={x} y={y + 4} textAnchor="middle">
        {printable(text)}
      </text>
    </g>
  );
}

function Port({ port, row }: { port: PortView; row: number }): ReactNode {
  const [x, y] = [port.x + port.width / 2, port.y + port.height / 2];
  const named = port.label !== MAIN && !(port.position === Position.Left && port.connected);
  const isInput = port.type === "target";
  const drop = port.position === Position.Bottom ? 14 + Math.max(row, 0) * 14 : -8;
  return (
    <>
      <circle className="picture-port" cx={x} cy={y} r={4.25} />
      {named && (
        <text
          className="picture-port-name"
          x={x + (isInput ? -8 : 8)}
          y={y + drop}
          textAnchor={isInput ? "end" : "start"}
        >
          {printable(port.label)}
        </text>
      )}
    </>
  );
}

function Shape({ node: { data }, font }: { node: ShapeNode; font: string }): ReactNode {
  const ports = data.ports.filter(({ spare }) => !spare);
  const below = ports.filter(({ type, position }) => type === "target" && position === Position.Bottom);
  return (
    <g data-family={data.family}>
      <title>{printable([data.title, data.summary].filter(Boolean).join(": "))}</title>
      <rect className="picture-card" {...SHAPE} rx={10} />
      <rect className="picture-tile" x={9} y={8} width={22} height={22} rx={6} />
      <g className="picture-icon" transform="translate(13 12)">
        <Icon name={data.icon} size={14} />
      </g>
      <Lines
        className="picture-title"
        x={37}
        y={23.5}
        lines={wrap(data.title, `600 12.5px ${font}`, SHAPE.width - 42, 1)}
      />
      <Lines className="picture-summary" x={9} y={45} lines={wrap(data.summary, `12px ${font}`, SHAPE.width - 17, 2)} />
      {ports.map((port) => (
        <Port key={`${port.type} ${port.id}`} port={port} row={below.indexOf(port)} />
      ))}
    </g>
  );
}

function Note({ node, font }: { node: NoteNode; font: string }): ReactNode {
  const lines = wrap(node.data.text, `12px ${font}`, NOTE_SIZE.width - 24, MAX_NOTE_LINES);
  const height = Math.max(NOTE_SIZE.height, lines.length * LINE + 22);
  return (
    <>
      <rect className="picture-card picture-note" width={NOTE_SIZE.width} height={height} rx={10} />
      <Lines className="picture-note-text" x={12} y={22} lines={lines} />
    </>
  );
}

/** A port that this version lacks, as that of a removed case does, is drawn as the main one. */
function endOf(node: CanvasNode | undefined, type: PortView["type"], name: string | null | undefined) {
  const port = node?.type === "shape" ? node.data.ports.find((it) => it.type === type && it.id === name) : undefined;
  const main = { x: type === "source" ? SHAPE.width : 0, y: SHAPE.height / 2 };
  const { x, y } = port ? { x: port.x + port.width / 2, y: port.y + port.height / 2 } : main;
  const position = port?.position ?? (type === "source" ? Position.Right : Position.Left);
  return { x: x + (node?.position.x ?? 0), y: y + (node?.position.y ?? 0), position };
}

function Connector({ edge, nodes, font }: { edge: LinkEdge; nodes: Map<string, CanvasNode>; font: string }): ReactNode {
  const from = endOf(nodes.get(edge.source), "source", edge.sourceHandle);
  const to = endOf(nodes.get(edge.target), "target", edge.targetHandle);
  const ends = { sourceX: from.x, sourceY: from.y, targetX: to.x, targetY: to.y };
  if (edge.type === "back") return <WayBack {...ends} />;
  const sides = { sourcePosition: from.position, targetPosition: to.position, sourceHandleId: edge.sourceHandle };
  const [path, x, y] = connectorPath({ ...ends, ...sides }, edge.data?.carries);
  return (
    <>
      <path className="picture-link" d={path} />
      {typeof edge.label === "string" && <Pill x={x} y={y} text={edge.label} font={font} />}
    </>
  );
}

interface PictureProps extends Drawing {
  label: string;
  font: string;
  /** Gives the scale at which a picture of this size is shown. */
  scale?(width: number, height: number): number;
  selected?: string;
  onSelect?(shape: string): void;
}

export function Picture({
  nodes,
  edges,
  shapeMarks,
  edgeMarks,
  label,
  font,
  scale,
  selected,
  onSelect,
}: PictureProps): ReactNode {
  const [svg, content] = [useRef<SVGSVGElement>(null), useRef<SVGGElement>(null)];
  useLayoutEffect(() => {
    if (!svg.current || !content.current) return;
    const box = content.current.getBBox();
    const [width = 0, height = 0] = [box.width, box.height].map((side) => Math.ceil(side) + 2 * MARGIN);
    const factor = scale?.(width, height) ?? 1;
    svg.current.setAttribute(
      "viewBox",
      [Math.floor(box.x) - MARGIN, Math.floor(box.y) - MARGIN, width, height].join(" "),
    );
    svg.current.setAttribute("width", String(width * factor));
    svg.current.setAttribute("height", String(height * factor));
  });
  const byId = new Map(nodes.map((node) => [node.id, node]));
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the list of changes selects the same shapes by keyboard
    <svg
      ref={svg}
      className="picture"
      role="img"
      aria-label={printable(label)}
      fontFamily={font}
      onClick={({ target }) =>
        onSelect?.((target as Element).closest("[data-shape]")?.getAttribute("data-shape") ?? "")
      }
    >
      <g ref={content}>
        {edges.map((edge) => (
          <g
            key={`${edge.id} ${edgeMarks?.get(edge)}`}
            data-mark={edgeMarks?.get(edge)}
            data-link={`${edge.source}>${edge.target}`}
          >
            <Connector edge={edge} nodes={byId} font={font} />
          </g>
        ))}
        {nodes.map((node) => {
          const mark = shapeMarks?.get(node.id);
          return (
            <g
              key={node.id}
              transform={`translate(${node.position.x} ${node.position.y})`}
              className={node.id === selected ? "chosen" : undefined}
              data-shape={node.id}
              data-mark={mark}
            >
              {node.type === "note" ? <Note node={node} font={font} /> : <Shape node={node} font={font} />}
              {mark && <Pill x={SHAPE.width - 38} y={-3} text={humanise(mark)} font={font} />}
            </g>
          );
        })}
      </g>
    </svg>
  );
}
