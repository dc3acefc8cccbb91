// npm run package: builds this system's installer, with the app and the command line, into target/release/bundle.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { buildRelease, needDesigner, needRust, needWebview } from "./setup.mjs";
import { binary, fail, must, root } from "./shell.mjs";

/** @type {Partial<Record<NodeJS.Platform, string>>} */
const BUNDLES = { linux: "deb", darwin: "dmg", win32: "nsis" };
const bundle = BUNDLES[process.platform] ?? fail(`There is no installer for ${process.platform}.`);

/**
 * The bundler knows only the window's libraries, so Debian's own tool lists what both programs need.
 * @returns {string[]}
 */
function debianNeeds() {
  const folder = join(root, "src-tauri/bin");
  mkdirSync(join(folder, "debian"), { recursive: true });
  writeFileSync(join(folder, "debian/control"), "");
  const programs = ["flowloom", "flowloom-desktop"].map((name) => binary("release", name));
  const listed = execFileSync("dpkg-shlibdeps", ["-O", ...programs], { cwd: folder, encoding: "utf8" });
  return [
    ...listed.trim().replace("shlibs:Depends=", "").split(", "),
    "ca-certificates",
    "shared-mime-info",
    "desktop-file-utils",
  ];
}

needRust();
needWebview();
needDesigner();
buildRelease({ desktop: true });

// The bundler wants a second program under a name that ends in the platform's.
const commandLine = binary("release", "flowloom");
const platform = execFileSync("rustc", ["--print", "host-tuple"], { encoding: "utf8" }).trim();
mkdirSync(join(root, "src-tauri/bin"), { recursive: true });
copyFileSync(commandLine, join(root, `src-tauri/bin/flowloom-${platform}${extname(commandLine)}`));

const needs = { bundle: { linux: { deb: { depends: bundle === "deb" ? debianNeeds() : [] } } } };
const settings = ["--config", join(root, "packaging/bundle.json"), "--config", JSON.stringify(needs)];
must("npm", "exec", "--no", "--", "tauri", "bundle", "--bundles", bundle, ...settings);
