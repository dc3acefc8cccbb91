// npm start [-- PROJECT]: builds the desktop app and opens it.

import { existsSync } from "node:fs";
import { buildRelease, needDesigner, needRust, needWebview } from "./setup.mjs";
import { binary, handOver } from "./shell.mjs";

const app = binary("release", "flowloom-desktop");
needRust();
needWebview();
needDesigner();
if (!existsSync(app))
  console.error("The first build takes about a quarter of an hour on two cores. Later starts take seconds.");
buildRelease({ desktop: true });
handOver(app);
