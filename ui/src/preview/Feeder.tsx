/** A rule without records of its own is shown on those of a flow. This names the flow, and offers the others. */

import type { ReactNode } from "react";
import { call } from "../api";
import { forgetOrigin } from "../decisions/origin";
import { Picker } from "../forms/Picker";
import { useDocument } from "../store/document";
import { titleOf } from "../store/rules";
import { showError } from "../ui";
import { usePreview } from "./usePreview";

interface FeederProps {
  ruleId: string;
  /** Where a business rule is previewed. */
  place?: string;
  /** Whether it is for What changes? */
  compared?: boolean;
}

export function Feeder({ ruleId, place, compared = false }: FeederProps): ReactNode {
  const rules = useDocument((state) => state.rules);
  const { flows = [], chosen } = usePreview("feeders", { id: ruleId, place, compared }).preview ?? {};
  if (!chosen) return null;
  const choose = async (flow: string): Promise<void> => {
    await call("choose_feeder", { id: ruleId, flow });
    forgetOrigin(ruleId);
    useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
  };
  return (
    <span className="feeder" title={`The records come from the flow ${titleOf(rules[chosen])}`}>
      <span className="muted">from</span>
      {flows.length > 1 ? (
        <Picker
          label="Records from"
          value={chosen}
          options={flows.map((value) => ({ value, label: titleOf(rules[value]) }))}
          onPick={(flow) => void choose(flow).catch(showError)}
        />
      ) : (
        <span className="muted truncate">{titleOf(rules[chosen])}</span>
      )}
    </span>
  );
}
