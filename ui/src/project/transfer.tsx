/** Import and export of definitions. */

import { type ReactNode, useState } from "react";
import { backend, type ChosenFile, type Params } from "../api";
import { changedIds, getRule, replaceRules, useDocument } from "../store/document";
import { nameOf, titleOf } from "../store/rules";
import { openRule, useSession } from "../store/session";
import { markSent, query } from "../store/sync";
import { Choices, Dialog, DialogButtons, showDialog, toast } from "../ui";
import { firstGraph, workingRules } from "./open";
import { savedRules } from "./save";

async function importFrom(source: Params<"import">): Promise<void> {
  const project = await query("import", source);
  const rules = workingRules(project.rules);
  const changed = changedIds(useDocument.getState().rules, rules);
  markSent(rules);
  useDocument.setState({ saved: savedRules(project.rules) });
  replaceRules("Import", rules);
  const graph = firstGraph(rules, changed);
  if (graph !== undefined) openRule(graph);
  toast(
    changed.length === 0
      ? "The project already has these rules."
      : `Imported ${changed.length} ${changed.length === 1 ? "rule" : "rules"}.`,
  );
}

export async function importFile(given?: ChosenFile): Promise<void> {
  const file =
    given ?? (await backend.chooseFile("Import a definition", { name: "Definitions", extensions: ["json"] }));
  if (file) await importFrom(await file.asDefinition());
}

export async function importFolder(): Promise<void> {
  const path = await backend.chooseFolder("Import a folder of definitions");
  if (path !== null) await importFrom({ path });
}

interface Export {
  id: string | null;
  folder: boolean;
  samples: boolean;
}

function ExportDialog({ id, close }: { id: string | null; close(choice: Export | null): void }): ReactNode {
  const [choice, setChoice] = useState<Export>({ id, folder: false, samples: false });
  return (
    <Dialog
      title="Export"
      description="A definition holds rules, with your unsaved edits. Data files are not part of it, but tests are, with the records that they hold."
      onClose={() => close(null)}
      onSubmit={() => close(choice)}
      footer={<DialogButtons action="Export" onCancel={() => close(null)} />}
    >
      {id !== null && (
        <Choices
          legend="What"
          labels={[`${titleOf(getRule(id))}, with all that it uses`, "The whole project"]}
          chosen={Number(choice.id === null)}
          onChange={(index) => setChoice({ ...choice, id: index === 0 ? id : null })}
        />
      )}
      {backend.desktop && (
        <Choices
          legend="As"
          labels={["One file", "A folder with a file for each rule"]}
          chosen={Number(choice.folder)}
          onChange={(index) => setChoice({ ...choice, folder: index === 1 })}
        />
      )}
      <label className="choice">
        <input
          type="checkbox"
          checked={choice.samples}
          onChange={(event) => setChoice({ ...choice, samples: event.target.checked })}
        />
        Include sample records
      </label>
    </Dialog>
  );
}

/** Offers this rule or, for null, only the whole project. */
export async function exportRules(id: string | null): Promise<void> {
  const choice = await showDialog<Export>((close) => <ExportDialog id={id} close={close} />);
  if (!choice) return;
  const write = async (to: string | null): Promise<string | null> => {
    const text = await query("export", { ...choice, to });
    if (to !== null) toast(`Exported to ${to}.`);
    return text;
  };
  if (choice.folder) {
    const to = await backend.chooseFolder("Export to a folder");
    if (to !== null) await write(to);
    return;
  }
  const name = nameOf(getRule(choice.id)) || useSession.getState().project?.name || "project";
  await backend.saveFile("Export a definition", `${name.replace(/[\\/:*?"<>|]/g, "_")}.flow.json`, write);
}
