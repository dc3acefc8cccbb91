import { type ReactNode, useState } from "react";
import { messageOf, type Params } from "../api";
import { Segments } from "../forms/Segments";
import { listOf } from "../forms/schema";
import { DurationInput } from "../forms/widgets/basic";
import { plural } from "../grid/columns";
import { ParameterValues, useParameterValues } from "../preview/ParameterValues";
import { saveAll } from "../project";
import { useDocument, useRule } from "../store/document";
import { nameOf, type Rule, type Rules, type Shape, shapesOf, titleOf, typeOf } from "../store/rules";
import { goToField, useAnalysis, useSession } from "../store/session";
import { type Around, RunActivities, RunTarget } from "../targets/RunChoices";
import { Button, Dialog, DialogButtons, Icon, Input, Labelled } from "../ui";
import { Guarantee } from "./Guarantee";
import { commandRun } from "./store";

type Windows = NonNullable<Params<"start_run">["windows"]>;

const WINDOWS: { value: Windows; label: string; help: string }[] = [
  { value: "keep", label: "Keep them", help: "Continuing loses nothing. The end of a batch emits them." },
  { value: "flush", label: "Emit them", help: "Part-filled windows give their results, and start empty again." },
  { value: "discard", label: "Discard them", help: "Their events give no result, also at the end of a batch." },
];

/** Whether the flow, or one that it calls or is fed by, runs an event strategy. */
function hasWindows(flow: Rule | undefined, rules: Rules): boolean {
  const flows = new Set([flow]);
  for (const shape of shapesIn(flows)) {
    if (shape.kind === "event_strategy") return true;
    for (const other of Object.values(rules)) {
      if (typeOf(other) === "data_flow" && [shape.rule, shape.data_flow].includes(nameOf(other))) flows.add(other);
    }
  }
  return false;
}

function* shapesIn(flows: Set<Rule | undefined>): Generator<Shape> {
  for (const flow of flows) yield* shapesOf(flow);
}

const close = (): void => useSession.setState({ runDialog: null });

function RunForm({ ruleId }: { ruleId: string }): ReactNode {
  const rule = useRule(ruleId);
  const analysis = useAnalysis(ruleId);
  const parameters = useParameterValues(ruleId);
  const [every, setEvery] = useState("5s");
  const [limit, setLimit] = useState("1000");
  const [windows, setWindows] = useState<Windows>("keep");
  const [around, setAround] = useState<Around>({});
  const [starting, setStarting] = useState(false);
  const [refusal, setRefusal] = useState<string>();
  const fault = analysis?.diagnostics.find(({ severity }) => severity === "error");
  const limitFits = /^\d{0,15}$/.test(limit);

  const start = async (): Promise<void> => {
    setStarting(true);
    try {
      if (!(await saveAll())) return;
      const options = { checkpoint_every: every || null, max_failures: limit === "" ? null : Number(limit) };
      await commandRun("start_run", { id: ruleId, parameters, windows, ...around, ...options });
      close();
    } catch (error) {
      setRefusal(messageOf(error));
    } finally {
      setStarting(false);
    }
  };
  const showFault = (): void => {
    close();
    // The dialog gives the focus back as it closes.
    if (fault) setTimeout(() => goToField(ruleId, fault.shape, fault.field));
  };
  const samples =
    analysis?.run_kind === "single_case" && (typeOf(rule) === "data_flow" || rule?.samples != null)
      ? ` Its source is abstract, so it runs on its ${plural(listOf(rule?.samples).length, "sample record")}.`
      : "";

  return (
    <Dialog
      title={`Run ${titleOf(rule)}`}
      description={`Your edits are saved first.${samples}`}
      onClose={close}
      onSubmit={start}
      startsOnAction
      footer={<DialogButtons action="Run" disabled={starting || !limitFits || fault !== undefined} onCancel={close} />}
    >
      <RunTarget ruleId={ruleId} />
      <ParameterValues ruleId={ruleId} />
      {typeOf(rule) === "data_flow" && <RunActivities value={around} onChange={setAround} />}
      <div className="labelled">
        <span className="field-label">Checkpoint every</span>
        <DurationInput label="Checkpoint every" text={every} orCountOf="records" onChange={setEvery} />
        <p className="muted">After a crash, the run continues from its last checkpoint.</p>
      </div>
      {hasWindows(rule, useDocument.getState().rules) && (
        <div className="labelled">
          <span className="field-label">Open windows on a stop</span>
          <Segments
            label="Open windows on a stop"
            value={windows}
            options={WINDOWS}
            onChange={(next) => setWindows(next as Windows)}
          />
          <p className="muted">{WINDOWS.find(({ value }) => value === windows)?.help}</p>
        </div>
      )}
      <Labelled
        label="Failure limit"
        help={`The run fails when more records than this have failed${analysis?.run_kind === "real_time" ? " within an hour" : ""}.`}
        error={limitFits ? undefined : "Write a whole number."}
      >
        {(id) => (
          <Input
            id={id}
            inputMode="numeric"
            value={limit}
            aria-invalid={!limitFits}
            onChange={(event) => setLimit(event.target.value)}
          />
        )}
      </Labelled>
      <Guarantee ruleId={ruleId} />
      {(fault || refusal) && (
        <div className="message error" role="alert">
          <Icon name="circle-x" size={14} />
          <p>{fault ? `A flow with errors can't run. ${fault.message}` : refusal}</p>
          {fault && (
            <Button small onClick={showFault}>
              Show me
            </Button>
          )}
        </div>
      )}
    </Dialog>
  );
}

export function RunDialog(): ReactNode {
  const ruleId = useSession((state) => state.runDialog);
  return ruleId !== null && <RunForm key={ruleId} ruleId={ruleId} />;
}
