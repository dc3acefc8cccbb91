/** What the window shows, and what the backend last said about the rules. None of it is undone. */

import { create } from "zustand";
import type { Result } from "../api";
import type { Analysis, CountsView, Diagnostic, Palette } from "../api/generated";
import { isBuiltIn, type Rule, typeOf } from "./rules";

export type BottomTab = "preview" | "why" | "funnel" | "problems" | "runs" | "try" | "uses";

export interface Viewport {
  x: number;
  y: number;
  zoom: number;
}

/** The part that comes back at the next start. */
export interface Workspace {
  tabs: string[];
  activeId: string | null;
  bottomTab: BottomTab;
  bottomOpen: boolean;
  sizes: { left: number; right: number; bottom: number; bench: number; why: number };
  viewports: Record<string, Viewport>;
  groupBy: "type" | "class";
  minimap: boolean;
  /** The rules that renames have changed. Saving one of them saves them all. */
  savedTogether: string[];
}

export interface Session extends Workspace {
  project: { path: string; name: string; target: string; targets: string[] } | null;
  palette: Palette;
  /** By rule id, for the rules that have been open. */
  analyses: Record<string, Analysis>;
  overview: Record<string, Result<"overview">[number]>;
  problems: Diagnostic[];
  /** The selected shapes of the active rule. */
  selection: string[];
  /** A request to put the cursor in a field ("" for the first). The form that does so sets it back to null. */
  focusedField: { ruleId: string; shapeId: string | null; field: string } | null;
  /** Without a shape, a data set or report to browse. */
  previewTarget: { ruleId: string; shapeId: string | null } | null;
  /** What the shapes show, by rule id. */
  counts: Record<string, CountsView[] | undefined>;
  /** The flow that the Run dialog is open for. */
  runDialog: string | null;
}

export const NEW_WORKSPACE: Workspace = {
  tabs: [],
  activeId: null,
  bottomTab: "preview",
  bottomOpen: true,
  sizes: { left: 204, right: 320, bottom: 274, bench: 400, why: 350 },
  viewports: {},
  groupBy: "type",
  minimap: true,
  savedTogether: [],
};

export const NO_PROJECT: Omit<Session, "palette"> = {
  ...NEW_WORKSPACE,
  project: null,
  analyses: {},
  overview: {},
  problems: [],
  selection: [],
  focusedField: null,
  previewTarget: null,
  counts: {},
  runDialog: null,
};

export const useSession = create<Session>(() => ({
  ...NO_PROJECT,
  palette: { shapes: [], data_sets: [], rule_types: [], header: null },
}));

/** Differs for each project and target. */
export const placeOf = ({ project }: Session): string | undefined =>
  project ? `${project.target} ${project.path}` : undefined;

export const isRunnable = (rule: Rule | undefined): boolean => ["data_flow", "activity"].includes(typeOf(rule));

const NO_DIAGNOSTICS: Diagnostic[] = [];

export const usePalette = (): Palette => useSession((state) => state.palette);
export const useAnalysis = (id: string): Analysis | undefined => useSession((state) => state.analyses[id]);
export const useDiagnostics = (id: string): Diagnostic[] => useAnalysis(id)?.diagnostics ?? NO_DIAGNOSTICS;
export const useLocked = (id: string): boolean => useSession((state) => state.overview[id]?.locked ?? false);

export function openRule(id: string): void {
  if (isBuiltIn(id)) {
    showPreview(id, null);
    return;
  }
  useSession.setState(({ tabs, activeId, selection }) => ({
    tabs: tabs.includes(id) ? tabs : [...tabs, id],
    activeId: id,
    selection: activeId === id ? selection : [],
  }));
}

export function closeTab(id: string): void {
  useSession.setState(({ tabs, activeId }) => {
    const left = tabs.filter((tab) => tab !== id);
    if (activeId !== id) return { tabs: left };
    return { tabs: left, activeId: left[tabs.indexOf(id)] ?? left.at(-1) ?? null, selection: [] };
  });
}

export const select = (selection: string[]): void => useSession.setState({ selection });
export const showBottom = (bottomTab: BottomTab): void => useSession.setState({ bottomTab, bottomOpen: true });

/** Opens the rule, selects the shape and puts the cursor in the field. */
export function goToField(ruleId: string, shapeId: string | null, field: string | null): void {
  openRule(ruleId);
  useSession.setState({
    selection: shapeId === null ? [] : [shapeId],
    focusedField: { ruleId, shapeId, field: field ?? "" },
  });
}

export function showPreview(ruleId: string, shapeId: string | null): void {
  useSession.setState({ previewTarget: { ruleId, shapeId } });
  showBottom("preview");
}

/** Puts a run's counts on the shapes, or takes them off. */
export function showCounts(ruleId: string, counts: CountsView[] | undefined): void {
  useSession.setState((state) => ({ counts: { ...state.counts, [ruleId]: counts } }));
}

export const isBrowsable = (rule: Rule | undefined): boolean =>
  ["data_set", "report", "case_type"].includes(typeOf(rule));
