import { type Backend, BackendError, type ChosenFile, unwrap } from "./backend";

/** Takes the token out of the address, so that it stays out of the history, and keeps it for a reload. */
function token(): string {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem("token") ?? "";
}

async function post(path: string, body: string | File): Promise<string> {
  const headers = { Authorization: `Bearer ${token()}` };
  const response = await fetch(path, { method: "POST", headers, body }).catch(() => {
    throw new BackendError("The Flowloom server does not answer. Is it still running?");
  });
  if (response.status === 401) throw new BackendError("Open the whole address that flowloom serve printed.");
  const text = await response.text();
  if (!response.ok && !text.startsWith("{")) throw new BackendError(text || response.statusText);
  return text;
}

const uploadOf = (file: File): ChosenFile => ({
  name: file.name,
  path: async () => unwrap(JSON.parse(await post(`/upload?name=${encodeURIComponent(file.name)}`, file))),
  asDefinition: async () => ({ text: await file.text() }),
});

export const browserBackend: Backend = {
  desktop: false,
  send: (command, params) => post(`/rpc/${command}`, params),

  chooseFile: (_title, filter) =>
    new Promise((resolve) => {
      const input = document.createElement("input");
      input.type = "file";
      input.accept = filter?.extensions.map((extension) => `.${extension}`).join() ?? "";
      input.onchange = () => resolve(input.files?.[0] ? uploadOf(input.files[0]) : null);
      input.oncancel = () => resolve(null);
      input.click();
    }),

  chooseFolder: async () => null,

  async saveFile(_title, name, write) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([(await write(null)) ?? ""]));
    link.download = name;
    link.click();
    URL.revokeObjectURL(link.href);
    return true;
  },

  onFileDrop(listener) {
    const stop = new AbortController();
    const handle = (event: DragEvent): void => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      listener.hover(event.type === "dragover");
      if (event.type !== "drop") return;
      listener.drop([...event.dataTransfer.files].map(uploadOf), { x: event.clientX, y: event.clientY });
    };
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      window.addEventListener(type, handle, { signal: stop.signal });
    }
    return () => stop.abort();
  },
};
