/** Each test gets a real `flowloom serve` on a project of its own. Build the binary and the designer first. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

const BINARY = resolve(process.env.FLOWLOOM_BIN ?? join(process.env.CARGO_TARGET_DIR ?? "target", "debug", "flowloom"));

export interface Point {
  x: number;
  y: number;
}

export type ShapeJson = { id: string; kind: string; from?: string | string[] } & Record<string, unknown>;
export type RuleJson = { type: string; name: string; shapes?: ShapeJson[]; layout?: Record<string, number[]> } & Record<
  string,
  unknown
>;

export async function centreOf(target: Locator | Point): Promise<Point> {
  if ("x" in target) return target;
  await target.waitFor({ state: "attached" });
  return target.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return { x: x + width / 2, y: y + height / 2 };
  });
}

export class Designer {
  readonly folder = mkdtempSync(join(tmpdir(), "flowloom-"));
  readonly project = join(this.folder, "Shop");
  readonly env: NodeJS.ProcessEnv = {
    ...process.env,
    FLOWLOOM_CONFIG_DIR: join(this.folder, "config"),
    FLOWLOOM_PROJECTS_DIR: join(this.folder, "projects"),
  };
  private server?: ChildProcess;
  private address?: URL;

  constructor(readonly page: Page) {}

  /** Writes a file into the project, and gives its path. */
  write(name: string, content: string | Buffer): string {
    const path = join(this.project, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  read(name: string): string {
    return readFileSync(join(this.project, name), "utf8");
  }

  /** Runs the command line on the project, and gives its output. */
  cli(...args: string[]): string {
    return execFileSync(BINARY, ["-p", this.project, ...args], { env: this.env, encoding: "utf8", stdio: "pipe" });
  }

  /** Opens the designer on a project that has these rules, or this definition, saved. Its first flow is open. */
  async open(rules: object[] | string = [], files: Record<string, string | Buffer> = {}): Promise<void> {
    for (const [name, content] of Object.entries(files)) this.write(name, content);
    const definition = typeof rules === "string" ? rules : JSON.stringify({ flowloom: 1, rules });
    this.cli("import", this.write("../start.flow.json", definition));
    await this.serve("-p", this.project);
    await this.page.getByRole("navigation", { name: "Explorer" }).waitFor();
  }

  /** Starts the server, or starts it again, and goes to it. Without arguments it shows what a launch would. */
  async serve(...args: string[]): Promise<void> {
    await this.page.goto("about:blank");
    await this.stop();
    const server = spawn(BINARY, [...args, "serve", "--port", "0"], { env: this.env, cwd: this.folder });
    this.server = server;
    let messages = "";
    server.stderr.on("data", (chunk) => {
      messages += chunk;
    });
    for await (const line of createInterface({ input: server.stdout })) {
      this.address = new URL(line);
      await this.page.goto(line);
      return;
    }
    throw new Error(`flowloom serve ended: ${messages}`);
  }

  async stop(): Promise<void> {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
    this.server = undefined;
  }

  /** Asks the backend directly. */
  async call<T>(command: string, params: object = {}): Promise<T> {
    const headers = { Authorization: `Bearer ${this.address?.hash.replace("#token=", "")}` };
    const response = await fetch(new URL(`/rpc/${command}`, this.address), {
      method: "POST",
      headers,
      body: JSON.stringify(params),
    });
    const { ok, error } = await response.json();
    if (error) throw new Error(error.message);
    return ok;
  }

  /** Calls a flow, or appends to a stream, as another program would. */
  async post<T>(route: "rules" | "streams", name: string, body: object): Promise<T> {
    const { token, client, target } = await this.call<Record<string, string>>("serve_status");
    const response = await fetch(new URL(`/${route}/${client}/${target}/${name}`, this.address), {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  /** The rules as the backend has them, unsaved edits included. Use them with `expect.poll`. */
  async rules(): Promise<RuleJson[]> {
    return JSON.parse(await this.call("export", { folder: false, samples: true })).rules;
  }

  async rule(name: string, type?: string): Promise<RuleJson | undefined> {
    return (await this.rules()).find((rule) => rule.name === name && (type ?? rule.type) === rule.type);
  }

  shape(id: string): Locator {
    return this.page.getByTestId(`shape-${id}`);
  }

  /** A rule's row in the explorer. `group` is a heading such as "Classes". */
  row(title: string, group?: string): Locator {
    const explorer = this.page.getByRole("navigation", { name: "Explorer" });
    return explorer
      .getByRole("list", { name: group })
      .getByRole("button")
      .filter({ has: this.page.getByText(title, { exact: true }) });
  }

  /** Picks an item of the menu that is open. */
  async choose(item: string): Promise<void> {
    await this.page.getByRole("menu").getByRole("menuitem", { name: item, exact: true }).click();
  }

  async menu(title: string, item: string): Promise<void> {
    await this.page.getByRole("menubar").getByRole("menuitem", { name: title }).click();
    await this.choose(item);
  }

  async rightClick(target: Locator, item: string): Promise<void> {
    await target.click({ button: "right" });
    await this.choose(item);
  }

  async drag(from: Locator | Point, to: Locator | Point): Promise<void> {
    const [start, end] = [await centreOf(from), await centreOf(to)];
    await this.page.mouse.move(start.x, start.y);
    await this.page.mouse.down();
    await this.page.mouse.move(end.x, end.y, { steps: 4 });
    await this.page.mouse.up();
  }

  async expectAccessible(): Promise<void> {
    const { violations } = await new AxeBuilder({ page: this.page }).setLegacyMode().analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(
      serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
    ).toEqual([]);
  }
}

export const test = base.extend<{ designer: Designer }>({
  designer: async ({ page }, use) => {
    const designer = new Designer(page);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    await use(designer);
    const seen = [...faults];
    await designer.stop();
    rmSync(designer.folder, { recursive: true, force: true });
    expect(seen).toEqual([]);
  },
});

export { expect };
