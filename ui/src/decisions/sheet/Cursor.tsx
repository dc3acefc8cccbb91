import {
  type ClipboardEvent,
  type CSSProperties,
  type KeyboardEvent,
  type ReactNode,
  type RefObject,
  useLayoutEffect,
  useState,
} from "react";
import { chordOf } from "../../actions/action";
import { showMenu } from "../../ui";
import { fromClipboard, toClipboard } from "./clipboard";
import { at, type Commands, type Spot } from "./commands";

/** The window saves, runs or leaves the rule on these, so what is being typed must be stored first. */
const WINDOW_KEYS = ["Mod+S", "Mod+Enter", "Mod+W", "Mod+PageUp", "Mod+PageDown"];
const PAGE = 10;
const STEPS: Record<string, [down: number, across: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-PAGE, 0],
  PageDown: [PAGE, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

export interface Draft {
  text: string;
  /** Whether the arrow keys move the caret. After typing over a cell, they leave it. */
  inside: boolean;
}

interface Editing {
  draft: Draft | null;
  setDraft(draft: Draft | null): void;
  begin(): void;
  /** Stores the draft, and gives whether that added a row. */
  commit(): boolean;
}

export function useEditing(sheet: Commands): Editing {
  const [draft, setDraft] = useState<Draft | null>(null);
  const { cursor } = sheet.selection;
  return {
    draft,
    setDraft,
    begin() {
      if (sheet.fieldAt(cursor) !== undefined) setDraft({ text: sheet.textAt(cursor), inside: true });
    },
    commit() {
      setDraft(null);
      return draft !== null && sheet.type(cursor, draft.text);
    },
  };
}

/** Where a key of movement leads from a cell. With Mod, it goes to the edge of the rows. */
function stepFrom(sheet: Commands, { line, column }: Spot, { key, ctrlKey, metaKey }: KeyboardEvent): Spot | undefined {
  const [down, across] = STEPS[key] ?? [];
  if (down === undefined || across === undefined) return undefined;
  if (!ctrlKey && !metaKey) return sheet.within({ line: line + down, column: column + across });
  if (key.startsWith("Page")) return undefined;
  const edge = (now: number, way: number, last: number): number => (way === 0 ? now : way < 0 ? 0 : last);
  const way = Number.isFinite(across) ? down : across;
  return sheet.within({ line: edge(line, way, sheet.count - 1), column: edge(column, across, Infinity) });
}

export function openMenu(sheet: Commands, point: { x: number; y: number }): void {
  const ofColumn = sheet.columnMenu(sheet.selection.cursor.column);
  showMenu("Cells", point, [...sheet.rowMenu(), ...(ofColumn.length > 0 ? ["separator" as const] : []), ...ofColumn]);
}

interface CursorProps {
  sheet: Commands;
  editing: Editing;
  input: RefObject<HTMLTextAreaElement | null>;
  cellId: string;
  invalid: boolean;
  style: CSSProperties;
  onLeave(): void;
}

/**
 * A text box that lies on the current cell and holds the focus, unseen until something is typed. That way accents,
 * input methods and the clipboard work in every webview, and scrolling can't take the focused element away.
 */
export function Cursor({ sheet, editing, input, cellId, invalid, style, onLeave }: CursorProps): ReactNode {
  const { draft, setDraft } = editing;
  const { cursor, corner } = sheet.selection;
  const column = sheet.columns[cursor.column];
  // WebKit copies and cuts only while some text is selected.
  const text = draft?.text ?? (sheet.textAt(cursor) || " ");
  const inside = draft?.inside;
  useLayoutEffect(() => {
    if (!draft && document.activeElement === input.current) input.current?.select();
  });
  useLayoutEffect(() => {
    const end = input.current?.value.length ?? 0;
    if (inside) input.current?.setSelectionRange(end, end);
  }, [inside, input]);

  const go = (line: number, across: number): void => {
    const last = sheet.lines - 1 + Number(editing.commit());
    sheet.select(at(Math.max(0, Math.min(line, last)), across));
  };
  const tab = (by: number): boolean => {
    const width = sheet.columns.length;
    const next = cursor.line * width + cursor.column + by;
    if (next < 0 || (next >= sheet.lines * width && !draft)) return false;
    go(Math.floor(next / width), next % width);
    return true;
  };
  const always: Record<string, () => unknown> = {
    Enter: () => (draft ? go(cursor.line + 1, cursor.column) : column?.ticks ? sheet.toggle(cursor) : editing.begin()),
    "Shift+Enter": () => go(cursor.line - 1, cursor.column),
    Escape: () => (draft ? setDraft(null) : onLeave()),
    F2: () => (draft ? setDraft({ ...draft, inside: true }) : editing.begin()),
  };
  const menu = (): void => {
    const { left = 0, bottom = 0 } = input.current?.getBoundingClientRect() ?? {};
    openMenu(sheet, { x: left, y: bottom });
  };
  const atRest: typeof always = {
    Delete: sheet.clear,
    Backspace: sheet.clear,
    "Mod+A": () => sheet.select({ ...at(0, 0), corner: { line: sheet.count - 1, column: Infinity } }),
    "Shift+ ": () => sheet.select({ ...at(cursor.line, 0), corner: { line: corner.line, column: Infinity } }),
    "Mod+D": sheet.fillDown,
    "Mod+I": () => sheet.insertRows(sheet.top),
    "Mod+-": sheet.deleteRows,
    "Alt+ArrowUp": () => sheet.moveRows(-1),
    "Alt+ArrowDown": () => sheet.moveRows(1),
    "Alt+ArrowLeft": () => sheet.moveColumn(cursor.column, -1),
    "Alt+ArrowRight": () => sheet.moveColumn(cursor.column, 1),
    "Shift+F10": menu,
    ContextMenu: menu,
    ...(column?.ticks && { " ": () => sheet.toggle(cursor) }),
  };

  /** Gives whether the key was used. */
  const press = (event: KeyboardEvent): boolean => {
    const chord = chordOf(event.nativeEvent);
    const command = draft ? always[chord === "Mod+Z" ? "Escape" : chord] : (always[chord] ?? atRest[chord]);
    command?.();
    if (command) return true;
    if (chord === "Tab" || chord === "Shift+Tab") return tab(event.shiftKey ? -1 : 1);
    if (WINDOW_KEYS.includes(chord)) editing.commit();
    const to = stepFrom(sheet, event.shiftKey ? corner : cursor, event);
    if (!to || (draft && (inside || !chord.startsWith("Arrow")))) return false;
    if (event.shiftKey) sheet.select({ cursor, corner: to });
    else go(event.key === "ArrowDown" && draft ? cursor.line + 1 : to.line, to.column);
    return true;
  };
  const copy = (event: ClipboardEvent): void => {
    if (draft) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", toClipboard(sheet.selectedTexts()));
    if (event.type === "cut") sheet.clear();
  };
  const paste = (event: ClipboardEvent): void => {
    const pasted = event.clipboardData.getData("text/plain");
    if (draft && !/[\t\n]/.test(pasted)) return;
    event.preventDefault();
    setDraft(null);
    if (pasted !== "") sheet.paste(fromClipboard(pasted));
  };

  const row = cursor.line > sheet.count ? "Otherwise" : `${sheet.model.noun} ${cursor.line + 1}`;
  return (
    <textarea
      ref={input}
      className={draft ? "sheet-cursor editing" : "sheet-cursor"}
      style={{ ...style, minWidth: draft ? `min(${text.length + 4}ch, 480px)` : undefined }}
      aria-label={`${sheet.model.label}: ${column?.label ?? "no column"}, ${row}`}
      aria-describedby={cellId}
      aria-invalid={invalid}
      rows={1}
      wrap="off"
      spellCheck={false}
      autoCapitalize="off"
      value={text}
      // A change event would miss a character that is typed over the same one.
      onInput={({ currentTarget }) =>
        sheet.fieldAt(cursor) !== undefined && setDraft({ text: currentTarget.value, inside: inside ?? false })
      }
      onChange={() => {}}
      onKeyDown={(event) => !event.nativeEvent.isComposing && press(event) && event.preventDefault()}
      onFocus={({ currentTarget }) => draft || currentTarget.select()}
      onBlur={editing.commit}
      onCopy={copy}
      onCut={copy}
      onPaste={paste}
    />
  );
}
