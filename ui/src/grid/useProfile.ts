import { useEffect, useState } from "react";
import { create } from "zustand";
import { call, type Params } from "../api";
import type { Profile, Table } from "../api/generated";
import { newId } from "../store/rules";

/** Reading on waits until the first rows are drawn and the user has paused. */
const PAUSE_MS = 500;

/** Whether previews show their column profiles. */
export const useShowsProfiles = create<boolean>(() => true);

export type FurtherReading = Omit<Params<"profile_preview">, "ticket">;

/** The profile of the records shown and then, given a way to read on, of more. A failure leaves the one before. */
export function useProfile(
  table: Table | undefined,
  offset: number,
  complete: boolean,
  further: FurtherReading | undefined,
): Profile | undefined {
  const [profile, setProfile] = useState<Profile>();
  const request = JSON.stringify(further ?? null);
  useEffect(() => {
    if (!table?.records.length) return;
    const ticket = newId();
    let [current, reading] = [true, false];
    const columns = table.schema.properties.map(({ name, type }): [string, string] => [name, type]);
    const load = async (): Promise<void> => {
      const first = await call("profile_records", { columns, records: table.records, complete });
      // A later page is not the first records of anything.
      if (current && offset === 0) setProfile(first);
      if (complete || request === "null") return;
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      if (!current) return;
      reading = true;
      const more = await call("profile_preview", { ...JSON.parse(request), ticket }, { ask: false });
      reading = false;
      if (current && more.records >= first.records) setProfile(more);
    };
    load().catch(() => {});
    return () => {
      current = false;
      if (reading) call("cancel_preview", { ticket }).catch(() => {});
    };
  }, [table, offset, complete, request]);
  return profile;
}
