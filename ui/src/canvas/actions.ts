import { type Action, menuOf } from "../actions/action";
import type { Diagnostic } from "../api/generated";
import { SPLIT } from "../graph/adding";
import { FLOW, givesOutput, isEnd, isNote, isSource, type Point } from "../graph/graph";
import { applyFix } from "../project";
import { isGraph, shapeKind } from "../store/kinds";
import type { Shape } from "../store/rules";
import { goToField, openRule, select, showPreview, useSession } from "../store/session";
import { showMenu } from "../ui";
import { copy, cut, duplicate, pasteFromMenu } from "./clipboard";
import * as commands from "./commands";
import { activeGraph, activeId, activeRule, selectedIds, selectedLink, selectedShape } from "./commands";
import { addFileSource } from "./sources";
import { cornerAt, menuPoint, reveal, shapeElement, useCanvas, zoomToFit } from "./view";

type Look = Pick<Action, "label" | "icon" | "keys" | "danger" | "nativeKeys">;

const onCanvas = (look: Look, run: Action["run"], when: () => unknown = () => true): Action => ({
  ...look,
  scope: "canvas",
  enabled: () => isGraph(activeRule()) && Boolean(when()),
  run,
});

/** For exactly one selected shape. */
function onShape(look: Look, run: (shape: Shape) => unknown, when: (shape: Shape) => unknown = () => true): Action {
  const withShape = (use: (shape: Shape) => unknown) => (): unknown => {
    const shape = selectedShape();
    return shape && use(shape);
  };
  return onCanvas(look, withShape(run), withShape(when));
}

const inFlow = (): boolean => activeRule()?.type === FLOW;
const hasSelection = (): boolean => selectedIds().length > 0;

/** The shape's first fault that has a fix, but one in the field that has the focus before any other. */
function fixable({ id }: Shape): Diagnostic | undefined {
  const faults = useSession
    .getState()
    .analyses[activeId()]?.diagnostics.filter(({ shape, fix }) => shape === id && fix);
  const focused = document.activeElement?.closest<HTMLElement>("[data-field]")?.dataset.field;
  return faults?.find(({ field }) => field === focused) ?? faults?.[0];
}

export const CANVAS_ACTIONS = {
  preview: onShape(
    { label: "Preview", icon: "eye", keys: ["P"] },
    ({ id }) => showPreview(activeId(), id),
    (shape) => !isNote(shape),
  ),
  properties: onShape({ label: "Properties", icon: "sliders-horizontal", keys: ["Enter"] }, ({ id }) =>
    goToField(activeId(), id, null),
  ),
  openRule: onShape(
    { label: "Open rule", icon: "external-link", keys: ["O"] },
    ({ id }) => openRule(commands.usedRule(id) ?? ""),
    ({ id }) => commands.usedRule(id),
  ),
  fix: {
    ...onShape(
      { label: "Apply fix", icon: "wand-sparkles", keys: ["Mod+."] },
      (shape) => applyFix(fixable(shape) as Diagnostic),
      fixable,
    ),
    // Its keys also work in the field that has the fault.
    scope: undefined,
  },
  addShape: onCanvas({ label: "Add a shape…", icon: "plus", keys: ["A"] }, () =>
    commands.offerShapes(commands.defaultPlace(), menuPoint(selectedIds()[0])),
  ),
  addBranch: onShape(
    { label: "Add branch", icon: "git-branch", keys: ["B"] },
    ({ id }) => commands.branch(id),
    (shape) => inFlow() && isEnd(shapeKind(shape, activeRule())),
  ),
  addPath: onShape(
    { label: "Add path…", icon: "git-branch" },
    ({ id }) => commands.offerPath(id),
    ({ kind }) => kind === SPLIT,
  ),
  addNote: onCanvas({ label: "Add a note", icon: "sticky-note", keys: ["N"] }, () => commands.addNote()),
  connect: onShape({ label: "Connect to…", icon: "arrow-right", keys: ["C"] }, commands.offerConnections, ({ id }) =>
    givesOutput(activeGraph(), id),
  ),
  disconnect: onShape(
    { label: "Disconnect…", icon: "ban", keys: ["D"] },
    commands.offerDisconnections,
    (shape) => !isNote(shape),
  ),
  cut: onCanvas({ label: "Cut", icon: "scissors", keys: ["Mod+X"] }, cut, hasSelection),
  copy: onCanvas({ label: "Copy", icon: "copy", keys: ["Mod+C"] }, copy, hasSelection),
  paste: onCanvas({ label: "Paste", icon: "clipboard-paste", keys: ["Mod+V"], nativeKeys: true }, pasteFromMenu),
  duplicate: onCanvas({ label: "Duplicate", icon: "copy-plus", keys: ["Mod+D"] }, duplicate, hasSelection),
  delete: onCanvas(
    { label: "Delete", icon: "trash-2", keys: ["Delete", "Backspace"], danger: true },
    commands.deleteSelection,
    () => hasSelection() || selectedLink(),
  ),
  selectAll: onCanvas({ label: "Select all", icon: "square-dashed", keys: ["Mod+A"] }, () =>
    select([...activeGraph().shapes.keys()]),
  ),
  tidy: onCanvas({ label: "Tidy layout", icon: "network", keys: ["T"] }, commands.tidyUp),
  fit: onCanvas({ label: "Zoom to fit", icon: "maximize", keys: ["F"] }, () => zoomToFit(activeGraph())),
  zoomIn: onCanvas({ label: "Zoom in", icon: "zoom-in", keys: ["=", "+", "Shift++"] }, () =>
    useCanvas.getState().flow?.zoomIn(),
  ),
  zoomOut: onCanvas({ label: "Zoom out", icon: "zoom-out", keys: ["-"] }, () => useCanvas.getState().flow?.zoomOut()),
  minimap: onCanvas({ label: "Minimap", icon: "map", keys: ["M"] }, () =>
    useSession.setState(({ minimap }) => ({ minimap: !minimap })),
  ),
  boxSelect: onCanvas({ label: "Drag to select", icon: "square-dashed", keys: ["S"] }, () =>
    useCanvas.setState(({ boxSelect }) => ({ boxSelect: !boxSelect })),
  ),
};

/** The menu of what is selected: shapes, a connector, or else the canvas. */
export function showCanvasMenu(at: Point): void {
  const all = CANVAS_ACTIONS;
  const [shape, link] = [selectedShape(), selectedLink()];
  const here = (action: Action, run: Action["run"]): Action => ({ ...action, run });
  const chooseFile = onCanvas(
    { label: "Choose a file…", icon: "file-plus" },
    () => addFileSource(undefined, at),
    inFlow,
  );
  const adding = [
    all.fix,
    ...(isSource(shapeKind(shape, activeRule())) ? [chooseFile] : []),
    all.addShape,
    all.addBranch,
    all.addPath,
    all.connect,
  ];
  const edits = [all.copy, all.duplicate, all.delete];
  const offer = (): void => commands.offerShapes(link ? { link } : { at: cornerAt(at) }, at);
  if (shape && !isNote(shape)) {
    showMenu(
      "Shape",
      at,
      menuOf(
        [all.preview, all.properties, all.openRule],
        adding.filter((action) => action.enabled?.()),
        edits,
      ),
    );
  } else if (hasSelection()) {
    showMenu("Selection", at, menuOf([all.cut, ...edits]));
  } else if (link) {
    showMenu("Connector", at, menuOf([here(all.addShape, offer), all.delete]));
  } else {
    const adds = [
      here(all.addShape, offer),
      ...(inFlow() ? [chooseFile] : []),
      here(all.addNote, () => commands.addNote(at)),
    ];
    showMenu("Canvas", at, menuOf(adds, [all.paste, all.selectAll], [all.tidy, all.fit]));
  }
}

function step(direction: Point): void {
  commands.selectToward(direction);
  reveal(activeGraph(), selectedIds());
  shapeElement(selectedIds()[0])?.focus({ preventScroll: true });
}

const DIRECTIONS = { Left: { x: -1, y: 0 }, Right: { x: 1, y: 0 }, Up: { x: 0, y: -1 }, Down: { x: 0, y: 1 } };
const NUDGE = 16;

/** These have keys, and no place in a menu. */
export const CANVAS_KEYS: Action[] = [
  onCanvas({ label: "Show menu", keys: ["Shift+F10", "ContextMenu"] }, () =>
    showCanvasMenu(menuPoint(selectedIds()[0])),
  ),
  onCanvas({ label: "Select nothing", keys: ["Escape"] }, () => select([]), hasSelection),
  ...Object.entries(DIRECTIONS).flatMap(([name, { x, y }]) => [
    onCanvas({ label: `Select ${name}`, keys: [`Arrow${name}`] }, () => step({ x, y })),
    onCanvas(
      { label: `Move ${name}`, keys: [`Shift+Arrow${name}`] },
      () => commands.nudge({ x: x * NUDGE, y: y * NUDGE }),
      hasSelection,
    ),
  ]),
];
