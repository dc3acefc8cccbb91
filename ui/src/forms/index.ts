export { FlowProperties, ShapeProperties } from "./properties";
