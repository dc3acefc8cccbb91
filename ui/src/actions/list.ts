/** Every action of the window, and the menus and the command palette that show them. */

import { backend } from "../api";
import { CANVAS_ACTIONS as canvas } from "../canvas/actions";
import { activeGraph, activeId, activeRule, kindItem } from "../canvas/commands";
import { addFileSource } from "../canvas/sources";
import { canCompare, compareRecords } from "../compare";
import { addableKinds } from "../graph/adding";
import { HISTORY_ACTIONS as past } from "../history/actions";
import { createRule, saveAll } from "../project";
import { chooseProject, newProject, showWelcome } from "../project/open";
import { openProjectSettings } from "../project/ruleCommands";
import { exportRules, importFile, importFolder } from "../project/transfer";
import { RULE_NAME_ACTIONS } from "../rename/actions";
import { cyclePanes } from "../shell/panes";
import { trialOf } from "../shell/trial";
import { changedIds, redo, undo, unsavedIds, useDocument } from "../store/document";
import { iconOf, ruleKind } from "../store/kinds";
import { nameOf, shapesOf, titleOf, typeOf } from "../store/rules";
import {
  type BottomTab,
  closeTab,
  isBrowsable,
  isRunnable,
  openRule,
  showBottom,
  showPreview,
  useSession,
} from "../store/session";
import { promoteRule } from "../targets/PromoteDialog";
import { showTargetSettings } from "../targets/SettingsDialog";
import { canSaveAsTest, saveAsTest } from "../testing/SaveAsTest";
import { hasTests, runAllTests } from "../testing/store";
import { showPicker, toast } from "../ui";
import { funnelTarget, showFunnel, showWhy } from "../why/store";
import { type Action, isEnabled, itemOf } from "./action";

const inProject = (action: Action): Action => ({
  ...action,
  enabled: () => useSession.getState().project !== null && isEnabled(action),
});

/** Says what happened when it happened to a rule that is not on screen. */
function travel(move: () => void, side: "past" | "future", verb: string): void {
  const { rules, [side]: steps } = useDocument.getState();
  move();
  if (!changedIds(rules, useDocument.getState().rules).includes(activeId())) toast(`${verb}: ${steps.at(-1)?.label}`);
}

function cycleTabs(by: number): void {
  const { tabs } = useSession.getState();
  const next = tabs.at((tabs.indexOf(activeId()) + by) % tabs.length);
  if (next !== undefined) openRule(next);
}

const resultsId = (): string | undefined => shapesOf(activeRule()).find(({ kind }) => kind === "results")?.id;
const hasRule = (): boolean => activeRule() !== undefined;
const bottom = (label: string, icon: string, tab: BottomTab, key: string): Action =>
  inProject({ label, icon, keys: [key], run: () => showBottom(tab) });

export const ACTIONS = {
  newProject: { label: "New project", icon: "plus", run: newProject },
  openProject: { label: "Open project…", icon: "folder-open", keys: ["Mod+O"], run: chooseProject },
  welcome: inProject({ label: "Examples and recent projects", icon: "book-open", run: showWelcome }),
  create: inProject({ label: "Create…", icon: "plus", keys: ["Mod+E"], run: () => createRule() }),
  addFile: inProject({ label: "Add a data file…", icon: "file-plus", run: () => addFileSource() }),
  save: inProject({
    label: "Save",
    icon: "save",
    keys: ["Mod+S"],
    enabled: () => unsavedIds().length > 0,
    run: saveAll,
  }),
  import: inProject({ label: "Import…", icon: "download", run: () => importFile() }),
  importFolder: inProject({
    label: "Import a folder…",
    icon: "folder",
    enabled: () => backend.desktop,
    run: importFolder,
  }),
  export: inProject({ label: "Export…", icon: "upload", run: () => exportRules(hasRule() ? activeId() : null) }),
  settings: inProject({ label: "Project settings", icon: "settings", keys: ["Mod+,"], run: openProjectSettings }),
  targetSettings: inProject({ label: "Values and secrets…", icon: "key-round", run: showTargetSettings }),
  promote: inProject({ label: "Promote…", icon: "arrow-up", enabled: hasRule, run: () => promoteRule(activeId()) }),
  undo: inProject({
    label: "Undo",
    icon: "undo-2",
    keys: ["Mod+Z"],
    enabled: () => useDocument.getState().past.length > 0,
    run: () => travel(undo, "past", "Undone"),
  }),
  redo: inProject({
    label: "Redo",
    icon: "redo-2",
    keys: ["Mod+Shift+Z", "Mod+Y"],
    enabled: () => useDocument.getState().future.length > 0,
    run: () => travel(redo, "future", "Redone"),
  }),
  run: inProject({
    label: "Run…",
    icon: "play",
    keys: ["Mod+Enter"],
    enabled: () => isRunnable(activeRule()),
    run: () => useSession.setState({ runDialog: activeId() }),
  }),
  saveAsTest: inProject({
    label: "Save the preview as a test",
    icon: "flask-conical",
    enabled: canSaveAsTest,
    run: saveAsTest,
  }),
  runTests: inProject({ label: "Run all tests", icon: "list-checks", enabled: hasTests, run: runAllTests }),
  whatIf: inProject({
    label: "What changes?",
    icon: "arrow-left-right",
    enabled: () => canCompare(useSession.getState().activeId),
    run: () => compareRecords(activeId()),
  }),
  browse: inProject({
    label: "Browse records",
    icon: "table",
    keys: ["Mod+Enter"],
    enabled: () => isBrowsable(activeRule()),
    run: () => showPreview(activeId(), null),
  }),
  commands: inProject({ label: "Search and commands", icon: "search", keys: ["Mod+K"], run: showCommands }),
  showPreview: bottom("Show Preview", "eye", "preview", "Mod+1"),
  showProblems: bottom("Show Problems", "circle-alert", "problems", "Mod+2"),
  showRuns: bottom("Show Runs", "history", "runs", "Mod+3"),
  tryOut: inProject({
    label: "Try it",
    icon: "flask-conical",
    keys: ["Mod+4", "Mod+Enter"],
    enabled: () => trialOf(useSession.getState(), activeRule()) !== undefined,
    run: () => showBottom("try"),
  }),
  why: inProject({ label: "Why?", icon: "circle-help", keys: ["Mod+Shift+Y"], run: showWhy }),
  funnel: inProject({ label: "Funnel", icon: "funnel", enabled: () => funnelTarget() !== undefined, run: showFunnel }),
  showResults: inProject({
    label: "Preview the results",
    icon: "eye",
    keys: ["Mod+Enter"],
    enabled: () => resultsId() !== undefined,
    run: () => showPreview(activeId(), resultsId() ?? null),
  }),
  bottomPane: inProject({
    label: "Bottom pane",
    icon: "panel-bottom",
    keys: ["Mod+J"],
    run: () => useSession.setState(({ bottomOpen }) => ({ bottomOpen: !bottomOpen })),
  }),
  nextPane: inProject({ label: "Next pane", icon: "arrow-right", keys: ["F6"], run: () => cyclePanes(1) }),
  previousPane: inProject({
    label: "Previous pane",
    icon: "arrow-left",
    keys: ["Shift+F6"],
    run: () => cyclePanes(-1),
  }),
  nextTab: inProject({
    label: "Next tab",
    icon: "chevron-right",
    keys: ["Mod+PageDown"],
    enabled: hasRule,
    run: () => cycleTabs(1),
  }),
  previousTab: inProject({
    label: "Previous tab",
    icon: "chevron-left",
    keys: ["Mod+PageUp"],
    enabled: hasRule,
    run: () => cycleTabs(-1),
  }),
  closeTab: inProject({
    label: "Close tab",
    icon: "x",
    keys: ["Mod+W"],
    enabled: hasRule,
    run: () => closeTab(activeId()),
  }),
} satisfies Record<string, Action>;

const app = ACTIONS;

export const MENUS: Record<string, Action[][]> = {
  File: [
    [app.newProject, app.openProject, app.welcome],
    [app.create, app.addFile, app.save],
    [app.import, app.importFolder, app.export, past.svg, past.png],
    [past.history, past.deleted, past.folder],
    [app.promote, app.targetSettings, app.settings],
  ],
  Edit: [
    [app.undo, app.redo],
    [canvas.cut, canvas.copy, canvas.paste, canvas.duplicate, canvas.delete],
    [canvas.selectAll, canvas.boxSelect],
    RULE_NAME_ACTIONS,
  ],
  View: [
    [app.commands],
    [canvas.zoomIn, canvas.zoomOut, canvas.fit, canvas.minimap],
    [app.showPreview, app.showProblems, app.showRuns, app.bottomPane],
    [app.nextPane, app.previousPane],
    [app.nextTab, app.previousTab, app.closeTab],
  ],
  Flow: [
    [app.run, app.browse, app.tryOut, canvas.preview, app.showResults, app.why, app.funnel],
    [app.whatIf, app.saveAsTest, app.runTests],
    [canvas.addShape, canvas.addBranch, canvas.addPath, canvas.addNote, canvas.connect, canvas.disconnect],
    [canvas.properties, canvas.openRule, canvas.fix, canvas.tidy],
  ],
};

export const MENU_ACTIONS: Action[] = Object.values(MENUS).flat(2);

function showCommands(): void {
  const rules = Object.entries(useDocument.getState().rules).map(([id, rule]) => ({
    label: titleOf(rule),
    detail: ruleKind(typeOf(rule))?.label,
    alias: nameOf(rule),
    icon: iconOf(rule),
    run: () => openRule(id),
  }));
  const shapes = addableKinds(activeGraph()).map((kind) => ({ ...kindItem(kind), label: `Add ${kind.label}` }));
  const actions = MENU_ACTIONS.filter((action) => isEnabled(action) && action.run !== showCommands).map(itemOf);
  showPicker("Search rules and commands", [...rules, ...shapes, ...actions]);
}
