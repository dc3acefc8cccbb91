export { RuleEditor } from "./RuleEditor";
