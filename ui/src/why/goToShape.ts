import { activeGraph } from "../canvas/commands";
import { reveal } from "../canvas/view";
import { getRule } from "../store/document";
import { shapeOf } from "../store/rules";
import { openRule, select, useSession } from "../store/session";

/** Opens the rule and selects the shape, and leaves the focus where it is. */
export function goToShape(ruleId: string, shape: string): void {
  if (!shapeOf(getRule(ruleId), shape)) return;
  const isOpen = useSession.getState().activeId === ruleId;
  openRule(ruleId);
  select([shape]);
  if (isOpen) reveal(activeGraph(), [shape]);
}
