/** The bottom pane's last tab, which tries the open rule out in the way that suits it. */

import { useDocument } from "../store/document";
import { isSendable, type Rule, typeOf } from "../store/rules";
import { type Session, useSession } from "../store/session";

type Trial = "bench" | "call";

export function trialOf({ activeId, analyses }: Session, rule: Rule | undefined): Trial | undefined {
  if (typeOf(rule) === "event_strategy") return "bench";
  return isSendable(rule) || analyses[activeId ?? ""]?.run_kind === "single_case" ? "call" : undefined;
}

export function useTrial(): Trial | undefined {
  const id = useSession((state) => state.activeId);
  const rule = useDocument((state) => state.rules[id ?? ""]);
  return useSession((state) => trialOf(state, rule));
}

/** The test bench, Why? and the funnel need more room than the other tabs, so they have heights of their own. */
export function useBottomSize(): "bottom" | "bench" | "why" {
  const tab = useSession((state) => state.bottomTab);
  const trial = useTrial();
  if (tab === "why" || tab === "funnel") return "why";
  return trial === "bench" && tab === "try" ? "bench" : "bottom";
}
