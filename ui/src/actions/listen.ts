/** The window's keys, pastes and file drops. */

import { backend, type ChosenFile } from "../api";
import { CANVAS_KEYS } from "../canvas/actions";
import { paste } from "../canvas/clipboard";
import { addFileSource } from "../canvas/sources";
import { useCanvas } from "../canvas/view";
import type { Point } from "../graph/graph";
import { newProject } from "../project/open";
import { importFile } from "../project/transfer";
import { useSession } from "../store/session";
import { chordOf, isEnabled, perform } from "./action";
import { ACTIONS, MENU_ACTIONS } from "./list";

const RELOAD_KEYS = ["F5", "Mod+F5", "Mod+R", "Mod+Shift+R"];

const focusIsIn = (selector: string): boolean => document.activeElement?.closest(selector) != null;

/** The canvas gets keys and pastes unless the focus is in a pane that has uses of its own for them. */
const focusIsOnCanvas = (): boolean =>
  !focusIsIn(".explorer, .palette input, .properties, .bottom-pane, .splitter, [role=menubar], [role=dialog]");

function takesPaste(): boolean {
  const { project, activeId } = useSession.getState();
  const aimed = focusIsOnCanvas() || focusIsIn(".explorer button");
  return aimed && project !== null && (activeId === null || useCanvas.getState().element !== null);
}

function onKeyDown(event: KeyboardEvent): void {
  const chord = chordOf(event);
  if (backend.desktop && RELOAD_KEYS.includes(chord)) event.preventDefault();
  if (event.defaultPrevented || focusIsIn("[role=dialog], [role=menu], [role=listbox]")) return;
  const bound = [...MENU_ACTIONS, ...CANVAS_KEYS].filter(
    ({ keys, nativeKeys }) => !nativeKeys && keys?.includes(chord),
  );
  const action = bound.find(isEnabled) ?? bound[0];
  if (!action) return;
  const copiesText = chord === "Mod+C" && getSelection()?.isCollapsed === false;
  const pressesButton = chord === "Enter" && focusIsIn("button, a");
  const onCanvas = useCanvas.getState().element !== null && focusIsOnCanvas();
  if (action.scope === "canvas" && (!onCanvas || copiesText || pressesButton)) return;
  if (action === ACTIONS.undo && focusIsIn("[type=search]")) return;
  event.preventDefault();
  if (isEnabled(action)) void perform(action);
}

function onPaste(event: ClipboardEvent): void {
  if (!takesPaste()) return;
  event.preventDefault();
  const text = event.clipboardData?.getData("text/plain") ?? "";
  void perform({ run: () => paste(text) });
}

async function takeFiles(files: ChosenFile[], at: Point): Promise<void> {
  if (useSession.getState().project === null) await newProject();
  for (const [index, file] of files.entries()) {
    if (file.name.toLowerCase().endsWith(".flow.json")) await importFile(file);
    else await addFileSource(file, index === 0 ? at : undefined);
  }
}

export function listenToWindow(): void {
  window.addEventListener("keydown", onKeyDown);
  document.addEventListener("paste", onPaste);
  // Outside a text field, WebKit pastes only for a page that cancels this event.
  document.addEventListener("beforepaste", (event) => takesPaste() && event.preventDefault());
  document.addEventListener("contextmenu", (event) => {
    const inText = event.target instanceof Element && event.target.closest("input, textarea, [contenteditable=true]");
    if (!inText) event.preventDefault();
  });
  backend.onFileDrop({
    hover: (over) => document.body.classList.toggle("file-over", over),
    drop: (files, at) => void perform({ run: () => takeFiles(files, at) }),
  });
}
