/** Starting up, and going from one project to another. */

import { type ReactNode, useState } from "react";
import { create } from "zustand";
import { backend, call, messageOf } from "../api";
import type { Project, RuleEntry, Startup } from "../api/generated";
import { loadDocument } from "../store/document";
import { isGraph } from "../store/kinds";
import type { Rules } from "../store/rules";
import { NO_PROJECT, useSession } from "../store/session";
import { markSent, synced } from "../store/sync";
import { Dialog, DialogButtons, focusCentre, Input, Labelled, showDialog } from "../ui";
import { addRule, newFlow } from "./ruleCommands";
import { savedRules } from "./save";
import { readWorkspace, storeWorkspace } from "./workspace";

/** What the welcome screen offers. Both are unset until the backend has answered. */
export const useStartup = create<{ startup?: Startup; failure?: string }>(() => ({}));

export function workingRules(entries: RuleEntry[]): Rules {
  const pairs = entries.map(({ id, saved, draft, deleted }) => [id, deleted ? null : (draft ?? saved)] as const);
  return Object.fromEntries(pairs.flatMap(([id, rule]) => (rule ? [[id, rule]] : [])));
}

export const firstGraph = (rules: Rules, ids = Object.keys(rules)): string | undefined =>
  ids.find((id) => isGraph(rules[id]));

function show({ path, name, target, targets, rules: entries, workspace }: Project): void {
  const rules = workingRules(entries);
  const stored = readWorkspace(workspace);
  const tabs = (stored.tabs ?? [firstGraph(rules) ?? ""]).filter((id) => rules[id]);
  const activeId = tabs.find((id) => id === stored.activeId) ?? tabs[0] ?? null;
  useSession.setState(NO_PROJECT);
  markSent(rules);
  loadDocument(savedRules(entries), rules);
  useSession.setState({ ...stored, tabs, activeId, project: { path, name, target, targets } });
}

/** The backend has one project open, so all that belongs to this one must arrive before it switches. */
async function leave(): Promise<void> {
  await synced();
  await storeWorkspace();
}

export async function start(): Promise<void> {
  try {
    const [startup, palette] = await Promise.all([call("startup", {}), call("palette", {})]);
    useSession.setState({ palette });
    if (startup.project) show(startup.project);
    useStartup.setState({ startup });
  } catch (error) {
    useStartup.setState({ failure: messageOf(error) });
  }
}

export async function showWelcome(): Promise<void> {
  await leave();
  useStartup.setState({ startup: await call("startup", {}) });
  useSession.setState(NO_PROJECT);
}

export async function newProject(): Promise<void> {
  await leave();
  show(await call("new_project", {}));
  addRule("Create a flow", newFlow("My flow"));
  requestAnimationFrame(focusCentre);
}

export async function openProject(path: string): Promise<void> {
  await leave();
  show(await call("open_project", { path }));
}

export async function switchTarget(target: string): Promise<void> {
  await leave();
  show(await call("switch_target", { target }));
}

export async function openExample(name: string): Promise<void> {
  await leave();
  show(await call("open_example", { name }));
}

function FolderDialog({ close }: { close(path: string | null): void }): ReactNode {
  const [path, setPath] = useState("");
  return (
    <Dialog
      title="Open a project"
      onClose={() => close(null)}
      onSubmit={() => close(path.trim())}
      footer={<DialogButtons action="Open" disabled={path.trim() === ""} onCancel={() => close(null)} />}
    >
      <Labelled label="Folder" help="The project's folder on the computer that runs Flowloom.">
        {(id) => <Input id={id} value={path} onChange={(event) => setPath(event.target.value)} />}
      </Labelled>
    </Dialog>
  );
}

export async function chooseProject(): Promise<void> {
  const path = await (backend.desktop
    ? backend.chooseFolder("Open a project")
    : showDialog<string>((close) => <FolderDialog close={close} />));
  if (path !== null) await openProject(path);
}
