/** The right pane. */

import type { ReactNode } from "react";
import { CallRuleSettings } from "../calls/CallRule";
import { Guarantee } from "../runs/Guarantee";
import { useRule } from "../store/document";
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
/** Settings of sources and destinations that are about tables and streams. */
const NOT_FOR_FILES = ["save", "read", "in_background"];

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
  const opened = useRule(useAnalysis(form.ruleId)?.shapes.find(({ id }) => id === form.shapeId)?.opens ?? null);
  const isMoot = (key: string): boolean =>
    opened?.kind === "file" && NOT_FOR_FILES.includes(key) && form.settings[key] == null;
  const schema = only(schemaFrom(kind?.schema), (key) => !isMoot(key));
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
      {Object.keys(schema.properties ?? {}).length === 0 && <p className="help">{kind?.description}</p>}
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
