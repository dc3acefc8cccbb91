import type { ReactNode } from "react";
import { perform } from "../actions/action";
import { unsavedIds, useDocument } from "../store/document";
import { iconOf } from "../store/kinds";
import { titleOf } from "../store/rules";
import { useSession } from "../store/session";
import { showPicker } from "../ui";
import { showHistory } from "./HistoryDialog";

/** Shows the open rule's unsaved edits or, if it has none, offers the rules that do. */
async function showUnsaved(): Promise<void> {
  const [ids, { rules, saved }] = [unsavedIds(), useDocument.getState()];
  const only = ids.find((id) => ids.length === 1 || id === useSession.getState().activeId);
  if (only !== undefined) return showHistory(only);
  const item = (id: string) => ({
    label: titleOf(rules[id] ?? saved[id]),
    icon: iconOf(rules[id] ?? saved[id]),
    run: () => perform({ run: () => showHistory(id) }),
  });
  showPicker("Search unsaved rules", ids.map(item));
}

export function SaveState(): ReactNode {
  const unsaved = useDocument((state) => unsavedIds(state).length);
  return (
    <span className="save-state" role="status" data-testid="save-state">
      {unsaved === 0 ? (
        "All saved"
      ) : (
        <button type="button" title="Show what has changed" onClick={() => perform({ run: showUnsaved })}>
          {unsaved} unsaved
        </button>
      )}
    </span>
  );
}
