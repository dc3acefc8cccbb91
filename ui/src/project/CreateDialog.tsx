import { type ReactNode, useState } from "react";
import { type JsonObject, textOf } from "../api/json";
import { Picker } from "../forms/Picker";
import { RulesetPicker } from "../forms/RulesetPicker";
import { edit, getRule, useDocument } from "../store/document";
import { ruleKind, starterOf } from "../store/kinds";
import { classOf, keyOf, nameOf, namesOf, newId, type Rule } from "../store/rules";
import { openRule, usePalette, useSession } from "../store/session";
import { Dialog, DialogButtons, Input, Labelled, Select, showDialog } from "../ui";
import { identifierFrom, openRuleset, rulesetFault, withRuleset } from "./rulesets";

export interface NewRule {
  /** Without it, the user chooses. */
  type?: string;
  class?: string | null;
  label?: string;
  /** Laid over the settings that a new rule of the type has. */
  settings?: JsonObject;
  /** Whether to go to the new rule. */
  open?: boolean;
}

function CreateDialog({ wanted, close }: { wanted: NewRule; close(rule: Rule | null): void }): ReactNode {
  const palette = usePalette();
  const rules = useDocument((state) => state.rules);
  const [type, setType] = useState(wanted.type ?? "data_flow");
  const [kind, setKind] = useState(textOf(wanted.settings?.kind) || palette.data_sets[0]?.kind);
  const [label, setLabel] = useState(wanted.label ?? "");
  const [typedName, setName] = useState<string | null>(null);
  const [applyTo, setApplyTo] = useState(wanted.class ?? classOf(getRule(useSession.getState().activeId)));
  const [ruleset, setRuleset] = useState(openRuleset);

  const name = (typedName ?? identifierFrom(label)).trim();
  const dataSet = type === "data_set" ? palette.data_sets.find((view) => view.kind === kind) : undefined;
  const rule = withRuleset(ruleset, {
    type,
    name,
    ...(label.trim() !== "" && label.trim() !== name && { label: label.trim() }),
    ...(applyTo !== "" && type !== "class" && { class: applyTo }),
    ...(dataSet ? { kind, ...starterOf(dataSet) } : starterOf(ruleKind(type))),
    ...wanted.settings,
    ...(dataSet && { kind }),
  });
  const taken = Object.values(rules).some((other) => keyOf(other) === keyOf(rule));
  const fault = rulesetFault(ruleset);
  const options = (views: typeof palette.rule_types) => views.map((view) => ({ value: view.kind, label: view.label }));

  return (
    <Dialog
      title={`Create ${wanted.type ? (ruleKind(type)?.label ?? type).toLowerCase() : "a rule"}`}
      description={wanted.type && ruleKind(type)?.description}
      onClose={() => close(null)}
      onSubmit={() => close(rule)}
      footer={<DialogButtons action="Create" disabled={name === "" || taken || !!fault} onCancel={() => close(null)} />}
    >
      <Labelled label="Label">
        {(id) => <Input id={id} value={label} onChange={(event) => setLabel(event.target.value)} />}
      </Labelled>
      <Labelled
        label="Identifier"
        help="The name that other rules use."
        error={taken ? `${name} already exists.` : undefined}
      >
        {(id) => (
          <Input
            id={id}
            value={typedName ?? name}
            aria-invalid={taken}
            onChange={(event) => setName(event.target.value)}
          />
        )}
      </Labelled>
      {!wanted.type && (
        <Labelled label="Type" help={ruleKind(type)?.description}>
          {(id) => (
            <Select
              id={id}
              value={type}
              onChange={setType}
              options={options(palette.rule_types.filter((view) => view.kind !== "project"))}
            />
          )}
        </Labelled>
      )}
      {type === "data_set" && (
        <Labelled label="Kind" help={dataSet?.description}>
          {(id) => <Select id={id} value={kind} onChange={setKind} options={options(palette.data_sets)} />}
        </Labelled>
      )}
      {type !== "class" && (
        <Labelled label="Apply to">
          {(id) => (
            <Picker
              id={id}
              label="Apply to"
              value={applyTo}
              onPick={setApplyTo}
              none="No class yet"
              placeholder="No class yet"
              options={namesOf(rules, "class").map((value) => ({ value, icon: ruleKind("class")?.icon }))}
            />
          )}
        </Labelled>
      )}
      <Labelled label="Ruleset and version" error={fault}>
        {(id) => <RulesetPicker id={id} value={ruleset} invalid={!!fault} onPick={setRuleset} />}
      </Labelled>
    </Dialog>
  );
}

/** Asks for a new rule and adds it. Gives null when the user cancels. */
export async function createRule(wanted: NewRule = {}): Promise<{ id: string; name: string } | null> {
  const rule = await showDialog<Rule>((close) => <CreateDialog wanted={wanted} close={close} />);
  const id = newId();
  if (!rule || !edit(`Create ${nameOf(rule)}`, (rules) => Object.assign(rules, { [id]: rule }))) return null;
  if (wanted.open ?? true) openRule(id);
  return { id, name: nameOf(rule) };
}
