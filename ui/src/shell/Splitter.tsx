import type { KeyboardEvent, PointerEvent, ReactNode } from "react";
import { useSession, type Workspace } from "../store/session";

const BELOW = { min: 120, max: 900, grow: "ArrowUp", shrink: "ArrowDown" };
const PANES = {
  left: { label: "Explorer width", min: 188, max: 420, grow: "ArrowRight", shrink: "ArrowLeft" },
  right: { label: "Properties width", min: 280, max: 720, grow: "ArrowLeft", shrink: "ArrowRight" },
  bottom: { label: "Bottom pane height", ...BELOW },
  why: { label: "Why? and funnel height", ...BELOW },
  bench: { label: "Test bench height", ...BELOW },
};
const KEY_STEP = 24;
/** Sizes are those in a window as large as this. In a smaller one the panes shrink, which leaves the canvas its share. */
const FULL = { width: 1280, height: 800 };

type Pane = keyof Workspace["sizes"];

const isBeside = (pane: Pane): pane is "left" | "right" => pane === "left" || pane === "right";

/** The pane's width or height, as a CSS length. */
export function usePaneSize(pane: Pane): string {
  const size = useSession((state) => state.sizes[pane]);
  const share = isBeside(pane) ? `${(100 * size) / FULL.width}vw` : `${(100 * size) / FULL.height}vh`;
  return `clamp(${PANES[pane].min}px, ${share}, ${size}px)`;
}

export function Splitter({ pane }: { pane: Pane }): ReactNode {
  const { label, min, max, grow, shrink } = PANES[pane];
  const side = isBeside(pane) ? pane : "bottom";
  const size = useSession((state) => state.sizes[pane]);
  const resize = (wanted: number): void =>
    useSession.setState(({ sizes }) => ({
      sizes: { ...sizes, [pane]: Math.round(Math.min(Math.max(wanted, min), max)) },
    }));
  const drag = ({ currentTarget, pointerId, clientX, clientY }: PointerEvent): void => {
    const scale = Math.min(1, isBeside(pane) ? innerWidth / FULL.width : innerHeight / FULL.height);
    if (currentTarget.hasPointerCapture(pointerId))
      resize({ left: clientX, right: innerWidth - clientX, bottom: innerHeight - clientY }[side] / scale);
  };
  const press = ({ key }: KeyboardEvent): void => {
    if (key === grow || key === shrink) resize(size + (key === grow ? KEY_STEP : -KEY_STEP));
  };
  return (
    <hr
      className={`splitter ${side}`}
      tabIndex={0}
      aria-label={label}
      aria-orientation={side === "bottom" ? "horizontal" : "vertical"}
      aria-valuenow={size}
      aria-valuemin={min}
      aria-valuemax={max}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={drag}
      onKeyDown={press}
    />
  );
}
