/** A rule without records of its own is shown on those of a flow. This names the flow, and offers the others. */

import type { ReactNode } from "react";
import { createPortal } from "react-dom";
import { create } from "zustand";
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
    <span className="feeder">
      <span className="muted feeder-label">Records from</span>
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

const useSlot = create<{ slot: HTMLElement | null }>(() => ({ slot: null }));
const holdSlot = (slot: HTMLElement | null): void => useSlot.setState({ slot });

/** The room beside the bottom pane's tabs. A pane's own bar has none to spare. */
export const FeederSlot = (): ReactNode => <span className="feeder" ref={holdSlot} />;

export function FeederBesideTabs(props: FeederProps): ReactNode {
  const { slot } = useSlot();
  return slot && createPortal(<Feeder {...props} />, slot);
}
