// Builds the designer's pages for a build that Cargo has started by itself, as `cargo install` does.

import { needDesigner } from "./setup.mjs";

needDesigner();
