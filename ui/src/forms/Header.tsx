import type { ReactNode } from "react";
import { NameInput } from "../rename/NameInput";
import { DEFAULT_RULESET, nameOf, rulesetOf, typeOf } from "../store/rules";
import { usePalette } from "../store/session";
import { useForm, useInvalid } from "./context";
import { Field, useWrite } from "./Field";
import { RulesetPicker } from "./RulesetPicker";
import { OwnSettings } from "./Settings";
import { type Schema, schemaFrom } from "./schema";

/** What every rule may have, whatever its type. */
export const HEADER_KEYS = [
  "type",
  "name",
  "label",
  "description",
  "class",
  "ruleset",
  "parameters",
  "layout",
  "stored_as",
];

/** Some of the settings that every rule has, in the order given. */
export function Header({ keys }: { keys: string[] }): ReactNode {
  const { rule } = useForm();
  const { properties = {} } = schemaFrom(usePalette().header);
  const extras: Record<string, Schema> = {
    description: { "x-widget": "long_text" },
    label: { default: nameOf(rule), description: undefined },
    ...(typeOf(rule) === "data_set" && {
      class: { title: "Class", description: "The properties that its records have." },
    }),
  };
  const chosen = keys.map((key) => [key, { ...properties[key], ...extras[key] }]);
  return <OwnSettings schema={{ properties: Object.fromEntries(chosen) }} elsewhere={() => true} />;
}

/** The parts of a rule's key that are rarely looked at. */
export function Identity(): ReactNode {
  const { rule, ruleId } = useForm();
  const write = useWrite()("ruleset");
  return (
    <div className="settings">
      <Field field="name" label="Identifier" help="The name that other rules use.">
        <NameInput label="Identifier" name={nameOf(rule)} subject={{ kind: "rule", id: ruleId }} />
      </Field>
      {rule.stored_as != null && <Header keys={["stored_as"]} />}
      <Field field="ruleset" label="Ruleset and version">
        <RulesetPicker
          value={rulesetOf(rule)}
          invalid={useInvalid("ruleset")}
          onPick={(ruleset) => write(ruleset === DEFAULT_RULESET ? undefined : ruleset)}
        />
      </Field>
    </div>
  );
}
