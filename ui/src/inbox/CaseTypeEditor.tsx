import { type ReactNode, useEffect } from "react";
import { create } from "zustand";
import { TypeSettings } from "../editors/TypeSettings";
import { useForm } from "../forms/context";
import { Header } from "../forms/Header";
import { Segments } from "../forms/Segments";
import { useDocument } from "../store/document";
import { useSession } from "../store/session";
import { Inbox } from "./Inbox";
import "./inbox.css";

const VIEWS = [
  { value: "inbox", label: "Inbox" },
  { value: "settings", label: "Settings" },
];

/** By rule id, the view that the user has chosen. */
const useChosen = create<Record<string, string>>(() => ({}));

/** One that was never saved, or has faults, shows its settings, and stays there until the user leaves them. */
function useView(): string {
  const { ruleId, diagnostics } = useForm();
  const isSaved = useDocument((state) => ruleId in state.saved);
  const wantsField = useSession((state) => state.focusedField?.ruleId === ruleId);
  const chosen = useChosen((all) => all[ruleId]);
  const needsSettings = wantsField || (chosen === undefined && (!isSaved || diagnostics.length > 0));
  useEffect(() => {
    if (needsSettings) useChosen.setState({ [ruleId]: "settings" });
  }, [needsSettings, ruleId]);
  return needsSettings ? "settings" : (chosen ?? "inbox");
}

export function CaseViews(): ReactNode {
  const { ruleId } = useForm();
  return (
    <Segments
      label="View"
      value={useView()}
      options={VIEWS}
      onChange={(view) => useChosen.setState({ [ruleId]: view })}
    />
  );
}

export function CaseTypeEditor(): ReactNode {
  const { ruleId } = useForm();
  if (useView() === "inbox") return <Inbox ruleId={ruleId} />;
  return (
    <div className="case-settings">
      <Header keys={["class"]} />
      <TypeSettings />
    </div>
  );
}
