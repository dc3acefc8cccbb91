import { invoke } from "@tauri-apps/api/core";
import { dirname, homeDir, join } from "@tauri-apps/api/path";
import { getCurrentWebview } from "@tauri-apps/api/webview";
import { open, save } from "@tauri-apps/plugin-dialog";
import { useSession } from "../store/session";
import { type Backend, baseName, type ChosenFile } from "./backend";

const fileAt = (path: string): ChosenFile => ({
  name: baseName(path),
  path: async () => path,
  asDefinition: async () => ({ path }),
});

const projectFolder = (): string | undefined => useSession.getState().project?.path;

export const desktopBackend: Backend = {
  desktop: true,
  send: (command, params) => invoke("rpc", { command, params }),

  async chooseFile(title, filter) {
    const path = await open({
      title,
      defaultPath: projectFolder(),
      filters: filter && [filter, { name: "All files", extensions: ["*"] }],
    });
    return path === null ? null : fileAt(path);
  },

  async chooseFolder(title) {
    // Without a place to start, GTK shows its Recent list, where no folder can be chosen.
    const project = projectFolder();
    return open({ title, directory: true, defaultPath: await (project ? dirname(project) : homeDir()) });
  },

  async saveFile(title, name, write) {
    const path = await save({ title, defaultPath: await join(projectFolder() ?? "", name) });
    if (path !== null) await write(path);
    return path !== null;
  },

  onFileDrop(listener) {
    const listening = getCurrentWebview().onDragDropEvent(({ payload }) => {
      listener.hover(payload.type === "enter" || payload.type === "over");
      if (payload.type !== "drop") return;
      // Tauri calls the position physical everywhere, but macOS and GTK give it in CSS pixels.
      const scale = navigator.platform.startsWith("Win") ? window.devicePixelRatio : 1;
      listener.drop(payload.paths.map(fileAt), payload.position.toLogical(scale));
    });
    return () => void listening.then((stop) => stop());
  },
};
