import { useVirtualizer, type VirtualItem, type Virtualizer } from "@tanstack/react-virtual";
import type { RefObject } from "react";

export const ROW_HEIGHT = 27;

interface RowsInSight {
  rows: Virtualizer<HTMLElement, Element>;
  items: VirtualItem[];
  /** The heights that stand in for the rows out of sight. */
  above: number;
  below: number;
}

/** `extraHead` is the height of what the heading has besides its one row. */
export function useRowsInSight(scroller: RefObject<HTMLElement | null>, count: number, extraHead = 0): RowsInSight {
  const rows = useVirtualizer({
    getScrollElement: () => scroller.current,
    useFlushSync: false,
    count,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
    scrollPaddingEnd: ROW_HEIGHT + extraHead,
  });
  const items = rows.getVirtualItems();
  return { rows, items, above: items[0]?.start ?? 0, below: rows.getTotalSize() - (items.at(-1)?.end ?? 0) };
}
