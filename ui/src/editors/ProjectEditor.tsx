import type { ReactNode } from "react";
import { useForm } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { useRulesetVersions } from "../forms/RulesetPicker";
import { isBlank, schemaFrom } from "../forms/schema";
import { PickedList } from "../forms/widgets/lists";
import { ruleKind } from "../store/kinds";
import { TypeSettings } from "./TypeSettings";

export function ProjectEditor(): ReactNode {
  const { rule } = useForm();
  const write = useWrite();
  const versions = useRulesetVersions();
  const lists = [
    {
      field: "rulesets",
      label: "Ruleset order",
      icon: "layers",
      names: versions.map((version) => version.replace(/:[^:]*$/, "")),
    },
    { field: "locked", label: "Locked versions", icon: "lock", names: versions },
  ];
  return (
    <>
      <TypeSettings except={lists.map(({ field }) => field)} />
      {lists.map(({ field, label, icon, names }) => (
        <Field
          key={field}
          field={field}
          label={label}
          help={schemaFrom(ruleKind("project")?.schema).properties?.[field]?.description}
        >
          <PickedList
            field={field}
            label={label}
            value={rule[field]}
            options={[...new Set(names)].map((value) => ({ value, icon }))}
            custom={(value) => ({ value, icon: "plus" })}
            onChange={(list) => write(field)(isBlank(list) ? undefined : list)}
          />
        </Field>
      ))}
    </>
  );
}
