// npm run flowloom -- ARGS: builds the command line and runs it.

import { existsSync } from "node:fs";
import { buildRelease, hasWebview, needDesigner, needRust } from "./setup.mjs";
import { binary, handOver } from "./shell.mjs";

needRust();
needDesigner();
buildRelease({ desktop: existsSync(binary("release", "flowloom-desktop")) && hasWebview() });
handOver(binary("release", "flowloom"));
