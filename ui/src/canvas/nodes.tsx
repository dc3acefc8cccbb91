/** What the canvas draws. Hundreds of these must pan smoothly, so they are memoised and have no shadows. */

import {
  BaseEdge,
  type EdgeProps,
  getBezierPath,
  getSmoothStepPath,
  Handle,
  type NodeProps,
  Position,
} from "@xyflow/react";
import { createElement, Fragment, type MouseEvent, memo, type ReactNode } from "react";
import { MAIN } from "../graph/graph";
import { formatCount } from "../grid/columns";
import { classes, Icon } from "../ui";
import { branch, offerPath, offerShapes } from "./commands";
import type { LinkEdge, NoteNode, PortView, ShapeData, ShapeNode } from "./elements";
import { Marker } from "./Marker";
import { ShapeBadges, useLinkLighting, useShapeLighting } from "./overlay";
import { useCanvas } from "./view";
import { WayBack } from "./WayBack";

/** A shorter bar would look like a speck. */
const VISIBLE_SHARE = 0.05;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const short = (count: number): string => (count < 100_000 ? formatCount(count) : compact.format(count));

const WORD_BREAK = <wbr />;

/** Lets a long name, such as CustomerTable, wrap between its words. */
function breakable(text: string): ReactNode {
  const marked = text.replace(/[\w.]{11,}/g, (name) => name.replace(/\B(?=[A-Z][a-z])|\b(?=\.[A-Za-z])/g, "\0"));
  const pieces = marked.split("\0").flatMap((piece) => [WORD_BREAK, piece]);
  return createElement(Fragment, null, ...pieces.slice(1));
}

function Counts({ input, output, failed, share }: NonNullable<ShapeData["counts"]>): ReactNode {
  const percent = `${Math.round(share * 100)}%`;
  const parts = Object.entries({ in: input, out: output, failed }).filter(([, count]) => count !== undefined);
  const title = `${parts.map(([name, count]) => `${formatCount(count ?? 0)} ${name}`).join(", ")}; ${percent} of the time`;
  const shown = [...new Set([input, output])].filter((count) => count !== undefined);
  return (
    <>
      <div className="shape-counts" title={title} data-testid="counts">
        <span>{shown.map(short).join(" → ")}</span>
        {failed > 0 && <span className="error-text">{short(failed)} failed</span>}
        {share > 0 && <span className="shape-share">{percent}</span>}
      </div>
      {share >= VISIBLE_SHARE && <div className="shape-time" style={{ width: `calc((100% - 16px) * ${share})` }} />}
    </>
  );
}

interface PortProps {
  port: PortView;
  shape: string;
  title: string;
  /** Which line below the shape its name is on. */
  row: number;
}

function PortHandle({ port, shape, title, row }: PortProps): ReactNode {
  const offer = (event: MouseEvent): void => {
    event.stopPropagation();
    const { x, bottom } = event.currentTarget.getBoundingClientRect();
    offerShapes({ after: { shape, name: port.id } }, { x, y: bottom });
  };
  const style = { left: port.x, top: port.y };
  const main = port.id === MAIN;
  return (
    <>
      <Handle
        id={port.id}
        type={port.type}
        position={port.position}
        className={classes("port", port.spare && "spare")}
        style={style}
      />
      {port.label !== MAIN && !(port.position === Position.Left && port.connected) && (
        <span
          className={classes("port-name", port.type, port.position, port.spare && "spare")}
          style={{ ...style, marginTop: row > 0 ? 8 + row * 14 : undefined }}
        >
          {port.label}
        </span>
      )}
      {port.type === "source" && (
        <button
          type="button"
          className={classes("plus nodrag", main ? "after" : "below", main && !port.connected && "open")}
          style={style}
          tabIndex={-1}
          aria-label={`Add after ${title}${main ? "" : ` (${port.id})`}`}
          onClick={offer}
        >
          +
        </button>
      )}
    </>
  );
}

const ShapeCard = memo(function ShapeCard({ id, data }: { id: string; data: ShapeData }): ReactNode {
  const targeted = useCanvas((state) => state.dropTarget === id || state.spotlit === id);
  const lit = useShapeLighting(id);
  const faulty = data.diagnostics.some(({ severity }) => severity === "error");
  const inputsBelow = data.ports.filter(({ type, position }) => type === "target" && position === Position.Bottom);
  return (
    <div
      className={classes("shape", faulty && "faulty", data.waiting && "waiting", targeted && "targeted")}
      data-family={data.family}
      data-lit={lit}
      data-testid={`shape-${id}`}
    >
      <div className="shape-text">
        <div className="shape-title" title={data.title}>
          {breakable(data.title)}
        </div>
        <span className="tile">
          <Icon name={data.icon} size={14} />
        </span>
        <div className="shape-summary" title={data.summary}>
          {breakable(data.summary)}
        </div>
      </div>
      {data.counts && <Counts {...data.counts} />}
      {data.ports.map((port) => (
        <PortHandle
          key={`${port.type} ${port.id}`}
          port={port}
          shape={id}
          title={data.title}
          row={inputsBelow.indexOf(port)}
        />
      ))}
      {data.grows && (
        <button
          type="button"
          className="add-branch nodrag"
          tabIndex={-1}
          onClick={(event) => {
            event.stopPropagation();
            if (data.grows === "branch") branch(id);
            else offerPath(id);
          }}
        >
          <span aria-hidden>+ </span>Add {data.grows}
        </button>
      )}
      <ShapeBadges id={id} />
      <Marker diagnostics={data.diagnostics} />
    </div>
  );
});

const LABEL_PADDING: [number, number] = [5, 2];

type Ends = Parameters<typeof getBezierPath>[0] & Pick<EdgeProps, "sourceHandleId">;

export function connectorPath(ends: Ends, carries = false): ReturnType<typeof getBezierPath> {
  return ends.sourceHandleId === MAIN && carries && ends.targetX > ends.sourceX
    ? getBezierPath(ends)
    : getSmoothStepPath({ ...ends, borderRadius: 12, offset: ends.sourceY < ends.targetY && !carries ? 30 : 14 });
}

function Connector({ id, label, data, ...ends }: EdgeProps<LinkEdge>): ReactNode {
  const targeted = useCanvas((state) => state.dropTarget === id);
  const lit = useLinkLighting(data?.link);
  const [path, labelX, labelY] = connectorPath(ends, data?.carries);
  return (
    <BaseEdge
      {...{ path, label, labelX, labelY }}
      labelBgPadding={LABEL_PADDING}
      labelBgBorderRadius={8}
      className={targeted ? "targeted" : undefined}
      data-lit={lit}
      interactionWidth={24}
    />
  );
}

export const NODE_TYPES = {
  shape: ({ id, data }: NodeProps<ShapeNode>): ReactNode => <ShapeCard id={id} data={data} />,
  note: ({ id, data }: NodeProps<NoteNode>): ReactNode => (
    <div className="canvas-note" data-testid={`shape-${id}`}>
      {data.text || "An empty note"}
    </div>
  ),
};

export const EDGE_TYPES = { link: memo(Connector), back: memo(WayBack) };
