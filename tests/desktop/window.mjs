// The real desktop window. WebKitWebDriver reads its page, and all input comes from the X server, as a user's does.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { end, until } from "./screen.mjs";

/**
 * A CSS selector, with the text that its element must hold, or a point in the window.
 * @typedef {{x: number, y: number}} Point
 * @typedef {string | [string, string]} Locator
 * @typedef {Locator | Point} Target
 */

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class AppWindow {
  /**
   * @param {import("./screen.mjs").Screen} screen
   * @param {{binary: string, home: string, args?: string[], compositing?: boolean}} options
   */
  static async open(screen, { binary, home, args = [], compositing = false }) {
    const env = {
      ...screen.env,
      TAURI_WEBVIEW_AUTOMATION: "true",
      WEBKIT_DISABLE_COMPOSITING_MODE: compositing ? undefined : "1",
      FLOWLOOM_CONFIG_DIR: join(home, "config"),
      FLOWLOOM_PROJECTS_DIR: join(home, "projects"),
      XDG_DATA_HOME: join(home, "share"),
      XDG_CACHE_HOME: join(home, "cache"),
    };
    const port = await freePort();
    const window = new AppWindow(screen, spawn("WebKitWebDriver", [`--port=${port}`], { env, stdio: "ignore" }), port);
    try {
      await until("WebKitWebDriver", () => window.send("GET", "/status"));
      const capabilities = { alwaysMatch: { "webkitgtk:browserOptions": { binary, args } } };
      window.address += `/session/${(await window.send("POST", "/session", { capabilities })).sessionId}`;
      window.id = await until("the window", () => screen.windowCalled("Flowloom$"));
      await screen.xdotool("windowactivate", "--sync", window.id);
      return window;
    } catch (error) {
      await window.close();
      throw error;
    }
  }

  /** @param {import("./screen.mjs").Screen} screen @param {import("node:child_process").ChildProcess} driver @param {number} port */
  constructor(screen, driver, port) {
    this.screen = screen;
    this.driver = driver;
    this.address = `http://127.0.0.1:${port}`;
    this.id = "";
  }

  /** @type {(method: string, path: string, body?: object) => Promise<any>} */
  async send(method, path, body) {
    const signal = AbortSignal.timeout(60_000);
    const response = await fetch(this.address + path, { method, body: body && JSON.stringify(body), signal });
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${value.error}: ${value.message}`);
    return value;
  }

  /** Closes the window as its user would, and waits until it is gone. */
  async quit() {
    await this.screen.press("alt+F4");
    await until("the window to close", async () => !(await this.screen.windowCalled("Flowloom$")));
    await this.close();
  }

  async close() {
    // The session is over already when the app has quit.
    await this.send("DELETE", "").catch(() => {});
    await end(this.driver);
  }

  /**
   * Runs a function in the page. It may be async, and can use nothing but its arguments.
   * @type {<T>(script: (...args: any[]) => T, ...args: unknown[]) => Promise<Awaited<T>>}
   */
  evaluate(script, ...args) {
    return this.send("POST", "/execute/sync", { script: `return (${script})(...arguments)`, args });
  }

  /** @type {(selector: string) => Promise<string[]>} */
  texts(selector) {
    return this.evaluate((css) => [...document.querySelectorAll(css)].map((it) => it.textContent), selector);
  }

  /** @type {(locator: Locator) => Promise<Point | null>} */
  centreOf(locator) {
    const find = (selector, text = "") => {
      const holding = [...document.querySelectorAll(selector)].filter((it) => it.textContent.includes(text));
      const element = holding.find((it) => it.textContent.trim() === text) ?? holding[0];
      if (!element) return null;
      if (!element.closest(".react-flow")) element.scrollIntoView({ block: "nearest", inline: "nearest" });
      const { x, y, width, height } = element.getBoundingClientRect();
      return width + height > 0 ? { x: Math.round(x + width / 2), y: Math.round(y + height / 2) } : null;
    };
    return this.evaluate(find, ...[locator].flat());
  }

  /**
   * Waits until the target is there and has stopped moving.
   * @type {(target: Target) => Promise<Point>}
   */
  async find(target) {
    if (typeof target === "object" && "x" in target) return target;
    let earlier;
    return until(JSON.stringify(target), async () => {
      const [before, now] = [earlier, await this.centreOf(target)];
      earlier = now;
      return now && now.x === before?.x && now.y === before?.y ? now : null;
    });
  }

  /** @param {Locator} locator */
  gone(locator) {
    return until(`${JSON.stringify(locator)} to go`, async () => !(await this.centreOf(locator)));
  }

  /** @param {Target} target */
  async hover(target) {
    const { x, y } = await this.find(target);
    await this.screen.xdotool("mousemove", "--window", this.id, x - 2, y, "mousemove", "--window", this.id, x, y);
  }

  /** @param {Target} target */
  async click(target, button = 1) {
    await this.hover(target);
    await this.screen.xdotool("sleep", 0.03, "click", "--delay", 30, button);
  }

  /** @param {Target} target */
  rightClick(target) {
    return this.click(target, 3);
  }

  /** @type {(from: Target, to: Target) => Promise<void>} */
  async drag(from, to) {
    await this.glide([await this.find(from), await this.find(to)], { steps: 12, pause: 0.025 });
  }

  /**
   * Moves along straight lines with a button held.
   * @type {(points: Point[], pace: {steps: number, pause: number, button?: number}) => Promise<void>}
   */
  async glide(points, { steps, pause, button = 1 }) {
    const moves = points.slice(1).flatMap((to, index) =>
      Array.from({ length: steps }, (_, step) => {
        const along = (axis) =>
          Math.round(points[index][axis] + ((to[axis] - points[index][axis]) * (step + 1)) / steps);
        return ["mousemove", "--window", this.id, along("x"), along("y"), "sleep", pause];
      }),
    );
    await this.hover(points[0]);
    await this.screen.xdotool("mousedown", button, ...moves.flat(), "sleep", 0.1, "mouseup", button);
  }

  /**
   * Saves the window's pixels as the X server has them, and gives how many colours they have.
   * @param {string} path
   */
  async screenshot(path) {
    await this.screen.run("import", "-silent", "-screen", "-window", this.id, path);
    return Number(await this.screen.run("identify", "-format", "%k", path));
  }
}
