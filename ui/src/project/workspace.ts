/** Tabs, pane sizes and viewports, which come back at the next start. */

import { call } from "../api";
import { isObject, type Json, parse, stringify } from "../api/json";
import { NEW_WORKSPACE, type Session, useSession, type Workspace } from "../store/session";

const KEYS = Object.keys(NEW_WORKSPACE) as (keyof Workspace)[];

export const workspaceChanged = (a: Session, b: Session): boolean => KEYS.some((key) => a[key] !== b[key]);

/** Leaves out any part that is not of the expected sort. */
export function readWorkspace(stored: Json): Partial<Workspace> {
  const plain: Record<string, unknown> = isObject(stored) ? JSON.parse(stringify(stored)) : {};
  const sortOf = (value: unknown): string => Object.prototype.toString.call(value ?? "");
  const fitting = KEYS.filter((key) => key in plain && sortOf(plain[key]) === sortOf(NEW_WORKSPACE[key]));
  const read: Partial<Workspace> = Object.fromEntries(fitting.map((key) => [key, plain[key]]));
  return { ...read, sizes: { ...NEW_WORKSPACE.sizes, ...read.sizes } };
}

export async function storeWorkspace(): Promise<void> {
  const session = useSession.getState();
  if (session.project === null) return;
  const workspace = parse(JSON.stringify(Object.fromEntries(KEYS.map((key) => [key, session[key]]))));
  await call("put_workspace", { workspace });
}
