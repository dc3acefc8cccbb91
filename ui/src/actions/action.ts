import { type MenuEntry, type MenuItem, showError } from "../ui";

/** One thing that a user can do. Menus, buttons, keys and the command palette all come from these. */
export interface Action {
  label: string;
  icon?: string;
  /** Such as "Mod+Shift+Z", where Mod is Ctrl or, on a Mac, Command. The first is the one that is shown. */
  keys?: string[];
  /** The webview acts on the keys itself. */
  nativeKeys?: boolean;
  /** Its keys work only while the focus is on the canvas. */
  scope?: "canvas";
  danger?: boolean;
  enabled?(): boolean;
  run(): unknown;
}

const IS_MAC = navigator.platform.startsWith("Mac");

export const isEnabled = (action: Action): boolean => action.enabled?.() ?? true;
export const keysOf = (action: Action): string | undefined => action.keys?.[0]?.replace("Mod+", IS_MAC ? "⌘" : "Ctrl+");

export function chordOf(event: KeyboardEvent): string {
  const modifiers = [(event.ctrlKey || event.metaKey) && "Mod", event.altKey && "Alt", event.shiftKey && "Shift"];
  return [...modifiers.filter(Boolean), event.key.length === 1 ? event.key.toUpperCase() : event.key].join("+");
}

export async function perform(action: Pick<Action, "run">): Promise<void> {
  try {
    await action.run();
  } catch (error) {
    showError(error);
  }
}

export function itemOf(action: Action): MenuItem {
  const { label, icon, danger } = action;
  return { label, icon, danger, keys: keysOf(action), disabled: !isEnabled(action), run: () => perform(action) };
}

/** Groups of actions with a line between them. */
export function menuOf(...groups: Action[][]): MenuEntry[] {
  return groups
    .filter((group) => group.length > 0)
    .flatMap((group): MenuEntry[] => ["separator", ...group.map(itemOf)])
    .slice(1);
}
