import type { KeyboardEvent, PointerEvent, ReactNode } from "react";
import { useSession, type Workspace } from "../store/session";

const BELOW = { min: 120, max: 900, grow: "ArrowUp", shrink: "ArrowDown" };
const PANES = {
  left: { label: "Explorer width", min: 160, max: 420, grow: "ArrowRight", shrink: "ArrowLeft" },
  right: { label: "Properties width", min: 280, max: 720, grow: "ArrowLeft", shrink: "ArrowRight" },
  bottom: { label: "Bottom pane height", ...BELOW },
  why: { label: "Why? and funnel height", ...BELOW },
  bench: { label: "Test bench height", ...BELOW },
};
const KEY_STEP = 24;

export function Splitter({ pane }: { pane: keyof Workspace["sizes"] }): ReactNode {
  const { label, min, max, grow, shrink } = PANES[pane];
  const side = pane === "left" || pane === "right" ? pane : "bottom";
  const size = useSession((state) => state.sizes[pane]);
  const resize = (wanted: number): void =>
    useSession.setState(({ sizes }) => ({
      sizes: { ...sizes, [pane]: Math.round(Math.min(Math.max(wanted, min), max)) },
    }));
  const drag = ({ currentTarget, pointerId, clientX, clientY }: PointerEvent): void => {
    if (currentTarget.hasPointerCapture(pointerId))
      resize({ left: clientX, right: innerWidth - clientX, bottom: innerHeight - clientY }[side]);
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
