// npm run test:services [-- PYTEST_OPTIONS]: tests against real servers, which it installs and starts on loopback.

import { spawnSync } from "node:child_process";
import { needPytest, needRust } from "./setup.mjs";
import { must, root } from "./shell.mjs";

if (!process.env.FLOWLOOM_BIN) {
  needRust();
  must("cargo", "build", "--locked");
  must("cargo", "build", "--locked", "--package", "flowloom-python");
}
const { status } = spawnSync(needPytest(), process.argv.slice(2), { cwd: `${root}/tests/services`, stdio: "inherit" });
process.exit(status ?? 1);
