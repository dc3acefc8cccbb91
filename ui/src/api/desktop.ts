import { invoke } from "@tauri-apps/api/core";
import { getCurrentWebview } from "@tauri-apps/api/webview";
import { open, save } from "@tauri-apps/plugin-dialog";
import { type Backend, baseName, type ChosenFile } from "./backend";

const fileAt = (path: string): ChosenFile => ({
  name: baseName(path),
  path: async () => path,
  asDefinition: async () => ({ path }),
});

export const desktopBackend: Backend = {
  desktop: true,
  send: (command, params) => invoke("rpc", { command, params }),

  async chooseFile(title, filter) {
    const path = await open({ title, filters: filter && [filter, { name: "All files", extensions: ["*"] }] });
    return path === null ? null : fileAt(path);
  },

  chooseFolder: (title) => open({ title, directory: true }),

  async saveFile(title, name, write) {
    const path = await save({ title, defaultPath: name });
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
