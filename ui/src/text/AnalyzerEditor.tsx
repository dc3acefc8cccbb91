import { type ReactNode, useState } from "react";
import { isObject, textOf } from "../api/json";
import { TypeSettings } from "../editors/TypeSettings";
import { useForm } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { Counted, Segments } from "../forms/Segments";
import { Settings } from "../forms/Settings";
import { listOf, resolve, schemaFrom } from "../forms/schema";
import { ruleKind } from "../store/kinds";
import { Button, EmptyState } from "../ui";
import { Accuracy } from "./Accuracy";
import { Entities, Topics } from "./lists";
import { TryIt } from "./TryIt";
import "./text.css";

const MODEL_HELP = {
  standard: "Quick, and needs no download. It judges sentiment in English.",
  accurate: "Slower, and downloads about 600 MB once. It also finds people, organisations and locations.",
};

/** The fields of a setting that is an object. */
function Group({ field }: { field: "intents" | "models" }): ReactNode {
  const root = schemaFrom(ruleKind("text_analyzer")?.schema);
  const schema = resolve(root.properties?.[field] ?? {}, root);
  return <Settings {...{ field, root, schema }} value={useForm().rule[field]} onChange={useWrite()(field)} />;
}

function Intents(): ReactNode {
  const { intents } = useForm().rule;
  const write = useWrite()("intents");
  if (!isObject(intents)) {
    const start = (
      <Button variant="primary" onClick={() => write({ data_set: "", text: "", label: "" })}>
        Learn from examples
      </Button>
    );
    return (
      <EmptyState title="Find out what the writer wants" actions={start}>
        You need a data set of texts, each with its intent. Ten or more for each intent make a good start.
      </EmptyState>
    );
  }
  return (
    <>
      <Group field="intents" />
      {[intents.data_set, intents.text, intents.label].every(textOf) && <Accuracy />}
      <div>
        <Button small variant="ghost" icon="trash-2" onClick={() => write(undefined)}>
          Stop using intents
        </Button>
      </div>
    </>
  );
}

function Models(): ReactNode {
  const model = useForm().rule.model === "accurate" ? "accurate" : "standard";
  const write = useWrite()("model");
  const options = [
    { value: "standard", label: "Standard" },
    { value: "accurate", label: "Accurate" },
  ];
  return (
    <>
      <Field field="model" label="Model" help={MODEL_HELP[model]}>
        <Segments label="Model" value={model} options={options} onChange={(chosen) => write(chosen)} />
      </Field>
      {model === "accurate" && (
        <Field field="models" label="Pretrained models" help="Each is a name on Hugging Face, or a folder.">
          <Group field="models" />
        </Field>
      )}
    </>
  );
}

const PARTS = { topics: Topics, entities: Entities, intents: Intents, model: Models };

export function AnalyzerEditor(): ReactNode {
  const { rule } = useForm();
  const [shown, setShown] = useState<keyof typeof PARTS>("topics");
  const Part = PARTS[shown];
  const options = [
    { value: "topics", label: <Counted label="Topics" count={String(listOf(rule.topics).length)} /> },
    { value: "entities", label: <Counted label="Entities" count={String(listOf(rule.entities).length)} /> },
    { value: "intents", label: "Intents" },
    { value: "model", label: "Model" },
  ];
  return (
    <div className="analyzer">
      <div className="analyzer-parts">
        <Segments label="Part" value={shown} options={options} onChange={(part) => setShown(part as typeof shown)} />
        <Part />
        <TypeSettings except={[...Object.keys(PARTS), "models"]} />
      </div>
      <TryIt />
    </div>
  );
}
