import type { ReactNode } from "react";
import { create } from "zustand";
import { TypeSettings } from "../../editors/TypeSettings";
import { useForm } from "../../forms/context";
import { Field, useWrite } from "../../forms/Field";
import { Header } from "../../forms/Header";
import { Picker } from "../../forms/Picker";
import { Segments } from "../../forms/Segments";
import { listOf } from "../../forms/schema";
import { cellText } from "../../grid/columns";
import { useSession } from "../../store/session";
import { Button, Icon } from "../../ui";
import { Predictors } from "./Predictors";

import { Report } from "./Report";

const PAGES = [
  { value: "settings", label: "Settings" },
  { value: "report", label: "Report" },
];
const OUTCOMES = {
  positive: { label: "Outcomes that are a success", tone: "success", usual: ["Clicked", "Accepted", "Converted"] },
  negative: { label: "Outcomes that are a failure", tone: "", usual: ["Ignored", "Rejected", "Dismissed"] },
};

/** The page that each rule was last on. */
const usePages = create<Record<string, string>>(() => ({}));

useSession.subscribe(({ focusedField }) => focusedField && usePages.setState({ [focusedField.ruleId]: "settings" }));

export function AdaptivePages(): ReactNode {
  const { ruleId } = useForm();
  const page = usePages((pages) => pages[ruleId] ?? "settings");
  return (
    <Segments label="Page" value={page} options={PAGES} onChange={(next) => usePages.setState({ [ruleId]: next })} />
  );
}

function Outcomes({ field }: { field: keyof typeof OUTCOMES }): ReactNode {
  const { label, tone, usual } = OUTCOMES[field];
  const outcomes = listOf(useForm().rule[field]).map(cellText);
  const write = useWrite()(field);
  return (
    <Field field={field} label={label}>
      <div className="outcomes">
        {[...new Set(outcomes)].map((outcome) => (
          <span key={outcome} className={`badge ${tone}`}>
            {outcome}
            <button
              type="button"
              aria-label={`Remove ${outcome}`}
              onClick={() => write(outcomes.filter((one) => one !== outcome))}
            >
              <Icon name="x" size={12} />
            </button>
          </span>
        ))}
        <Picker
          label={label}
          options={usual.filter((value) => !outcomes.includes(value)).map((value) => ({ value }))}
          custom={(value) => ({ value, icon: "plus" })}
          onPick={(outcome) => outcomes.includes(outcome) || write([...outcomes, outcome])}
          trigger={
            <Button small variant="ghost" icon="plus" aria-label={`Add to ${label}`}>
              Add
            </Button>
          }
        />
      </div>
    </Field>
  );
}

export function AdaptiveEditor(): ReactNode {
  const { ruleId } = useForm();
  if (usePages((pages) => pages[ruleId]) === "report") return <Report />;
  return (
    <div className="adaptive">
      <div className="settings">
        <Header keys={["class"]} />
        <Predictors />
      </div>
      <div className="settings">
        <Outcomes field="positive" />
        <Outcomes field="negative" />
        <TypeSettings except={["predictors", "positive", "negative"]} />
      </div>
    </div>
  );
}
