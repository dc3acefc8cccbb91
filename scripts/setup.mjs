// Installs what a build or a test needs, or says what to install.

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fail, must, onPath, root, succeeds, targetFolder } from "./shell.mjs";

const linux = process.platform === "linux";

export function needRust() {
  if (!succeeds("cargo", "--version")) fail("Flowloom is built with Rust. Install it from https://rustup.rs first.");
  if (linux && !onPath("cc")) install(["build-essential"], "a C compiler");
  // The Kafka client is compiled from source, against the system's OpenSSL.
  if (linux && !(onPath("make") && onPath("c++") && succeeds("pkg-config", "--exists", "openssl", "zlib"))) {
    install(
      ["build-essential", "pkg-config", "libssl-dev", "zlib1g-dev"],
      "make, a C++ compiler, pkg-config and the OpenSSL and zlib development libraries (Fedora: openssl-devel zlib-devel)",
    );
  }
}

export const hasWebview = () => !linux || succeeds("pkg-config", "--exists", "webkit2gtk-4.1", "gtk+-3.0");

export function needWebview() {
  if (hasWebview()) return;
  install(
    ["pkg-config", "libwebkit2gtk-4.1-dev", "libgtk-3-dev"],
    "pkg-config and the WebKitGTK 4.1 development libraries (Fedora: webkit2gtk4.1-devel, Arch: webkit2gtk-4.1)",
  );
}

/** @param {Record<string, string>} programs Each program with its Debian package. */
export function needPrograms(programs) {
  const missing = Object.keys(programs).filter((program) => !onPath(program));
  const packages = missing.map((program) => programs[program]);
  if (missing.length > 0) install(packages, missing.join(", "));
}

/** @type {(packages: string[], description: string) => void} */
export function install(packages, description) {
  if (!onPath("apt-get")) fail(`Install ${description}, then try again.`);
  const asRoot = process.getuid?.() === 0 ? [] : ["sudo"];
  const apt = [...asRoot, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"];
  console.error(`Installing ${packages.join(", ")}`);
  must(...apt, "update");
  must(...apt, "install", "-y", "--no-install-recommends", ...packages);
}

/**
 * Installs one version of a Python program into the target folder, and gives its path.
 * @type {(name: string, version: string) => string}
 */
export function needPythonTool(name, version) {
  const folder = join(targetFolder, `${name}-${version}`);
  const program = join(folder, "bin", name);
  if (succeeds(program, "--version")) return program;
  needPrograms({ python3: "python3" });
  if (!succeeds("python3", "-c", "import ensurepip")) install(["python3-venv"], "Python's venv module");
  must("python3", "-m", "venv", "--clear", folder);
  must(join(folder, "bin/pip"), "install", "--quiet", "--disable-pip-version-check", `${name}==${version}`);
  return program;
}

export const needPytest = () => needPythonTool("pytest", "9.2.0");

export function needNpmPackages() {
  const stamp = join(root, "node_modules/.flowloom-lock");
  const lock = createHash("sha256")
    .update(readFileSync(join(root, "package-lock.json")))
    .digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  console.error("Installing npm packages");
  must("npm", "install", "--no-save", "--include=dev", "--no-audit", "--no-fund", "--loglevel=warn");
  writeFileSync(stamp, lock);
}

/** Builds ui/dist when a source is newer. An unchanged build is left alone, or the binaries would be linked again. */
export function needDesigner() {
  needNpmPackages();
  const page = join(root, "ui/dist/index.html");
  const sources = [
    ...readdirSync(root).filter((name) => /^(package|vite)/.test(name)),
    ...readdirSync(join(root, "ui"), { recursive: true, encoding: "utf8" })
      .filter((name) => !/^(dist|node_modules)/.test(name))
      .map((name) => join("ui", name)),
  ];
  const built = existsSync(page) ? statSync(page).mtimeMs : 0;
  if (sources.some((source) => statSync(join(root, source)).mtimeMs > built)) must("npm", "run", "build");
}

/**
 * Cargo picks library features by the packages that it is asked for, so asking for the same ones each time saves
 * compiling the libraries twice.
 * @param {{desktop: boolean}} options
 */
export function buildRelease({ desktop }) {
  must("cargo", "build", "--release", "--locked", ...(desktop ? ["--workspace", "--exclude", "flowloom-python"] : []));
}
