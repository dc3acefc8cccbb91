import type { ReactNode } from "react";
import { IconButton } from "../ui";
import { formatCount } from "./columns";

export const PAGE_SIZE = 100;

interface PagerProps {
  offset: number;
  shown: number;
  more: boolean;
  onChange(offset: number): void;
}

export function Pager({ offset, shown, more, onChange }: PagerProps): ReactNode {
  if (offset === 0 && !more) return null;
  return (
    <span className="pager">
      <span className="muted">
        {formatCount(offset + 1)}–{formatCount(offset + shown)}
      </span>
      <IconButton
        small
        icon="chevron-left"
        label="Previous page"
        disabled={offset === 0}
        onClick={() => onChange(offset - PAGE_SIZE)}
      />
      <IconButton
        small
        icon="chevron-right"
        label="Next page"
        disabled={!more}
        onClick={() => onChange(offset + PAGE_SIZE)}
      />
    </span>
  );
}
