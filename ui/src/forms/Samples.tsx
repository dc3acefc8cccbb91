import type { ReactNode } from "react";
import { parse } from "../api/json";
import { plural } from "../grid/columns";
import { editRule, useDocument, useRule } from "../store/document";
import { iconOf } from "../store/kinds";
import { classOf, newId, type Rule, titleOf, typeOf } from "../store/rules";
import { isBrowsable } from "../store/session";
import { query } from "../store/sync";
import { Button, Dialog, showDialog, showError, toast } from "../ui";
import { useForm } from "./context";
import { Field, useWrite } from "./Field";
import { Form } from "./Form";
import { Header } from "./Header";
import { Picker } from "./Picker";
import { listOf } from "./schema";
import { RecordsWidget } from "./widgets/records";

/** What a type of graph calls its samples, and how many it takes from a data set. */
const SAMPLES: Record<string, { noun: string; taken: number }> = {
  event_strategy: { noun: "event", taken: 200 },
  strategy: { noun: "customer", taken: 20 },
};

const samplesOf = (rule: Rule | undefined) => SAMPLES[typeOf(rule)] ?? { noun: "record", taken: 20 };
export const sampleNoun = (rule: Rule | undefined): string => `sample ${samplesOf(rule).noun}`;
export const samplesTitle = (rule: Rule | undefined): string => `Sample ${samplesOf(rule).noun}s`;

/** Replaces the samples by the first records of a data set. Those of the rule's class are offered first. */
export function TakeSamples({ ruleId, quiet }: { ruleId: string; quiet?: boolean }): ReactNode {
  const rules = useDocument((state) => state.rules);
  const rule = rules[ruleId];
  const fits = (other: Rule): number => Number(classOf(other) === classOf(rule));
  const options = Object.entries(rules)
    .filter(([, other]) => isBrowsable(other))
    .sort(([, a], [, b]) => fits(b) - fits(a))
    .map(([value, other]) => ({ value, label: titleOf(other), detail: classOf(other), icon: iconOf(other) }));
  const take = async (id: string): Promise<void> => {
    const request = { id, offset: 0, limit: samplesOf(rule).taken, parameters: {}, ticket: newId() };
    const { records, schema } = (await query("preview", request)).output;
    if (records.length === 0) return toast(`${titleOf(rules[id])} has no records yet.`, "note");
    editRule(ruleId, "Take samples", (draft) => {
      draft.samples = records.map(parse);
      if (classOf(draft) === "" && schema.class !== null) draft.class = schema.class;
    });
  };
  return (
    <Picker
      label="Data set to take samples from"
      options={options}
      onPick={(id) => take(id).catch(showError)}
      trigger={
        <Button small={quiet} variant={quiet ? "ghost" : "default"} icon="database">
          Take from a data set…
        </Button>
      }
    />
  );
}

function SampleRecords(): ReactNode {
  const { rule } = useForm();
  const write = useWrite()("samples");
  const label = samplesTitle(rule);
  return (
    <Field field="samples" label={label}>
      <RecordsWidget
        field="samples"
        label={label}
        value={rule.samples}
        onChange={(records, typedIn) => write(listOf(records).length > 0 ? records : undefined, typedIn)}
      />
    </Field>
  );
}

function editSamples(ruleId: string): void {
  const rule = useDocument.getState().rules[ruleId];
  const use = ["data_flow", "activity"].includes(typeOf(rule))
    ? "the real input in previews and runs"
    : "real ones while you draw";
  void showDialog((close) => (
    <Dialog
      title={samplesTitle(rule)}
      description={`They stand in for ${use}, and are kept with the rule.`}
      width={820}
      onClose={() => close(null)}
      footer={
        <>
          <TakeSamples ruleId={ruleId} />
          <Button variant="primary" onClick={() => close(null)}>
            Done
          </Button>
        </>
      }
    >
      <Form ruleId={ruleId} shapeId={null} className="in-dialog">
        <Header keys={["class"]} />
        <SampleRecords />
      </Form>
    </Dialog>
  ));
}

export function SamplesButton({ ruleId, quiet }: { ruleId: string; quiet?: boolean }): ReactNode {
  const rule = useRule(ruleId);
  const count = listOf(rule?.samples).length;
  return (
    <Button small={quiet} variant={quiet ? "ghost" : "default"} icon="table" onClick={() => editSamples(ruleId)}>
      {count === 0 ? `Add ${sampleNoun(rule)}s…` : `Edit ${plural(count, sampleNoun(rule))}…`}
    </Button>
  );
}
