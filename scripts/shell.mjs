// Running other programs. These scripts run before `npm install`, so they use Node's own modules only.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { constants, homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = resolve(fileURLToPath(import.meta.url), "../..");
export const targetFolder = resolve(root, process.env.CARGO_TARGET_DIR ?? "target");
const windows = process.platform === "win32";

// rustup's folder is not on the path of a shell that was opened before Rust was installed.
process.env.PATH += delimiter + join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), "bin");

/** @type {(profile: "debug" | "release", name: string) => string} */
export const binary = (profile, name) => join(targetFolder, profile, windows ? `${name}.exe` : name);

/** @type {(message: string) => never} */
export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** @type {(program: string) => boolean} */
export function onPath(program) {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.some((folder) => existsSync(join(folder, windows ? `${program}.exe` : program)));
}

/**
 * Spells a command so that it starts without a shell, which npm's own launcher can't on Windows.
 * @type {(command: string[]) => [string, string[]]}
 */
export function launchable([program, ...args]) {
  const npm = process.env.npm_execpath;
  return program === "npm" && npm ? [process.execPath, [npm, ...args]] : [program, args];
}

/** @type {(...command: string[]) => boolean} */
export const succeeds = (...command) => spawnSync(...launchable(command), { cwd: root, stdio: "ignore" }).status === 0;

/**
 * Runs a step that must work. All that it prints goes to standard error, which keeps standard output for records.
 * @type {(...command: string[]) => void}
 */
export function must(...command) {
  const { status, error } = spawnSync(...launchable(command), { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) fail(`\`${command.join(" ")}\` failed${error ? `: ${error.message}` : "."}`);
}

/**
 * Runs the product in the folder that npm was called from, and ends with its exit code.
 * @type {(program: string) => never}
 */
export function handOver(program) {
  // Ctrl+C reaches the product too, which needs time to stop cleanly.
  process.on("SIGINT", () => {});
  const cwd = process.env.INIT_CWD ?? process.cwd();
  const { status, signal, error } = spawnSync(program, process.argv.slice(2), { cwd, stdio: "inherit" });
  if (error) fail(`${program} did not start: ${error.message}`);
  process.exit(signal ? 128 + constants.signals[signal] : status);
}
