// A private X display with a window manager, and the real mouse and keyboard on it.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const PATIENCE = 30_000;

/**
 * Tries until `attempt` gives something truthy without throwing.
 * @type {<T>(what: string, attempt: () => T | Promise<T>) => Promise<NonNullable<T>>}
 */
export async function until(what, attempt) {
  let cause;
  for (const deadline = Date.now() + PATIENCE; Date.now() < deadline; await sleep(40)) {
    try {
      const result = await attempt();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`Gave up waiting for ${what}`, { cause });
}

/** @param {import("node:child_process").ChildProcess} child */
export async function end(child) {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit");
}

export class Screen {
  static async start(size = "1440x900") {
    const args = ["-displayfd", "1", "-screen", "0", `${size}x24`, "-nolisten", "tcp", "-noreset"];
    const server = spawn("Xvfb", args, { stdio: ["ignore", "pipe", "ignore"] });
    const [number] = await once(server.stdout, "data");
    const screen = new Screen(server, `:${String(number).trim()}`);
    await until("the window manager", () => screen.xdotool("get_num_desktops"));
    return screen;
  }

  /** @param {import("node:child_process").ChildProcess} server @param {string} display */
  constructor(server, display) {
    // Nothing may reach the desktop of whoever runs the tests: not its display, and not its session bus.
    const isolation = { GDK_BACKEND: "x11", DBUS_SESSION_BUS_ADDRESS: "disabled:", NO_AT_BRIDGE: "1" };
    this.env = { ...process.env, ...isolation, GSETTINGS_BACKEND: "memory", DISPLAY: display };
    this.children = [spawn("openbox", ["--sm-disable"], { env: this.env, stdio: "ignore" }), server];
  }

  async stop() {
    for (const child of this.children) await end(child);
  }

  /** @type {(program: string, ...args: (string | number)[]) => Promise<string>} */
  async run(program, ...args) {
    return (await promisify(execFile)(program, args.map(String), { env: this.env, timeout: PATIENCE })).stdout.trim();
  }

  /** @param {(string | number)[]} args */
  xdotool(...args) {
    return this.run("xdotool", ...args);
  }

  /** @param {string} title A regular expression. */
  windowCalled(title) {
    return this.xdotool("search", "--onlyvisible", "--limit", 1, "--name", title).catch(() => "");
  }

  /** @param {string[]} keys Such as "ctrl+z". */
  press(...keys) {
    return this.xdotool("key", "--delay", 40, ...keys);
  }

  /** @param {string} text */
  type(text) {
    return this.xdotool("type", "--delay", 25, "--", text);
  }

  /**
   * Types a path into a native file dialog and accepts it.
   * @type {(title: string, path: string) => Promise<void>}
   */
  async answerDialog(title, path) {
    const dialog = await until(`the dialog "${title}"`, () => this.windowCalled(title));
    await this.xdotool("windowactivate", "--sync", dialog);
    const isOpen = () => this.windowCalled(title);
    // GTK gives no sign of having loaded a folder or judged a typed path, so this pauses, and tries again if need be.
    await until(`the dialog "${title}" to close`, async () => {
      if (!(await isOpen())) return true;
      // It takes no typed folder while it shows recent files, so the first key goes to the home folder.
      await this.xdotool("sleep", 0.6, "key", "alt+Home", "sleep", 0.4, "key", "ctrl+l", "ctrl+a");
      await this.type(path);
      await this.xdotool("sleep", 0.5, "key", "Return");
      for (let wait = 0; wait < 50 && (await isOpen()); wait++) await sleep(100);
      return !(await isOpen());
    });
  }
}
