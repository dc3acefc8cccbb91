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

export function useRowsInSight(scroller: RefObject<HTMLElement | null>, count: number): RowsInSight {
  const rows = useVirtualizer({
    getScrollElement: () => scroller.current,
    useFlushSync: false,
    count,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
    scrollPaddingEnd: ROW_HEIGHT,
  });
  const items = rows.getVirtualItems();
  return { rows, items, above: items[0]?.start ?? 0, below: rows.getTotalSize() - (items.at(-1)?.end ?? 0) };
}
