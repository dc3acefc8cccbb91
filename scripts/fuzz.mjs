// npm run fuzz [-- SECONDS [TARGET...]]: fuzzes each target for that long, from the cases, the examples and fuzz/kept.

import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { needRust } from "./setup.mjs";
import { fail, must, root, targetFolder } from "./shell.mjs";

const folder = join(targetFolder, "fuzz");
const kept = join(root, "fuzz/kept");
const [seconds = "60", ...named] = process.argv.slice(2);
const known = readdirSync(kept);
if (!/^[1-9]\d*$/.test(seconds) || !named.every((name) => known.includes(name))) {
  fail(`Give the seconds for each target, and then any of ${known.join(", ")}.`);
}

/** Only our own code gets coverage counters, which keeps the build short. */
function build() {
  needRust();
  // The same versions of the libraries as in the product.
  copyFileSync(join(root, "Cargo.lock"), join(root, "fuzz/Cargo.lock"));
  const coverage = ["level=3", "inline-8bit-counters", "pc-table", "trace-compares"];
  const flags = ["-Cpasses=sancov-module", ...coverage.map((flag) => `-Cllvm-args=-sanitizer-coverage-${flag}`)];
  const settings = ["model", "records", "expr", "formats", "engine", "fuzz"].map(
    (crate) => `--config=profile.dev.package.flowloom-${crate}.rustflags=${JSON.stringify(flags)}`,
  );
  // Cargo has flags for single packages only as an unstable feature.
  process.env.RUSTC_BOOTSTRAP = "1";
  must("cargo", "-Zprofile-rustflags", "build", "--manifest-path=fuzz/Cargo.toml", "--target-dir", folder, ...settings);
}

/** @returns {Record<string, string[]>} */
function seeds() {
  const files = ["tests/cases", "flows"]
    .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((name) => join(root, top, String(name))))
    .filter((path) => /\.(csv|jsonl?)$/.test(path))
    .map((path) => [path, readFileSync(path, "utf8")]);
  const cases = files.filter(([path]) => extname(path) === ".json").map(([, text]) => JSON.parse(text));
  const data = [...files, ...cases.flatMap((it) => Object.entries(it.files ?? {}))];
  const texts = (/** @type {RegExp} */ name) => data.filter(([path]) => name.test(path)).map(([, it]) => String(it));
  const ruleLists = cases.flatMap((it) => [
    it.rules,
    ...(it.steps ?? []).map((/** @type {any} */ step) => step.import),
  ]);
  const definitions = ruleLists.filter(Array.isArray).map((rules) => ({ flowloom: 1, rules }));
  const alone = definitions.flatMap(({ rules }) => rules.map((rule) => ({ flowloom: 1, rules: [rule] })));
  const examples = readFileSync(join(root, "docs/expressions.md"), "utf8").matchAll(/`([^`\n]+)`/g);
  return {
    expression: [...examples].map(([, text]) => text),
    definition: definitions.map((it) => JSON.stringify(it)),
    merge: alone.map((it) => JSON.stringify([it, it, it])),
    csv: texts(/\.(csv|tsv|txt)$/),
    json: texts(/(?<!\.flow)\.jsonl?$/).filter((text) => !text.includes('"steps"')),
  };
}

/** @type {(target: string, given: string[]) => boolean} */
function fuzz(target, given) {
  const [corpus, found] = ["corpus", "found"].map((name) => join(folder, name, target));
  for (const made of [corpus, found]) mkdirSync(made, { recursive: true });
  for (const [index, seed] of given.entries()) writeFileSync(join(corpus, `seed-${index}`), seed);
  const options = {
    max_total_time: seconds,
    max_len: target === "expression" ? 512 : 8192,
    len_control: 20,
    timeout: 20,
    rss_limit_mb: 1500,
    artifact_prefix: `${found}/`,
    print_funcs: 0,
  };
  const flags = Object.entries(options).map(([name, value]) => `-${name}=${value}`);
  const env = { ...process.env, FUZZ_TARGET: target };
  const program = join(folder, "debug/flowloom-fuzz");
  return spawnSync(program, [...flags, corpus, join(kept, target)], { env, stdio: "inherit" }).status === 0;
}

build();
const given = seeds();
const failed = (named.length > 0 ? named : known).filter((target) => !fuzz(target, given[target] ?? []));
if (failed.length > 0) {
  fail(`Faults in ${failed.join(", ")}. Their inputs are in ${join(folder, "found")}; move each to fuzz/kept.`);
}
console.error("No faults.");
