// node bench/designer/measure.mjs [--no-build]: times the designer in the real window of a release build.
// It needs the programs that `npm test` installs, and an otherwise idle machine.

import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { buildRelease, needDesigner } from "../../scripts/setup.mjs";
import { binary } from "../../scripts/shell.mjs";
import { Screen, until } from "../../tests/desktop/screen.mjs";
import { AppWindow } from "../../tests/desktop/window.mjs";

const SHAPES = 300;
const CSV_BYTES = 200e6;
const ORDER = {
  type: "class",
  name: "Order",
  properties: { ID: "integer", Customer: "text", Placed: "date", Amount: "decimal(2)", Lot: "integer" },
};
const ORDERS = { type: "data_set", name: "Orders", class: "Order", kind: "file", path: "orders.csv" };

const home = mkdtempSync(join(tmpdir(), "flowloom-bench-"));

/** Milliseconds from starting the driver to a shape on the canvas. @type {number[]} */
const launches = [];

/** @param {number[]} values */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A project with one flow: the orders, through these shapes, to an abstract destination. */
function project(/** @type {string} */ name, /** @type {object[]} */ middle) {
  const line = [{ kind: "source", data_set: "Orders" }, ...middle, { kind: "destination" }];
  const shapes = line.map((shape, at) => ({ id: `s${at}`, from: at > 0 ? `s${at - 1}` : undefined, ...shape }));
  const layout = Object.fromEntries(shapes.map(({ id }, at) => [id, [(at % 15) * 220, Math.floor(at / 15) * 130]]));
  const rules = [ORDER, ORDERS, { type: "data_flow", name, class: "Order", shapes, layout }];
  const [folder, definition] = [join(home, name), join(home, `${name}.flow.json`)];
  writeFileSync(definition, JSON.stringify({ flowloom: 1, rules }));
  execFileSync(binary("release", "flowloom"), ["-p", folder, "import", definition], { stdio: "ignore" });
  return folder;
}

/** @param {string} path */
function writeOrders(path) {
  writeFileSync(path, "ID,Customer,Placed,Amount,Lot\n");
  const row = (id) => `${id},C${(id * 7919) % 1e6},2026-03-${10 + (id % 19)},${((id * 37) % 1e5) / 100},${id % 100}\n`;
  for (let first = 0; statSync(path).size < CSV_BYTES; first += 1e5) {
    appendFileSync(path, Array.from({ length: 1e5 }, (_, index) => row(first + index)).join(""));
  }
}

/** Each check follows an edit, as it does while typing, and is timed from the page. @param {AppWindow} app */
function timeChecks(app) {
  return app.evaluate(async (shapes) => {
    const rpc = async (command, params) =>
      JSON.parse(await window.__TAURI_INTERNALS__.invoke("rpc", { command, params: JSON.stringify(params) })).ok;
    const { id, saved } = (await rpc("get_project", {})).rules.find((entry) => entry.saved.shapes);
    const times = [];
    for (let edit = 0; edit < 41; edit++) {
      saved.shapes[1].condition = `.Amount > ${edit}`;
      await rpc("put_drafts", { drafts: [{ id, rule: saved }] });
      const started = performance.now();
      const analysis = await rpc("check", { id });
      times.push(performance.now() - started);
      if (analysis.shapes.length !== shapes || analysis.diagnostics.length > 0) throw new Error("a wrong analysis");
    }
    return times;
  }, SHAPES);
}

/** From the click on Preview to the end of the frame that draws the records. @param {AppWindow} app */
async function timePreview(app) {
  await app.rightClick('[data-testid="shape-s1"]');
  const item = await app.find(['[role="menuitem"]', "Preview"]);
  await app.evaluate(() => {
    let clicked;
    addEventListener("pointerup", () => (clicked ??= performance.now()), true);
    const watch = () => {
      if (document.querySelectorAll('td[data-column="ID"]')[1]?.textContent !== "107") requestAnimationFrame(watch);
      else setTimeout(() => Object.assign(window, { previewTime: performance.now() - clicked }));
    };
    watch();
  });
  await app.click(item);
  await app.screen.xdotool("sleep", 1);
  return until("the preview", () => app.evaluate(() => window.previewTime));
}

/** Frames a second while the real pointer drags the canvas, and how many shapes are in view. @param {AppWindow} app */
async function timePanning(app) {
  const { start, inView } = await app.evaluate(() => {
    const pane = document.querySelector(".react-flow__pane");
    const viewport = document.querySelector(".react-flow__viewport");
    const box = pane.getBoundingClientRect();
    const nodes = [...document.querySelectorAll(".react-flow__node")].map((node) => node.getBoundingClientRect());
    const inside = (it) => it.right > box.left && it.left < box.right && it.bottom > box.top && it.top < box.bottom;
    const points = Array.from({ length: 200 }, (_, at) => ({
      x: Math.round(box.x + 70 + at),
      y: Math.round(box.y + 60 + at),
    }));
    // Only frames in which the canvas has moved count.
    window.moves = [];
    let earlier = viewport.style.transform;
    const watch = (time) => {
      if (viewport.style.transform !== earlier) window.moves.push(time);
      earlier = viewport.style.transform;
      requestAnimationFrame(watch);
    };
    requestAnimationFrame(watch);
    return {
      start: points.find(({ x, y }) => document.elementFromPoint(x, y) === pane),
      inView: nodes.filter(inside).length,
    };
  });
  const far = { x: start.x + 150, y: start.y + 40 };
  await app.glide([start, far, start, far, start], { steps: 150, pause: 0.006 });
  const moves = await app.evaluate(() => window.moves);
  return { rate: ((moves.length - 1) * 1000) / (moves.at(-1) - moves[0]), inView };
}

/** @type {<T>(folder: string, work: (app: AppWindow) => Promise<T>, compositing?: boolean) => Promise<T>} */
async function inWindow(folder, work, compositing = false) {
  const options = { binary: binary("release", "flowloom-desktop"), home, args: [folder], compositing };
  const started = performance.now();
  const app = await AppWindow.open(screen, options);
  try {
    await app.find('[data-testid="shape-s1"]');
    launches.push(performance.now() - started);
    await screen.xdotool("sleep", 1);
    return await work(app);
  } finally {
    await app.close();
  }
}

/** @type {(what: string, figure: string, target: string, met: boolean) => void} */
function report(what, figure, target, met) {
  console.log(`${what}: ${figure} (target ${target}: ${met ? "met" : "MISSED"})`);
  if (!met) process.exitCode = 1;
}

if (!process.argv.includes("--no-build")) {
  needDesigner();
  buildRelease({ desktop: true });
}
const screen = await Screen.start();
try {
  console.log(`${cpus().length} cores of ${cpus()[0].model}, a 1280x800 window under Xvfb`);
  const middle = Array.from({ length: SHAPES - 2 }, (_, at) =>
    at % 2 === 0
      ? { kind: "filter", condition: `.Amount > ${at} && .Customer != "C${at}"` }
      : { kind: "set", set: { [`.Value${at % 40}`]: `round(.Amount * 1.21, 2) + ${at}` } },
  );
  const large = project("Large", middle);
  const check = median(await inWindow(large, timeChecks));
  report(`Checking ${SHAPES} shapes, with the round trip`, `${check.toFixed(1)} ms`, "10 ms", check < 10);

  const rare = project("Rare", [{ kind: "filter", condition: ".Lot == 7" }]);
  writeOrders(join(rare, "orders.csv"));
  const previews = [];
  for (let start = 0; start < 5; start++) previews.push(await inWindow(rare, timePreview));
  const all = `median of ${previews.map(Math.round).join(", ")}`;
  report(
    "First preview of 1 row in 100 of 200 MB",
    `${Math.round(median(previews))} ms, ${all}`,
    "100 ms",
    median(previews) < 100,
  );

  const launch = median(launches.slice(1));
  report("From launch to a flow on the canvas", `${Math.round(launch)} ms`, "1500 ms", launch < 1500);

  const panBoth = async (/** @type {AppWindow} */ app) => {
    await app.click('button[aria-label^="Zoom to fit"]');
    await screen.xdotool("sleep", 1);
    const fitted = await timePanning(app);
    // The furthest zoom at which shapes have their text is the most work.
    while (!(await app.centreOf(".shape-summary"))) {
      await app.click('button[aria-label^="Zoom in"]');
      await screen.xdotool("sleep", 1);
    }
    return [fitted, await timePanning(app)];
  };
  for (const { rate, inView } of await inWindow(large, panBoth)) {
    report(`Panning ${SHAPES} shapes, ${inView} in view`, `${rate.toFixed(0)} frames a second`, "45", rate >= 45);
  }
  for (const { rate, inView } of await inWindow(large, panBoth, true)) {
    console.log(`With WebKit's compositing, in software, ${inView} in view: ${rate.toFixed(0)} frames a second`);
  }
} finally {
  await screen.stop();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
}
