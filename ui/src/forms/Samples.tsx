import type { ReactNode } from "react";
import { plural } from "../grid/columns";
import { useRule } from "../store/document";
import { Button, Dialog, showDialog } from "../ui";
import { useForm } from "./context";
import { Field, useWrite } from "./Field";
import { Form } from "./Form";
import { Header } from "./Header";
import { listOf } from "./schema";
import { RecordsWidget } from "./widgets/records";

function SampleRecords(): ReactNode {
  const write = useWrite()("samples");
  const label = "Sample records";
  return (
    <Field field="samples" label={label}>
      <RecordsWidget
        field="samples"
        label={label}
        value={useForm().rule.samples}
        onChange={(records, typedIn) => write(listOf(records).length > 0 ? records : undefined, typedIn)}
      />
    </Field>
  );
}

export function editSamples(ruleId: string): void {
  void showDialog((close) => (
    <Dialog
      title="Sample records"
      description="They stand in for the flow's real input in previews and runs, and are kept with the flow."
      width={820}
      onClose={() => close(null)}
      footer={
        <Button variant="primary" onClick={() => close(null)}>
          Done
        </Button>
      }
    >
      <Form ruleId={ruleId} shapeId={null} className="in-dialog">
        <Header keys={["class"]} />
        <SampleRecords />
      </Form>
    </Dialog>
  ));
}

export function SamplesButton({ ruleId }: { ruleId: string }): ReactNode {
  const count = listOf(useRule(ruleId)?.samples).length;
  return (
    <Button icon="table" onClick={() => editSamples(ruleId)}>
      {count === 0 ? "Add sample records…" : `Edit ${plural(count, "sample record")}…`}
    </Button>
  );
}
