// npm run tutorial: does the tutorial's steps in a browser, and takes its pictures and the README's anew.

import { cpSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { needDesigner, needPrograms, needRust } from "./setup.mjs";
import { must, root } from "./shell.mjs";

needPrograms({ chromium: "chromium", curl: "curl", mogrify: "imagemagick" });
needDesigner();
if (!process.env.FLOWLOOM_BIN) {
  needRust();
  must("cargo", "build", "--locked");
}

// The old pictures stay unless every step works.
const folder = mkdtempSync(join(tmpdir(), "flowloom-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
process.env.FLOWLOOM_PICTURES = folder;
must("npm", "run", "test:browser", "--", "tutorial", ...process.argv.slice(2));

const pictures = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".png"));
must("mogrify", "-strip", "+dither", "-colors", "255", ...pictures.map((name) => join(folder, name)));
cpSync(folder, join(root, "docs"), { recursive: true });
