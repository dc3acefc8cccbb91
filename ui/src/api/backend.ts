interface FileFilter {
  name: string;
  extensions: string[];
}

/** A file that the user chose or dropped. */
export interface ChosenFile {
  name: string;
  /** Where the backend can read it. In a browser, this uploads it into the project. */
  path(): Promise<string>;
  /** What the `import` command needs to read it as a definition. */
  asDefinition(): Promise<{ path: string } | { text: string }>;
}

interface FileDropListener {
  hover(over: boolean): void;
  drop(files: ChosenFile[], at: { x: number; y: number }): void;
}

/** All that differs between the desktop window and a browser. */
export interface Backend {
  /** Whether it can choose folders. */
  desktop: boolean;
  /** Takes and gives JSON text, so that no digit is lost. */
  send(command: string, params: string): Promise<string>;
  chooseFile(title: string, filter?: FileFilter): Promise<ChosenFile | null>;
  chooseFolder(title: string): Promise<string | null>;
  /**
   * Asks where a file should go. `write` gets that path, or null when it must give the contents for a download.
   * False when the user cancels.
   */
  saveFile(
    title: string,
    name: string,
    write: (path: string | null) => Promise<string | Blob | null>,
  ): Promise<boolean>;
  /** Gives the function that stops listening. */
  onFileDrop(listener: FileDropListener): () => void;
}

export class BackendError extends Error {
  constructor(
    message: string,
    /** What the user would have to allow. */
    readonly untrusted: string[] | null = null,
  ) {
    super(message);
  }
}

/** The result in a reply, or its refusal as an error. */
export function unwrap<T>(reply: unknown): T {
  const { ok, error } = reply as { ok: T; error?: { message: string; untrusted: string[] | null } };
  if (error) throw new BackendError(error.message, error.untrusted);
  return ok;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const baseName = (path: string): string => path.split(/[\\/]/).findLast(Boolean) ?? path;
