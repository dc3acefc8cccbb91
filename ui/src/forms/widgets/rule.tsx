import type { ReactNode } from "react";
import { textOf } from "../../api/json";
import { setAt } from "../../api/pointer";
import { addFile, createRule } from "../../project";
import { openRuleset, withRuleset } from "../../project/rulesets";
import { edit, useDocument } from "../../store/document";
import { iconOf, shapeKind } from "../../store/kinds";
import {
  BUILT_IN,
  classOf,
  humanise,
  isBuiltIn,
  managedStores,
  nameOf,
  namesOf,
  newId,
  type Rules,
  shapeOf,
  typeOf,
  unusedName,
} from "../../store/rules";
import { openRule, useAnalysis } from "../../store/session";
import { useQuery } from "../../store/sync";
import { Button, IconButton } from "../../ui";
import { type FormState, useForm, useInvalid, type WidgetProps } from "../context";
import { Picker } from "../Picker";

function setIn(rules: Rules, { ruleId, shapeId }: FormState, field: string, name: string): void {
  const settings = shapeId === null ? rules[ruleId] : shapeOf(rules[ruleId], shapeId);
  if (settings) setAt(settings, field, name);
}

/** Makes a CSV file's data set and puts it in the field, as one undo step. */
function addOutputFile(form: FormState, field: string): void {
  edit("Add output file", (rules) => {
    const paths = Object.values(rules).map((rule) => textOf(rule.path).toLowerCase());
    const pathOf = (name: string): string => `output/${name}.csv`;
    const wanted = `${nameOf(form.rule).replace(/[^\p{L}\p{N}_-]/gu, "")}Output`;
    const taken = namesOf(rules, "data_set");
    let name = unusedName(wanted, taken);
    // A data set of another name may already use the file.
    while (paths.includes(pathOf(name).toLowerCase())) {
      taken.push(name);
      name = unusedName(wanted, taken);
    }
    rules[newId()] = withRuleset(openRuleset(), { type: "data_set", name, kind: "file", path: pathOf(name) });
    setIn(rules, form, field, name);
  });
}

/** Whether the form's shape is where records start or end, or neither. */
export function endOf({ rule, settings, shapeId }: FormState): "source" | "destination" | undefined {
  const kind = shapeId === null || typeOf(rule) !== "data_flow" ? undefined : shapeKind(settings, rule);
  if (kind && !kind.takes_input) return "source";
  return kind && !kind.gives_output ? "destination" : undefined;
}

/** A secondary source has no caller to get records from. */
export function useMayBeAbstract(): boolean {
  const form = useForm();
  const secondary = useAnalysis(form.ruleId)?.shapes.some(({ id, secondary }) => id === form.shapeId && secondary);
  return endOf(form) !== undefined && !secondary;
}

export function DataShortcut({ field }: { field: string }): ReactNode {
  const form = useForm();
  const end = endOf(form);
  if (!end) return null;
  return end === "source" ? (
    <Button icon="file-plus" onClick={() => addFile((rules, { name }) => setIn(rules, form, field, name))}>
      Read a file…
    </Button>
  ) : (
    <Button icon="file-plus" onClick={() => addOutputFile(form, field)}>
      Save to a new file
    </Button>
  );
}

export function RuleWidget({ field, label, schema, value, optional, onChange }: WidgetProps): ReactNode {
  const form = useForm();
  const rules = useDocument((state) => state.rules);
  const type = schema["x-rule"] ?? "";
  const noun = humanise(type).toLowerCase();
  const name = textOf(value);
  const from = form.inspection?.input?.class ?? (classOf(form.rule) || null);
  const resolved = useQuery("resolve", name === "" ? null : { rule_type: type, name, class: from }).data;
  const candidates = Object.entries({ ...BUILT_IN, ...managedStores(rules), ...rules }).flatMap(([id, rule]) =>
    typeOf(rule) === type && id !== form.ruleId ? [[id, rule] as const] : [],
  );
  const options = namesOf(Object.fromEntries(candidates), type).map((option) => {
    const [id, rule] = candidates.find(([, candidate]) => nameOf(candidate) === option) ?? [];
    return { value: option, icon: iconOf(rule), detail: isBuiltIn(id) ? "built in" : classOf(rule) };
  });
  const end = type === "data_set" ? endOf(form) : undefined;
  const create = async (): Promise<void> => {
    if (end === "destination") return addOutputFile(form, field);
    const made = await createRule({ type, class: from, open: false });
    if (!made) return;
    onChange(made.name);
    // It is empty, so filling it in is the next step. A class is also chosen in dialogs, which would hide it.
    if (type !== "class") openRule(made.id);
  };
  return (
    <>
      <div className="control-line">
        <Picker
          label={label}
          value={name}
          options={options}
          none={optional ? "None" : undefined}
          placeholder={optional ? "None" : `Choose the ${noun}…`}
          invalid={useInvalid(field)}
          onPick={(picked) => onChange(picked)}
        />
        <IconButton icon="plus" label={`New ${noun}`} onClick={create} />
        <IconButton
          icon="external-link"
          label={`Open ${noun}`}
          disabled={!resolved}
          onClick={() => resolved && openRule(resolved)}
        />
      </div>
      {end && name === "" && <DataShortcut field={field} />}
    </>
  );
}
