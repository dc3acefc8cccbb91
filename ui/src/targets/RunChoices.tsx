/** The Run dialog's target, and the activities around a run. */

import type { ReactNode } from "react";
import { perform } from "../actions/action";
import { call } from "../api";
import { Picker } from "../forms/Picker";
import { switchTarget } from "../project/open";
import { getRule, useDocument } from "../store/document";
import { classOf, nameOf, namesOf, titleOf, typeOf } from "../store/rules";
import { openRule, useSession } from "../store/session";
import { Labelled, Select, toast } from "../ui";

/** A run shows in its own target, so the window goes there and asks again. */
async function moveTo(target: string, ruleId: string): Promise<void> {
  const [rule, from] = [getRule(ruleId), useSession.getState().project?.target ?? ""];
  await switchTarget(target);
  const twin = await call("resolve", { rule_type: typeOf(rule), name: nameOf(rule), class: classOf(rule) || null });
  if (twin === null) {
    await switchTarget(from);
    toast(`${titleOf(rule)} is not in ${target} yet. Promote it first.`, "error");
  }
  openRule(twin ?? ruleId);
  useSession.setState({ runDialog: twin ?? ruleId });
}

export function RunTarget({ ruleId }: { ruleId: string }): ReactNode {
  const project = useSession((state) => state.project);
  return (
    <Labelled label="Target" help="The run uses this target's rules, values, secrets and data.">
      {(id) => (
        <Select
          id={id}
          value={project?.target}
          options={project?.targets.map((value) => ({ value, label: value })) ?? []}
          onChange={(target) => perform({ run: () => moveTo(target, ruleId) })}
        />
      )}
    </Labelled>
  );
}

export interface Around {
  before?: string;
  after?: string;
}

const SIDES = [
  ["before", "Activity before"],
  ["after", "Activity after"],
] as const;

export function RunActivities({ value, onChange }: { value: Around; onChange(value: Around): void }): ReactNode {
  const options = namesOf(useDocument.getState().rules, "activity").map((name) => ({
    value: name,
    icon: "list-checks",
  }));
  if (options.length === 0) return null;
  return (
    <div className="run-activities">
      {SIDES.map(([side, label]) => (
        <div key={side} className="labelled">
          <span className="field-label">{label}</span>
          <Picker
            label={label}
            value={value[side] ?? ""}
            options={options}
            none="None"
            placeholder="None"
            onPick={(name) => onChange({ ...value, [side]: name || undefined })}
          />
        </div>
      ))}
    </div>
  );
}
