import { type ReactNode, useMemo, useState } from "react";
import type { PropertyView } from "../api/generated";
import { entries, getKey } from "../api/json";
import { useForm } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { Mapping } from "../forms/widgets/Mapping";
import { useClassProperties } from "../forms/widgets/mappings";
import { TypeWidget } from "../forms/widgets/names";
import { typeIcon } from "../grid/columns";
import { NameInput } from "../rename/NameInput";
import { Icon } from "../ui";
import { TypeSettings } from "./TypeSettings";

/** The class's properties that it does not declare itself. */
function useInherited(): PropertyView[] {
  const { rule } = useForm();
  const all = useClassProperties();
  // biome-ignore lint/correctness/useExhaustiveDependencies: beside an older answer, a renamed one would look inherited
  return useMemo(() => all.filter(({ name }) => getKey(rule.properties, name) === undefined), [all]);
}

export function ClassEditor(): ReactNode {
  const { rule, ruleId } = useForm();
  const store = useWrite()("properties");
  const names = entries(rule.properties).map(([name]) => name);
  // Nothing can use a property that was added here just now, so its name is simply typed.
  const [added, setAdded] = useState<string[]>([]);
  const write: typeof store = (next, typedIn) => {
    setAdded(entries(next).flatMap(([name]) => (added.includes(name) || !names.includes(name) ? [name] : [])));
    store(next, typedIn);
  };
  const nameCell = (name: string, label: string, cell: ReactNode): ReactNode => {
    const subject = { kind: "property", id: ruleId, shape: null, path: name } as const;
    return added.includes(name) ? cell : <NameInput label={label} name={name} subject={subject} taken={names} />;
  };
  const inherited = useInherited();
  const fixed = inherited.map(({ name, type }) => (
    <div key={name} className="row inherited">
      <div className="row-cells">
        <span />
        <span className="truncate">{name}</span>
        <span>
          <Icon name={typeIcon(type)} size={13} />
          <span className="truncate">{type}</span>
          <span className="badge">inherited</span>
        </span>
      </div>
    </div>
  ));
  return (
    <>
      <TypeSettings except={["properties"]} />
      <Field field="properties" label="Properties">
        <Mapping
          field="properties"
          value={rule.properties}
          onChange={write}
          headings={["Name", "Type"]}
          widths="minmax(0, 1fr) minmax(0, 1fr)"
          noun="property"
          starter={() => "text"}
          around={nameCell}
          fixed={fixed.length > 0 && fixed}
          cells={({ name, ...entry }) => <TypeWidget label={`Type of ${name}`} {...entry} />}
        />
      </Field>
    </>
  );
}
