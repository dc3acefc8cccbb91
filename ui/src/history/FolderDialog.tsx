/** Linking a folder of definitions, setting up git, and settling what could not be synced. */

import "./history.css";
import { type ReactNode, useEffect, useState } from "react";
import { perform } from "../actions/action";
import { backend, call, type Params } from "../api";
import type { FileProblem, FolderState } from "../api/generated";
import { plural } from "../grid/columns";
import { query } from "../store/sync";
import { Button, Dialog, DialogButtons, Icon, IconButton, Input, Labelled, showDialog } from "../ui";
import { lookAtFolder, useFolder } from "./folder";

const TITLE = "Sync with a folder";

const sync = (params: Params<"sync_folder">): Promise<void> =>
  perform({ run: () => query("sync_folder", params).finally(lookAtFolder) });

const link = (path: string | null): Promise<void> =>
  perform({ run: () => query("link_folder", { path }).then(lookAtFolder) });

function LinkDialog({ close }: { close(): void }): ReactNode {
  const [path, setPath] = useState("rules");
  const choose = async (): Promise<void> => setPath((await backend.chooseFolder(TITLE)) ?? path);
  return (
    <Dialog
      title={TITLE}
      description="Each saved rule gets a file there, ready for git. Changes to the files come back in by themselves."
      width={520}
      onClose={close}
      onSubmit={() => link(path.trim())}
      footer={<DialogButtons action="Link" disabled={path.trim() === ""} onCancel={close} />}
    >
      <Labelled
        label="Folder"
        help="A name alone is a folder in the project. Definitions that are there already are brought in."
      >
        {(id) => (
          <div className="folder-row">
            <Input id={id} value={path} onChange={(event) => setPath(event.target.value)} />
            {backend.desktop && <Button onClick={() => perform({ run: choose })}>Choose…</Button>}
          </div>
        )}
      </Labelled>
    </Dialog>
  );
}

function Problem({ problem: { file, message, conflicts, from_merge } }: { problem: FileProblem }): ReactNode {
  const [ours, theirs] = from_merge ? ["Ours", "Theirs"] : ["The project's", "The folder's"];
  return (
    <li className="folder-problem">
      <p>
        <strong>{file}</strong>: {message}.
      </p>
      {conflicts.map((conflict, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: two conflicts may have one place
        <dl key={index}>
          <dt className="place">{[conflict.rule, conflict.place].filter(Boolean).join(" › ")}</dt>
          <dt>{ours}</dt>
          <dd>{conflict.ours ?? <em>not there</em>}</dd>
          <dt>{theirs}</dt>
          <dd>{conflict.theirs ?? <em>not there</em>}</dd>
        </dl>
      ))}
      {conflicts.length > 0 && (
        <div className="folder-row">
          <Button small onClick={() => sync({ file, keep: "ours" })}>
            Keep {ours?.toLowerCase()}
          </Button>
          <Button small onClick={() => sync({ file, keep: "theirs" })}>
            Keep {theirs?.toLowerCase()}
          </Button>
          {conflicts.every(({ can_keep_both }) => can_keep_both) && (
            <Button small onClick={() => sync({ file, keep: "both" })}>
              Keep both
            </Button>
          )}
        </div>
      )}
    </li>
  );
}

function Git(): ReactNode {
  const [ready, setReady] = useState<boolean>();
  useEffect(() => void perform({ run: () => call("folder_git", { set_up: false }).then(setReady) }), []);
  if (ready === undefined) return null;
  return (
    <div className="folder-row">
      <Icon name="git-merge" />
      <p className="spacer">
        {ready
          ? "Git merges these rules shape by shape, and leaves the databases out."
          : "Let git merge these rules shape by shape. A folder that is in no repository becomes one."}
      </p>
      {!ready && (
        <Button onClick={() => perform({ run: () => call("folder_git", { set_up: true }).then(setReady) })}>
          Set up git
        </Button>
      )}
    </div>
  );
}

function LinkedDialog({ state: { folder, report, refusal }, close }: { state: FolderState; close(): void }): ReactNode {
  const footer = (
    <>
      <Button onClick={() => link(null)}>Unlink</Button>
      <span className="spacer" />
      <Button icon="refresh-cw" onClick={() => sync({})}>
        Sync now
      </Button>
      <Button type="submit" variant="primary">
        Done
      </Button>
    </>
  );
  return (
    <Dialog
      title={TITLE}
      description={folder}
      width={620}
      onClose={close}
      onSubmit={close}
      startsOnAction
      footer={footer}
    >
      {refusal !== null && (
        <div className="message error" role="alert">
          <Icon name="circle-x" size={14} />
          <p>Nothing is synced: {refusal}.</p>
        </div>
      )}
      {refusal === null && report.problems.length === 0 && (
        <div className="folder-row" role="status">
          <Icon name="circle-check" />
          The saved rules and the folder are in step.
        </div>
      )}
      {report.problems.length > 0 && (
        <ul className="folder-problems" aria-label="Files that are not in step">
          {report.problems.map((problem) => (
            <Problem key={JSON.stringify(problem)} problem={problem} />
          ))}
        </ul>
      )}
      {refusal === null && <Git />}
    </Dialog>
  );
}

function FolderDialog({ close }: { close(): void }): ReactNode {
  const { state } = useFolder();
  return state ? <LinkedDialog state={state} close={close} /> : <LinkDialog close={close} />;
}

export async function showFolder(): Promise<void> {
  await lookAtFolder();
  await showDialog((close) => <FolderDialog close={() => close(null)} />);
}

/** In the top bar, while a folder is linked. */
export function FolderButton(): ReactNode {
  const { state } = useFolder();
  if (!state) return null;
  const [count, open] = [state.report.problems.length, () => perform({ run: showFolder })];
  if (count === 0 && state.refusal === null)
    return <IconButton icon="git-branch" label="In step with the folder" onClick={open} />;
  return (
    <Button small className="folder-trouble" icon="triangle-alert" onClick={open}>
      {state.refusal === null ? `${plural(count, "file")} not in step` : "Not in step"}
    </Button>
  );
}
