/** A business rule that was opened from a shape is previewed at that shape, on the record that was selected there. */

import { create } from "zustand";
import { useSelectedRecord } from "../preview/selection";
import { useSession } from "../store/session";

interface Origin {
  /** `RULE_ID/SHAPE` */
  place: string;
  row: number;
}

const useOrigins = create<Record<string, Origin | undefined>>(() => ({}));

export const originOf = (ruleId: string): Origin | undefined => useOrigins.getState()[ruleId];
export const useOrigin = (ruleId: string): Origin | undefined => useOrigins((all) => all[ruleId]);
export const forgetOrigin = (ruleId: string): void => useOrigins.setState({ [ruleId]: undefined });

useSession.subscribe(({ activeId }, { activeId: leftId, analyses, selection }) => {
  if (activeId === null || leftId === null || activeId === leftId) return;
  const callers = analyses[leftId]?.shapes.filter(({ opens }) => opens === activeId) ?? [];
  const shape = callers.find(({ id }) => selection.includes(id)) ?? callers[0];
  if (!shape) return;
  const selected = useSelectedRecord.getState();
  const row = selected?.ruleId === leftId && selected.shapeId === shape.id ? selected.number - 1 : 0;
  useOrigins.setState({ [activeId]: { place: `${leftId}/${shape.id}`, row } });
});
