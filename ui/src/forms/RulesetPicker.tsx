import type { ReactNode } from "react";
import { useDocument } from "../store/document";
import { rulesetOf } from "../store/rules";
import { Picker } from "./Picker";

export function useRulesetVersions(): string[] {
  return [...new Set(Object.values(useDocument((state) => state.rules)).map(rulesetOf))].sort();
}

interface RulesetPickerProps {
  id?: string;
  value: string;
  invalid: boolean;
  onPick(ruleset: string): void;
}

export function RulesetPicker(props: RulesetPickerProps): ReactNode {
  return (
    <Picker
      label="Ruleset and version"
      options={useRulesetVersions().map((value) => ({ value, icon: "layers" }))}
      custom={(value) => ({ value, label: `New version ${value}`, icon: "plus" })}
      {...props}
    />
  );
}
