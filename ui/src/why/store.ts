/** What Why? has been asked, and whom each strategy's funnel counts. */

import { create } from "zustand";
import type { Audience, Question } from "../api/generated";
import { getRule } from "../store/document";
import { isGraph } from "../store/kinds";
import { nameOf, shapeOf, typeOf } from "../store/rules";
import { openRule, placeOf, showBottom, useSession } from "../store/session";

export interface Asked {
  ruleId: string;
  question: Question;
}

interface WhyState {
  asked: Asked | null;
  /** The rules that the answer goes through. It stays in view while they are opened. */
  through: string[];
  /** The record that is selected in Preview. */
  picked: Asked | null;
  /** By the strategy's id. */
  audiences: Record<string, Audience>;
}

const NOTHING: WhyState = { asked: null, through: [], picked: null, audiences: {} };

export const useWhy = create<WhyState>(() => NOTHING);

useSession.subscribe((now, before) => {
  if (placeOf(now) !== placeOf(before)) useWhy.setState(NOTHING);
  // Beside a rule without shapes an empty Why? can do nothing, and it is tall.
  const hasOpened = now.activeId !== before.activeId && now.bottomTab === "why" && before.bottomTab === "why";
  if (hasOpened && !useWhy.getState().asked && !isGraph(getRule(now.activeId)))
    useSession.setState({ bottomTab: "preview" });
});

export function askWhy(asked: Asked | null): void {
  useWhy.setState((was) => ({ asked, through: was.asked?.ruleId === asked?.ruleId ? was.through : [] }));
  showBottom("why");
}

/** About the record that is selected in Preview or, without one, just the pane. */
export function showWhy(): void {
  const { picked } = useWhy.getState();
  if (picked) askWhy(picked);
  else showBottom("why");
}

export const chooseAudience = (ruleId: string, audience: Audience): void =>
  useWhy.setState(({ audiences }) => ({ audiences: { ...audiences, [ruleId]: audience } }));

/** The strategy that is open, or the one that the selected shape of a flow runs, for that flow's records. */
export function funnelTarget(): { ruleId: string; audience?: Audience } | undefined {
  const { activeId, selection, analyses } = useSession.getState();
  const rule = getRule(activeId);
  if (activeId === null) return undefined;
  if (typeOf(rule) === "strategy") return { ruleId: activeId };
  const ruleId = analyses[activeId]?.shapes.find(({ id }) => id === selection[0])?.opens;
  const runsOne = shapeOf(rule, selection[0])?.kind === "strategy";
  return ruleId && runsOne ? { ruleId, audience: { flow: nameOf(rule) } } : undefined;
}

export function showFunnel(): void {
  const target = funnelTarget();
  if (!target) return;
  if (target.audience) chooseAudience(target.ruleId, target.audience);
  openRule(target.ruleId);
  showBottom("funnel");
}
