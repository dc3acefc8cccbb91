import { clone, type Json, type JsonObject } from "../../api/json";
import { getAt, pointer, setAt } from "../../api/pointer";
import { moved, type Place } from "../reorder";
import { listOf } from "../schema";

interface StepKind {
  label: string;
  icon: string;
  starter: JsonObject;
  /** Its settings in order, each with its label. */
  settings: Record<string, string>;
  /** The setting that holds the steps inside it. */
  body?: string;
  /** Only an activity has it. */
  reachesOut?: boolean;
}

/** By leading key. `set` is last because `append_to` has one too. */
export const STEP_KINDS: Record<string, StepKind> = {
  when: {
    label: "When",
    icon: "git-branch",
    starter: { when: "" },
    // biome-ignore lint/suspicious/noThenProperty: it is the name of a setting, and holds no function
    settings: { when: "Condition", then: "Then", otherwise: "Otherwise" },
    body: "then",
  },
  for_each: {
    label: "For each",
    icon: "repeat",
    starter: { for_each: "" },
    settings: { for_each: "List", do: "Do" },
    body: "do",
  },
  append_to: {
    label: "Append to a list",
    icon: "copy-plus",
    starter: { append_to: "" },
    settings: { append_to: "List", each: "One for each item of", where: "Only where", set: "The new item" },
  },
  remove: {
    label: "Remove",
    icon: "scissors",
    starter: { remove: "" },
    settings: { remove: "Property", where: "Only the items where" },
  },
  sort: {
    label: "Sort a list",
    icon: "arrow-up-down",
    starter: { sort: "", by: [] },
    settings: { sort: "List", by: "By" },
  },
  apply: {
    label: "Apply a transform",
    icon: "wand-sparkles",
    starter: { apply: "" },
    settings: { apply: "Transform", parameters: "Arguments" },
  },
  save: { label: "Save", icon: "save", starter: { save: "" }, settings: { save: "To data set" }, reachesOut: true },
  delete: {
    label: "Delete by key",
    icon: "trash-2",
    starter: { delete: "" },
    settings: { delete: "From data set" },
    reachesOut: true,
  },
  run: {
    label: "Run a flow",
    icon: "workflow",
    starter: { run: "" },
    settings: { run: "Flow", into: "Keep its outputs in" },
    reachesOut: true,
  },
  log: { label: "Log", icon: "file-text", starter: { log: "" }, settings: { log: "Value" }, reachesOut: true },
  set: { label: "Set", icon: "pencil-line", starter: { set: {} }, settings: { set: "Properties" } },
};

export function leadingKey(step: JsonObject): string | undefined {
  return Object.keys(STEP_KINDS).find((key) => step[key] != null);
}

/** The settings with a step moved to a gap in any list of steps, and the place where it then is. */
export function moveStep(settings: JsonObject, from: Place, to: Place): [JsonObject, Place] {
  const next = clone(settings);
  const source = listOf(getAt(next, from.list));
  if (from.list === to.list) {
    setAt(next, to.list, moved(source, from.index, to.index));
    return [next, { list: to.list, index: to.index - Number(to.index > from.index) }];
  }
  const target: Json[] = listOf(getAt(next, to.list));
  setAt(next, to.list, target);
  target.splice(to.index, 0, ...source.splice(from.index, 1));
  // Taking the step out renumbers the later ones beside it, and the target may be inside one of them.
  const [sibling = "", ...inside] = to.list.startsWith(`${from.list}/`)
    ? to.list.slice(from.list.length + 1).split("/")
    : [];
  const list = Number(sibling) > from.index ? [pointer(from.list, Number(sibling) - 1), ...inside].join("/") : to.list;
  return [next, { list, index: to.index }];
}
