export { canCompare, compareRecords } from "./CompareDialog";
