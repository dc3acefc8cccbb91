// One person's whole job in the real window: draw, mend, preview, quit, reopen, run, export and import.
// Build first (npm test -- desktop does). Screenshots go to test-results/desktop.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { binary, root } from "../../scripts/shell.mjs";
import { Screen, until } from "./screen.mjs";
import { AppWindow } from "./window.mjs";

const home = mkdtempSync(join(tmpdir(), "flowloom-"));
const [shop, empty, exported] = ["shop", "empty", "exported.flow.json"].map((name) => join(home, name));

const FILES = {
  "orders.csv": "Order,Customer,Quantity,Price\n1,c1,2,10.50\n2,c2,1,99.00\n3,c2,3,4.25\n4,c3,5,1.10\n",
  "customers.csv": "Customer,Name\nc1,Ada\nc2,Bo\n",
  "notes.csv": "Order,Note\n1,Gift\n1,Fragile\n4,Late\n",
};
const START = [
  {
    type: "class",
    name: "Invoice",
    properties: { Order: "integer", Name: "text", Total: "decimal(2)" },
  },
  {
    type: "data_flow",
    name: "Billing",
    shapes: [
      { id: "in", kind: "source" },
      { id: "out", kind: "destination", from: "in" },
    ],
  },
];
const INVOICES = [
  '{"Order":1,"Name":"Ada","Total":21.00,"Notes":[{"Order":1,"Note":"Gift"},{"Order":1,"Note":"Fragile"}]}',
  '{"Order":3,"Name":"Bo","Total":12.75,"Notes":[]}',
  '{"Order":4,"Name":null,"Total":5.50,"Notes":[{"Order":4,"Note":"Late"}]}',
];

/** @type {Screen} */
let screen;
/** @type {AppWindow} */
let app;

/** @type {(project: string, ...args: string[]) => string} */
function cli(project, ...args) {
  const env = { ...process.env, FLOWLOOM_CONFIG_DIR: join(home, "config") };
  return execFileSync(binary("debug", "flowloom"), ["-p", project, ...args], { env, encoding: "utf8", stdio: "pipe" });
}

const launch = (args = []) => AppWindow.open(screen, { binary: binary("debug", "flowloom-desktop"), home, args });
const shape = (id) => `[data-testid="shape-${id}"]`;
const field = (pointer, inside) => `[data-field="${pointer}"] ${inside}`;
const CONDITION = '[role="textbox"][aria-label="Condition"]';
const ERROR = '[data-testid="marker-error"]';

/** @type {(title: string, item: string) => Promise<void>} */
async function menu(title, item) {
  await app.click([".menu-bar-title", title]);
  await app.click(['[role="menu"] [role="menuitem"]', item]);
}

/** @type {(opener: import("./window.mjs").Locator, choice: string) => Promise<void>} */
async function pick(opener, choice) {
  await app.click(opener);
  await app.find("input[cmdk-input]:focus");
  await screen.type(choice);
  // WebKit queues keys and clicks apart, so on a busy machine a click can overtake typing.
  await until("the search text", () => app.evaluate((text) => document.activeElement.value === text, choice));
  await app.click(['[role="option"]', choice]);
  await app.gone('[role="listbox"]');
}

/** Brings the whole flow into view, and selects a shape. @param {string} id */
async function select(id) {
  await menu("View", "Zoom to fit");
  await app.click(shape(id));
}

/** @type {(id: string, dataSet: string) => Promise<void>} */
async function readFrom(id, dataSet) {
  await select(id);
  await app.click(['[role="radio"]', "Data set"]);
  await pick(field("data_set", '[role="combobox"]'), dataSet);
}

/** @type {(selector: string, expected: string[]) => Promise<unknown>} */
const expectTexts = (selector, expected) =>
  until(`${selector} to be ${expected}`, async () => {
    assert.deepEqual(await app.texts(selector), expected);
    return true;
  });

/** @type {(id: string, column: string, expected: string[]) => Promise<void>} */
async function expectPreview(id, column, expected) {
  await menu("View", "Zoom to fit");
  await app.rightClick(shape(id));
  await app.click(['[role="menu"] [role="menuitem"]', "Preview"]);
  await expectTexts(`section[aria-label="Output"] td[data-column="${column}"]`, expected);
}

const pictures = join(root, "test-results/desktop");
let steps = 0;
let broken = false;

/**
 * Each step builds on the last, and ends by looking at the window's pixels: it can be blank while its page is fine.
 * @type {(name: string, work: () => Promise<void>) => void}
 */
function step(name, work) {
  const picture = join(pictures, `${String(++steps).padStart(2, "0")}.png`);
  test(name, async () => {
    assert.ok(!broken, "an earlier step failed");
    broken = true;
    try {
      await work();
    } catch (error) {
      await screen.run("import", "-silent", "-window", "root", picture);
      throw error;
    }
    await until("a window that is not blank", async () => (await app.screenshot(picture)) > 200);
    broken = false;
  });
}

before(async () => {
  rmSync(pictures, { recursive: true, force: true });
  mkdirSync(pictures, { recursive: true });
  writeFileSync(join(home, "start.flow.json"), JSON.stringify({ flowloom: 1, rules: START }));
  cli(shop, "import", join(home, "start.flow.json"));
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(shop, name), text);
  for (const name of ["customers.csv", "notes.csv"]) cli(shop, "add", join(shop, name));
  screen = await Screen.start();
  app = await launch();
});

after(async () => {
  await app?.close();
  await screen?.stop();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
});

step("a first start offers New, Open and the examples", async () => {
  await expectTexts(".welcome-card strong", [
    "New project",
    "Open project",
    "Order desk",
    "Cache load",
    "Card fraud",
    "Customer 360",
    "Dropped calls",
    "Headless decisioning",
    "Message triage",
    "Sales report",
    "Unreliable POST",
  ]);
});

step("the native dialogs open a project and choose a file, which becomes the source", async () => {
  await app.click([".welcome-card", "Open project"]);
  await screen.answerDialog("Open a project", shop);
  await app.find(shape("in"));
  await menu("File", "Add a data file");
  await screen.answerDialog("Add a data file", join(shop, "orders.csv"));
  await app.find([shape("in"), "orders"]);
});

step("a Filter dragged onto the connector marks a mistyped property, with the reason", async () => {
  await app.drag([".palette-entry", "Filter"], ".react-flow__edge");
  await app.click(CONDITION);
  await app.find(`${CONDITION}:focus`);
  await screen.type(".Quantiy > 1");
  await expectTexts(CONDITION, [".Quantiy > 1"]);
  await app.find([shape("filter"), "> 1"]);
  await app.hover(`${shape("filter")} ${ERROR}`);
  await app.find(['[data-testid="marker-card"]', "Did you mean .Quantity?"]);
});

step("one click fixes it, and a right-click previews real records", async () => {
  await app.click('[data-testid="marker-card"] .button');
  await expectTexts(CONDITION, [".Quantity > 1"]);
  await app.gone(ERROR);
  await expectPreview("filter", "Order", ["1", "3", "4"]);
});

step("a Set is added with +", async () => {
  await app.hover(shape("filter"));
  await app.click(`${shape("filter")} .plus.after`);
  await app.click(['[role="option"]', "Set"]);
  await pick(["button", "Add property"], "Total");
  await app.find('[aria-label="Value of .Total"]:focus');
  await screen.type(".Quantity * .Price");
  await expectTexts('[aria-label="Value of .Total"]', [".Quantity * .Price"]);
  await expectPreview("set", "Total", ["21.00", "12.75", "5.50"]);
});

step("a Merge brings its secondary source", async () => {
  await app.drag([".palette-entry", "Merge"], shape("set"));
  await readFrom("source", "customers");
  await select("merge");
  await app.click([field("on", "button:enabled"), "Match by name"]);
  await expectPreview("merge", "Name", ["Ada", "Bo", "null"]);
});

step("Convert and Compose shape the records", async () => {
  await app.drag([".palette-entry", "Convert"], shape("merge"));
  await pick(field("to", '[role="combobox"]'), "Invoice");
  await select("convert");
  await app.drag([".palette-entry", "Compose"], shape("convert"));
  await readFrom("source2", "notes");
  await select("compose");
  await app.click([field("on", "button:enabled"), "Match by name"]);
  // The field below moves up when the error goes.
  await app.gone(ERROR);
  await pick(field("into", '[role="combobox"]'), "Notes");
  await expectPreview("compose", "Notes", ["2 items", "0 items", "1 item"]);
  await app.gone(ERROR);
});

step("Add branch gives a second destination, which undo and redo take and bring back", async () => {
  await select("out");
  await app.click(`${shape("out")} .add-branch`);
  await app.find(shape("destination"));
  await screen.press("ctrl+z");
  await app.gone(shape("destination"));
  await screen.press("ctrl+shift+z");
  await select("destination");
  await app.click(['[role="radio"]', "Data set"]);
  await app.click(field("data_set", 'button[aria-label^="New"]'));
  await app.find([shape("destination"), "BillingOutput"]);
});

step("after a save, an edit and a quit, everything is back, the unsaved edit included", async () => {
  await screen.press("ctrl+s");
  await app.find(['[data-testid="save-state"]', "All saved"]);
  await select("filter");
  await app.click('input[aria-label="Label"]');
  await app.find('input[aria-label="Label"]:focus');
  await screen.type("Several");
  await app.find([shape("filter"), "Several"]);
  const shapes = await app.texts(".shape-title");
  await app.quit();
  assert.doesNotMatch(cli(shop, "export"), /Several/);
  app = await launch();
  await expectTexts(".shape-title", shapes);
  await app.gone(['[data-testid="save-state"]', "All saved"]);
});

step("Why? says in its own values why an order is missing, and lights its path", async () => {
  await app.click(['[role="tab"]', "Why?"]);
  await app.click('input[aria-label="Find a record"]');
  await app.find('input[aria-label="Find a record"]:focus');
  await screen.type("99.00");
  await screen.press("Return");
  await app.find(['[aria-label="Outcome"]', "Dropped at Several: Quantity (1) is not > 1"]);
  await app.find(`${shape("filter")}[data-lit="danger"]`);
  await app.click(['[role="tab"]', "Preview"]);
});

step("a run puts its counts on the shapes, and writes its file", async () => {
  await menu("Flow", "Run");
  await app.click(['[role="dialog"] button[type="submit"]', "Run"]);
  await app.find([`${shape("filter")} [data-testid="counts"]`, "4 → 3"]);
  await app.find(".run-shapes");
  await until("the run to complete", () => JSON.parse(cli(shop, "runs")).status === "completed");
  const { path } = JSON.parse(cli(shop, "export", "BillingOutput")).rules.find((rule) => rule.kind === "file");
  assert.match(readFileSync(join(shop, path), "utf8"), /1,Ada,21.00.*\n3,Bo,12.75.*\n4,,5.50/);
});

step("the graph is exported as pictures", async () => {
  for (const format of ["SVG", "PNG"]) {
    await menu("File", `Export as ${format}`);
    await screen.answerDialog("Export a picture", join(home, `graph.${format.toLowerCase()}`));
    await app.find([".toast", `graph.${format.toLowerCase()}`]);
  }
  assert.match(readFileSync(join(home, "graph.svg"), "utf8"), /<text[^>]*>Several<\/text>/);
  assert.ok(Number(await screen.run("identify", "-format", "%k", join(home, "graph.png"))) > 200);
});

step("the export, imported into an empty project, runs there from the command line", async () => {
  await menu("File", "Export");
  await app.click(['[role="dialog"] button[type="submit"]', "Export"]);
  await screen.answerDialog("Export a definition", exported);
  await until("the export", () => readFileSync(exported, "utf8").includes("Several"));
  await app.quit();

  app = await launch([empty]);
  await menu("File", "Import…");
  await screen.answerDialog("Import a definition", exported);
  await app.find([shape("filter"), "Several"]);
  for (const name of Object.keys(FILES)) cpSync(join(shop, name), join(empty, name));
  assert.deepEqual(cli(empty, "run", "Billing").trimEnd().split("\n"), INVOICES);
});

step("Serve starts the server, and a real-time example gives results", async () => {
  await app.quit();
  const calls = join(home, "calls");
  cli(calls, "import", join(root, "flows/dropped-calls/dropped-calls.flow.json"));
  app = await launch([calls]);
  await app.click(['[data-testid="live"] button', "Start"]);
  await app.find('section[aria-label="Run output"] td[data-column="Customer"]');
  await app.click('button[aria-label="Serve: off"]');
  await app.click('[role="switch"][aria-label="Serve this project"]');
  await app.find([".copyable", "http://"]);
  const [address] = await app.texts(".copyable code");
  assert.equal((await fetch(new URL("/health", address))).status, 200);
});

step("the test bench draws an event strategy's windows", async () => {
  await screen.press("Escape");
  await app.click(['[data-testid="live"] button', "Stop"]);
  await app.click([".rule-row", "Three drops an hour"]);
  await app.click([".top-bar button", "Test"]);
  await app.click('button[aria-label="Event 9: Silenced"]');
  await expectTexts('.lane-window[aria-pressed="true"]', ["Drops 3"]);
  await app.click(shape("hour"));
  await app.find(['.window-kinds [aria-checked="true"]', "Sliding"]);
});
