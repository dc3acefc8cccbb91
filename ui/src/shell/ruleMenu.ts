import type { KeyboardEvent, MouseEvent } from "react";
import { type Action, menuOf } from "../actions/action";
import { ACTIONS } from "../actions/list";
import { canCompare, compareRecords } from "../compare";
import { HISTORY_ACTIONS } from "../history/actions";
import { showHistory } from "../history/HistoryDialog";
import { createRule } from "../project";
import type { NewRule } from "../project/CreateDialog";
import { deleteRule, duplicateRule, revertRule, saveAsNewVersion } from "../project/ruleCommands";
import { saveRules } from "../project/save";
import { exportRules } from "../project/transfer";
import { nameActions } from "../rename/actions";
import { getRule, unsavedIds, useDocument } from "../store/document";
import { classOf, nameOf, typeOf } from "../store/rules";
import { promoteRule } from "../targets/PromoteDialog";
import { showMenu } from "../ui";

const create = (wanted: NewRule): Action => ({ label: "Create…", icon: "plus", run: () => createRule(wanted) });

export function groupMenu(wanted: NewRule): Action[][] {
  return [
    [create(wanted), ACTIONS.addFile, ACTIONS.save],
    [ACTIONS.import, { ...ACTIONS.export, run: () => exportRules(null) }],
  ];
}

export function ruleMenu(id: string): Action[][] {
  const rule = getRule(id);
  const unsaved = (): boolean => unsavedIds().includes(id);
  const stored = (): boolean => id in useDocument.getState().saved;
  const copyable = (): boolean => typeOf(rule) !== "project";
  return [
    [create({ class: typeOf(rule) === "class" ? nameOf(rule) : classOf(rule) })],
    [
      { label: "Save", icon: "save", enabled: unsaved, run: () => saveRules([id]) },
      {
        label: "Save as new version",
        icon: "layers",
        enabled: () => stored() && copyable(),
        run: () => saveAsNewVersion(id),
      },
      { ...ACTIONS.whatIf, enabled: () => canCompare(id), run: () => compareRecords(id) },
      { label: "Revert to saved", icon: "rotate-ccw", enabled: () => stored() && unsaved(), run: () => revertRule(id) },
      { ...HISTORY_ACTIONS.history, enabled: () => true, run: () => showHistory(id) },
    ],
    [
      ACTIONS.import,
      { ...ACTIONS.export, run: () => exportRules(id) },
      { ...ACTIONS.promote, enabled: () => true, run: () => promoteRule(id) },
    ],
    nameActions(() => ({ kind: "rule", id })),
    [
      { label: "Duplicate", icon: "copy-plus", enabled: copyable, run: () => duplicateRule(id) },
      { label: "Delete", icon: "trash-2", danger: true, run: () => deleteRule(id) },
    ],
  ];
}

interface MenuHandlers {
  onContextMenu(event: MouseEvent): void;
  onKeyDown(event: KeyboardEvent): void;
}

/** Opens the menu for a right-click and for Shift+F10. */
export function withMenu(label: string, groups: () => Action[][]): MenuHandlers {
  const open = (event: MouseEvent | KeyboardEvent, x: number, y: number): void => {
    event.preventDefault();
    event.stopPropagation();
    showMenu(label, { x, y }, menuOf(...groups()));
  };
  return {
    onContextMenu: (event) => open(event, event.clientX, event.clientY),
    onKeyDown(event) {
      if (event.key !== "F10" || !event.shiftKey) return;
      const { left, bottom } = event.currentTarget.getBoundingClientRect();
      open(event, left + 24, bottom);
    },
  };
}
