/** The right pane. */

import type { ReactNode } from "react";
import { CallRuleSettings } from "../calls/CallRule";
import { Guarantee } from "../runs/Guarantee";
import { ruleKind, shapeKind } from "../store/kinds";
import { typeOf } from "../store/rules";
import { useAnalysis } from "../store/session";
import { useForm } from "./context";
import { Field } from "./Field";
import { Form } from "./Form";
import { HEADER_KEYS, Header, Identity } from "./Header";
import { SamplesButton, samplesTitle } from "./Samples";
import { OwnSettings } from "./Settings";
import { only, schemaFrom } from "./schema";
import { endOf, useMayBeAbstract } from "./widgets/rule";

const SHAPE_KEYS = ["id", "kind", "from", "label"];

function Samples(): ReactNode {
  const { rule, ruleId } = useForm();
  return (
    <Field field="samples" label={samplesTitle(rule)}>
      <SamplesButton ruleId={ruleId} />
    </Field>
  );
}

function ShapeSettings(): ReactNode {
  const form = useForm();
  const mayBeAbstract = useMayBeAbstract();
  const kind = shapeKind(form.settings, form.rule);
  const schema = schemaFrom(kind?.schema);
  const named = Object.entries(schema.properties ?? {}).some(
    ([key, own]) => own["x-one-of"] && form.settings[key] != null,
  );
  return (
    <>
      {kind && (
        <OwnSettings
          schema={{ properties: { label: { type: "string", default: kind.label } } }}
          elsewhere={() => true}
        />
      )}
      {form.settings.kind === "call_rule" ? (
        <CallRuleSettings schema={schema} own={SHAPE_KEYS} />
      ) : (
        <OwnSettings schema={schema} elsewhere={(key) => SHAPE_KEYS.includes(key)}>
          {endOf(form) === "source" && mayBeAbstract && !named && <Samples />}
        </OwnSettings>
      )}
    </>
  );
}

export function ShapeProperties({ ruleId, shapeId }: { ruleId: string; shapeId: string }): ReactNode {
  return (
    <Form key={`${ruleId} ${shapeId}`} ruleId={ruleId} shapeId={shapeId} className="in-pane">
      <ShapeSettings />
    </Form>
  );
}

function FlowSettings(): ReactNode {
  const { rule, ruleId } = useForm();
  const drawn = ["shapes", "samples"];
  const schema = only(schemaFrom(ruleKind(typeOf(rule))?.schema), (key) => !drawn.includes(key));
  const hasSamples =
    useAnalysis(ruleId)?.run_kind === "single_case" || rule.samples != null || typeOf(rule) !== "data_flow";
  return (
    <>
      <Header keys={["label", "description", "class", "parameters"]} />
      <OwnSettings schema={schema} elsewhere={(key) => [...HEADER_KEYS, ...drawn].includes(key)}>
        {hasSamples && <Samples />}
      </OwnSettings>
      <Guarantee ruleId={ruleId} />
      <Identity />
    </>
  );
}

export function FlowProperties({ ruleId }: { ruleId: string }): ReactNode {
  return (
    <Form key={ruleId} ruleId={ruleId} shapeId={null} className="in-pane">
      <FlowSettings />
    </Form>
  );
}
