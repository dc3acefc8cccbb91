/** Rename and Find uses, for menus and keys. */

import type { ComponentProps, KeyboardEvent, MouseEvent } from "react";
import { type Action, chordOf, menuOf, perform } from "../actions/action";
import type { NameSubject } from "../api/generated";
import { useSession } from "../store/session";
import { showMenu } from "../ui";
import { rename } from "./RenameDialog";
import { findUses } from "./UsesPane";

export function nameActions(subject: () => NameSubject): [rename: Action, findUses: Action] {
  return [
    { label: "Rename…", icon: "pencil-line", keys: ["F2"], run: () => rename(subject()) },
    { label: "Find uses", icon: "search", keys: ["Shift+F2"], run: () => findUses(subject()) },
  ];
}

const activeId = (): string | null => useSession.getState().activeId;

/** For the rule that is open. */
export const RULE_NAME_ACTIONS: Action[] = nameActions(() => ({ kind: "rule", id: activeId() ?? "" })).map(
  (action) => ({ ...action, enabled: () => activeId() !== null }),
);

/** Takes the keys of the two actions for this subject. */
export function onNameKey(event: KeyboardEvent, subject: NameSubject): void {
  const action = nameActions(() => subject).find(({ keys }) => keys?.includes(chordOf(event.nativeEvent)));
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  void perform(action);
}

export function showNameMenu(event: MouseEvent | KeyboardEvent, subject: NameSubject): void {
  event.preventDefault();
  event.stopPropagation();
  const { left, bottom } = event.currentTarget.getBoundingClientRect();
  showMenu("Property", { x: left, y: bottom }, menuOf(nameActions(() => subject)));
}

interface NameHandlers {
  onContextMenu(event: MouseEvent): void;
  onKeyDown(event: KeyboardEvent): void;
}

/** For an element that shows a property's name. */
export function nameHandlers(subject: NameSubject): NameHandlers {
  return {
    onContextMenu: (event) => showNameMenu(event, subject),
    onKeyDown: (event) =>
      chordOf(event.nativeEvent) === "Shift+F10" ? showNameMenu(event, subject) : onNameKey(event, subject),
  };
}

/** For a column's heading, where a plain click opens the menu too. */
export function headingHandlers(subject: NameSubject): ComponentProps<"th"> {
  return { ...nameHandlers(subject), tabIndex: 0, onClick: (event) => showNameMenu(event, subject) };
}
