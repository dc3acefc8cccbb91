export { RunDialog } from "./RunDialog";
export { RunsPane } from "./RunsPane";
