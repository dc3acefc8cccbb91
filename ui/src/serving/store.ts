/** The server that other programs call flows and feed streams through. */

import { useEffect } from "react";
import { create } from "zustand";
import { call } from "../api";
import type { Serving } from "../api/generated";
import { useDocument } from "../store/document";
import { placeOf, useSession } from "../store/session";
import { showError, toast } from "../ui";

const useStatus = create<Serving | null>(() => null);

const show = (status: Promise<Serving>): Promise<void> =>
  status.then((now) => useStatus.setState(now, true), showError);

export async function switchServing(on: boolean): Promise<void> {
  if (!on || useStatus.getState()?.other_project) await show(call("stop_serving", {}));
  if (on) await show(call("start_serving", {}));
}

/** It is read again after a save, which can rename the client. */
export function useServing(): Serving | null {
  const path = useSession(placeOf);
  const saved = useDocument((state) => state.saved);
  useEffect(() => {
    if (path && saved) void show(call("serve_status", {}));
  }, [path, saved]);
  return useStatus();
}

export function copyText(what: string, text: string): void {
  navigator.clipboard.writeText(text).then(() => toast(`Copied the ${what}.`), showError);
}
