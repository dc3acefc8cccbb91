export { openRule } from "../store/session";
export { type AddedData, addFile } from "./addData";
export { createRule } from "./CreateDialog";
export { applyFix, migrate } from "./fix";
export { saveAll } from "./save";
