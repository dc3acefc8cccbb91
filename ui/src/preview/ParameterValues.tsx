import type { ReactNode } from "react";
import { create } from "zustand";
import { entries, getKey, textOf } from "../api/json";
import { cellText } from "../grid/columns";
import { useRule } from "../store/document";
import { useSession } from "../store/session";
import { useQuery } from "../store/sync";
import { Input, Labelled } from "../ui";

/** What the user has typed for each rule's parameters. Previews and runs share it, so that they agree. */
const useTyped = create<Record<string, Record<string, string>>>(() => ({}));

/** The values given for parameters that the rule still has. The others keep their defaults. */
export function useParameterValues(ruleId: string): Record<string, string> {
  const declared = useRule(ruleId)?.parameters;
  const typed = Object.entries(useTyped((state) => state[ruleId]) ?? {});
  return Object.fromEntries(typed.filter(([name, text]) => text !== "" && getKey(declared, name) !== undefined));
}

export function ParameterValues({ ruleId }: { ruleId: string }): ReactNode {
  const values = useParameterValues(ruleId);
  const target = useSession((state) => state.project?.target ?? "");
  const declared = entries(useRule(ruleId)?.parameters);
  const ofTarget = useQuery("parameter_values", declared.length > 0 ? { target } : null).data;
  return declared.map(([name, parameter]) => (
    <Labelled
      key={name}
      label={name}
      help={textOf(getKey(parameter, "description")) || textOf(getKey(parameter, "type"))}
    >
      {(id) => (
        <Input
          id={id}
          value={Object.hasOwn(values, name) ? values[name] : ""}
          placeholder={cellText(getKey(ofTarget, name) ?? getKey(parameter, "default"))}
          onChange={(event) => useTyped.setState({ [ruleId]: { ...values, [name]: event.target.value } })}
        />
      )}
    </Labelled>
  ));
}
