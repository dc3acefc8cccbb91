import type { Action } from "../actions/action";
import { activeId, activeRule } from "../canvas/commands";
import { isGraph } from "../store/kinds";
import { useSession } from "../store/session";
import { exportPicture } from "./exportPicture";
import { showFolder } from "./FolderDialog";
import { showDeletedRules, showHistory } from "./HistoryDialog";

const inProject = (): boolean => useSession.getState().project !== null;

const picture = (format: "svg" | "png"): Action => ({
  label: `Export as ${format.toUpperCase()}…`,
  icon: "upload",
  enabled: () => isGraph(activeRule()),
  run: () => exportPicture(activeId(), format),
});

export const HISTORY_ACTIONS = {
  history: {
    label: "History…",
    icon: "history",
    keys: ["Mod+Shift+H"],
    enabled: () => activeRule() !== undefined,
    run: () => showHistory(activeId()),
  },
  deleted: { label: "Deleted rules…", icon: "archive", enabled: inProject, run: () => showDeletedRules() },
  folder: { label: "Sync with a folder…", icon: "git-branch", enabled: inProject, run: () => showFolder() },
  svg: picture("svg"),
  png: picture("png"),
} satisfies Record<string, Action>;
