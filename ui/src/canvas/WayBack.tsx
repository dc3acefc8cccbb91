/** A retry's way back to its target. It is a setting and no connector, so it can't be selected or dropped on. */

import type { EdgeProps } from "@xyflow/react";
import type { ReactNode } from "react";
import { SHAPE } from "../graph/layout";

const ARROW = 7;
const LEAST_BOW = 44;
/** Keeps it clear of the ports in the middle of a shape's lower edge. */
const INSET = SHAPE.width / 4;

export function WayBack({
  sourceX,
  sourceY,
  targetX,
  targetY,
}: Pick<EdgeProps, `${"source" | "target"}${"X" | "Y"}`>): ReactNode {
  // It goes round the side on which the retry lies, where it crosses the fewest connectors.
  const side = sourceY > targetY + SHAPE.height / 2 ? 1 : -1;
  const [fromX, fromY] = [sourceX - SHAPE.width + INSET, sourceY + (side * SHAPE.height) / 2];
  const [toX, tipY] = [targetX + INSET, targetY + (side * SHAPE.height) / 2];
  const toY = tipY + side * ARROW;
  const bow = fromY + side * (LEAST_BOW + Math.abs(fromX - toX) / 16);
  return (
    <g className="way-back" data-testid="way-back">
      <path d={`M${fromX} ${fromY} C${fromX} ${bow} ${toX} ${bow} ${toX} ${toY}`} />
      <polygon points={`${toX},${tipY} ${toX - 4.5},${toY} ${toX + 4.5},${toY}`} />
    </g>
  );
}
