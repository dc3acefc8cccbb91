import type { KeyboardEvent, PointerEvent, ReactNode } from "react";
import { Icon } from "../ui";

/** A gap in a list: before the item at `index`, or at its end. */
export interface Place {
  list: string;
  index: number;
}

/** The attributes of an element that an item can be dropped on. */
export const dropPlace = (list: string, index: number) => ({ "data-list": list, "data-index": index });

/** A copy with the item at `from` put into the gap before `to`. */
export function moved<T>(items: T[], from: number, to: number): T[] {
  return items.toSpliced(from, 1).toSpliced(to > from ? to - 1 : to, 0, ...items.slice(from, from + 1));
}

/** Focuses a control in a list's row once the row has been drawn. */
export function focusRow({ list, index }: Place, control: string): void {
  requestAnimationFrame(() => {
    const row = document.querySelector(`[data-list="${CSS.escape(list)}"][data-index="${index}"]`);
    const found = [...(row?.querySelectorAll<HTMLElement>(control) ?? [])];
    const target = found.find((one) => one.closest("[data-list]") === row);
    target?.focus();
    if (target instanceof HTMLInputElement) target.select();
  });
}

interface HandleProps extends Place {
  label: string;
  count: number;
  /** Gives where the item is afterwards, if that can be another list. */
  onMove(to: Place): Place | undefined;
  accepts?(list: string): boolean;
  /** Where the left and right arrow keys lead. */
  sideways?: { ArrowLeft?: Place; ArrowRight?: Place };
}

/** Moves its row by dragging or by the arrow keys. Pointer events are used because the window takes drag events. */
export function Handle({
  label,
  list,
  index,
  count,
  onMove,
  accepts = (other) => other === list,
  sideways,
}: HandleProps): ReactNode {
  const move = (to: Place): void => {
    if (to.list === list && (to.index === index || to.index === index + 1)) return;
    focusRow(onMove(to) ?? { list, index: to.index > index ? to.index - 1 : to.index }, ".handle");
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const places: Record<string, Place | undefined> = {
      ArrowUp: { list, index: Math.max(0, index - 1) },
      ArrowDown: { list, index: Math.min(count, index + 2) },
      ...sideways,
    };
    const to = places[event.key];
    if (!to) return;
    event.preventDefault();
    move(to);
  };

  const onPointerDown = ({ currentTarget: handle, button, pointerId }: PointerEvent<HTMLElement>): void => {
    if (button !== 0 || handle.matches(":disabled")) return;
    const dragged = handle.closest("[data-list]");
    const drag = new AbortController();
    let over: HTMLElement | undefined;
    const follow = ({ clientX, clientY }: globalThis.PointerEvent): void => {
      over?.removeAttribute("data-drop");
      over = document
        .elementsFromPoint(clientX, clientY)
        .filter((element) => element instanceof HTMLElement)
        .find(({ dataset }) => dataset.list !== undefined && accepts(dataset.list));
      if (!over) return;
      const { top, height } = over.getBoundingClientRect();
      over.dataset.drop = clientY > top + height / 2 && over.querySelector(".handle") ? "after" : "before";
      dragged?.setAttribute("data-dragged", "");
    };
    const end = ({ type }: Event): void => {
      drag.abort();
      const { list: into, index: at, drop } = { ...over?.dataset };
      over?.removeAttribute("data-drop");
      dragged?.removeAttribute("data-dragged");
      if (type === "pointerup" && into !== undefined)
        move({ list: into, index: Number(at) + Number(drop === "after") });
    };
    handle.setPointerCapture(pointerId);
    handle.addEventListener("pointermove", follow, drag);
    handle.addEventListener("pointerup", end, drag);
    handle.addEventListener("pointercancel", end, drag);
  };

  return (
    <button
      type="button"
      className="handle"
      aria-label={`Move ${label}`}
      title="Drag to move, or use the arrow keys"
      onKeyDown={onKeyDown}
      onPointerDown={onPointerDown}
    >
      <Icon name="grip-vertical" size={13} />
    </button>
  );
}
