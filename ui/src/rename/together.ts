/** A rename is saved whole or not at all, and so is taking it back. */

import { touchedIds, unsavedIds, useDocument } from "../store/document";
import { useSession } from "../store/session";

export const RENAME_STEP = "Rename ";

export function followRenames(): void {
  useDocument.subscribe((now, before) => {
    const step = now.future.length > before.future.length ? now.future.at(-1) : now.past.at(-1);
    const ids =
      now.past !== before.past && step?.label.startsWith(RENAME_STEP) ? touchedIds(before.rules, now.rules) : [];
    const { savedTogether } = useSession.getState();
    if (ids.length > 1) useSession.setState({ savedTogether: [...new Set([...savedTogether, ...ids])] });
    else if (savedTogether.length > 0 && now.saved !== before.saved && now.past === before.past) {
      useSession.setState({ savedTogether: unsavedIds(now).filter((id) => savedTogether.includes(id)) });
    }
  });
}

/** These rules and, if a rename has changed one of them, the others that it has changed. */
export function withRenamed(ids: string[]): string[] {
  const { savedTogether } = useSession.getState();
  return ids.some((id) => savedTogether.includes(id)) ? [...new Set([...ids, ...savedTogether])] : ids;
}
