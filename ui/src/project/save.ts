import type { RuleEntry } from "../api/generated";
import { catchUpWithFolder } from "../history/folder";
import { withRenamed } from "../rename/together";
import { unsavedIds, useDocument } from "../store/document";
import type { Rules } from "../store/rules";
import { adoptSecrets } from "../store/secrets";
import { query } from "../store/sync";
import { showError } from "../ui";

export function savedRules(entries: RuleEntry[]): Rules {
  return Object.fromEntries(entries.flatMap(({ id, saved }) => (saved ? [[id, saved]] : [])));
}

/** Saves all of these rules or none. False, with the reason shown, when it is refused. */
export async function saveRules(wanted: string[]): Promise<boolean> {
  const ids = withRenamed(wanted);
  if (ids.length === 0) return true;
  try {
    await catchUpWithFolder();
    const stored = savedRules(await query("save", { ids }));
    adoptSecrets();
    useDocument.setState(({ saved, revision }) => {
      const others = Object.entries(saved).filter(([id]) => !ids.includes(id));
      const ours = Object.entries(stored).filter(([id]) => ids.includes(id));
      return { saved: Object.fromEntries([...others, ...ours]), revision: revision + 1 };
    });
    return true;
  } catch (error) {
    showError(error);
    return false;
  }
}

export const saveAll = (): Promise<boolean> => saveRules(unsavedIds());
