// npm test [-- STEP...]: installs what the tests need, then runs every check, or the named ones.

import { spawn } from "node:child_process";
import { existsSync, readdirSync, utimesSync } from "node:fs";
import { join, sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { needNpmPackages, needPrograms, needPytest, needPythonTool, needRust, needWebview } from "./setup.mjs";
import { binary, fail, launchable, must, root, succeeds, targetFolder } from "./shell.mjs";

const ruff = needPythonTool("ruff", "0.17.8");
const flowloom = binary("debug", "flowloom");

/**
 * `summary` finds the lines in which a test runner counts its tests. A step without one counts as one test.
 * @typedef {{name: string, command: string[], summary?: RegExp, needs?: string[]}} Step
 * @type {Step[]}
 */
const STEPS = [
  { name: "designer", command: ["npm", "run", "build"] },
  { name: "rustfmt", command: ["cargo", "fmt", "--all", "--check"] },
  { name: "rustfmt-fuzz", command: ["rustfmt", "--check", "--edition=2024", "fuzz/src/main.rs"] },
  { name: "clippy", command: ["cargo", "clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"] },
  { name: "biome", command: ["npm", "exec", "--no", "--", "biome", "ci", "--error-on-warnings"] },
  { name: "tsc", command: ["npm", "run", "typecheck"] },
  { name: "ruff", command: [ruff, "check"] },
  { name: "ruff-format", command: [ruff, "format", "--check"] },
  { name: "build", command: ["cargo", "build", "--locked", "--workspace", "--all-targets"], needs: ["designer"] },
  {
    name: "rust",
    command: ["cargo", "test", "--locked", "--workspace", "--no-fail-fast"],
    summary: /^test result:.*/gm,
    needs: ["build"],
  },
  {
    name: "cases",
    command: ["python3", "tests/run_cases.py", JSON.stringify(flowloom), "tests/cases"],
    summary: /^\d+ passed.*/gm,
    needs: ["build"],
  },
  {
    name: "services",
    command: [needPytest(), "-q", "-m", "short", "tests/services"],
    summary: /^\d+ (passed|failed).*/gm,
    needs: ["build"],
  },
  { name: "vitest", command: ["npm", "run", "test:unit"], summary: /^ +Tests .*/gm },
  { name: "browser", command: ["npm", "run", "test:browser"], summary: /^ +\d+ (passed|failed).*/gm, needs: ["build"] },
  {
    name: "desktop",
    command: [process.execPath, "--test", "--test-reporter=spec", "tests/desktop/designer.test.mjs"],
    summary: /^ℹ (pass|fail) \d+/gm,
    needs: ["build"],
  },
];

function installTools() {
  needRust();
  if (!succeeds("cargo", "fmt", "--version") || !succeeds("cargo", "clippy", "--version")) {
    must("rustup", "component", "add", "rustfmt", "clippy");
  }
  needWebview();
  needPrograms({
    chromium: "chromium",
    curl: "curl",
    WebKitWebDriver: "webkit2gtk-driver",
    Xvfb: "xvfb",
    xdotool: "xdotool",
    openbox: "openbox",
    import: "imagemagick",
  });
  needNpmPackages();
}

/**
 * Cargo judges freshness by file times, so in a target folder that clones share it can take another clone's build
 * for this one's. Touching each crate's roots makes it compile ours, while the libraries stay cached.
 */
function distrustSharedBuilds() {
  if (targetFolder.startsWith(root + sep)) return;
  const crates = [...readdirSync(join(root, "crates")).map((name) => join("crates", name)), "src-tauri"];
  const roots = crates.flatMap((crate) =>
    ["build.rs", "src/lib.rs", "src/main.rs"].map((file) => join(root, crate, file)),
  );
  const now = new Date();
  for (const file of roots.filter(existsSync)) utimesSync(file, now, now);
}

/** @type {(command: string[]) => Promise<{ok: boolean, output: string}>} */
function run(command) {
  const env = { ...process.env, FLOWLOOM_BIN: flowloom };
  const child = spawn(...launchable(command), { cwd: root, env, stdio: ["ignore", "pipe", "inherit"] });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
    process.stdout.write(text);
  });
  child.on("error", (error) => console.error(error.message));
  return new Promise((done) => child.on("close", (code) => done({ ok: code === 0, output })));
}

/** @type {(step: Step, ok: boolean, output: string) => {passed: number, failed: number}} */
function count({ summary }, ok, output) {
  if (!summary) return { passed: Number(ok), failed: Number(!ok) };
  const lines = stripVTControlCharacters(output).match(summary)?.join("\n") ?? "";
  const total = (/** @type {string} */ word) =>
    [...lines.matchAll(new RegExp(`(\\d+) ${word}ed|${word} (\\d+)`, "g"))].reduce(
      (sum, [, a, b]) => sum + Number(a ?? b),
      0,
    );
  const passed = total("pass");
  // A runner that crashed, or that found no tests, has failed too.
  return { passed, failed: Math.max(total("fail"), Number(!ok || passed === 0)) };
}

/** @type {(names: string[]) => string[]} */
function withNeeds(names) {
  return names.flatMap((name) => {
    const step = STEPS.find((step) => step.name === name);
    if (!step) fail(`There is no step called ${name}. The steps are ${STEPS.map((step) => step.name).join(", ")}.`);
    return [name, ...withNeeds(step.needs ?? [])];
  });
}

const wanted = withNeeds(process.argv.slice(2));
installTools();
distrustSharedBuilds();

/** @type {{name: string, passed: number, failed: number, seconds: number}[]} */
const results = [];
for (const step of STEPS.filter(({ name }) => wanted.length === 0 || wanted.includes(name))) {
  const blocker = results.find(({ name, failed }) => failed > 0 && step.needs?.includes(name));
  console.log(`\n== ${step.name}${blocker ? `: not run, because ${blocker.name} failed` : ""}`);
  const started = Date.now();
  const { ok, output } = blocker ? { ok: false, output: "" } : await run(step.command);
  results.push({ name: step.name, ...count(step, ok, output), seconds: Math.round((Date.now() - started) / 1000) });
}

console.log();
for (const { name, failed, seconds } of results) {
  console.log(`${name.padEnd(12)} ${failed ? "FAILED" : "ok    "} ${String(seconds).padStart(4)} s`);
}
const [passed, failed] = /** @type {const} */ (["passed", "failed"]).map((key) =>
  results.reduce((sum, result) => sum + result[key], 0),
);
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
