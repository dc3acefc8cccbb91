/** The lists of the left pane. */

import type { ComponentProps, KeyboardEvent, ReactNode } from "react";
import { Icon } from "./Icon";

interface RowGroupProps {
  title: string;
  open: boolean;
  onToggle(): void;
  headingProps?: ComponentProps<"button">;
  children: ReactNode;
}

export function RowGroup({ title, open, onToggle, headingProps, children }: RowGroupProps): ReactNode {
  return (
    <div>
      <button type="button" className="rule-group" aria-expanded={open} onClick={onToggle} {...headingProps}>
        <span className="truncate">{title}</span>
        <Icon name={open ? "chevron-down" : "chevron-right"} size={12} />
      </button>
      <ul aria-label={title} hidden={!open}>
        {children}
      </ul>
    </div>
  );
}

/** The up and down arrows go through a pane's search box, headings and rows. */
export function moveThroughRows(event: KeyboardEvent<HTMLElement>): void {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  event.preventDefault();
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>("input, button.rule-group, li button")];
  const shown = stops.filter((stop) => !stop.closest("[hidden]"));
  shown[shown.indexOf(event.target as HTMLElement) + by]?.focus();
}
