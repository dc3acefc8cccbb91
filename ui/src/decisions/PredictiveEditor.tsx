import { type ReactNode, useEffect, useState } from "react";
import { BackendError, backend, messageOf } from "../api";
import type { ModelFile, PropertyView } from "../api/generated";
import { entries, fromEntries, getKey, textOf } from "../api/json";
import { pointer } from "../api/pointer";
import { TypeSettings } from "../editors/TypeSettings";
import { useForm } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { Messages } from "../forms/Messages";
import { ExpressionField } from "../forms/widgets/expression";
import { namesake } from "../forms/widgets/mappings";
import { cellText, plural, typeIcon } from "../grid/columns";
import { askToCopy } from "../project/addData";
import { query } from "../store/sync";
import { Button, EmptyState, Icon, showError } from "../ui";
import { useKnown } from "./expressionColumn";

const PMML_FILES = { name: "PMML models", extensions: ["pmml", "xml"] };

/** The path setting for a file that the user chooses. */
async function chooseModel(): Promise<string | null> {
  const file = await backend.chooseFile("Choose a PMML file", PMML_FILES);
  if (!file) return null;
  const path = await file.path();
  const inside = await query("place_file", { path });
  const copyIn = inside === null ? await askToCopy(file.name) : null;
  return copyIn === null ? inside : query("place_file", { path, copy_in: copyIn });
}

interface Reading {
  model?: ModelFile;
  refusal?: unknown;
  retry(): void;
}

/** The file is read when it changes, not at each edit. Only a retry asks for trust. */
function useModelFile(): Reading {
  const { ruleId, rule } = useForm();
  const [path, positive] = [textOf(rule.path), textOf(rule.positive)];
  const [reading, setReading] = useState<Omit<Reading, "retry">>({});
  const [attempt, setAttempt] = useState({ path: "" });
  // biome-ignore lint/correctness/useExhaustiveDependencies: the backend reads the positive class from the rule
  useEffect(() => {
    if (path === "") return setReading({});
    let current = true;
    query("describe_model", { id: ruleId }, { ask: attempt.path === path }).then(
      (model) => current && setReading({ model }),
      (refusal) => current && setReading({ refusal }),
    );
    return () => {
      current = false;
    };
  }, [ruleId, path, positive, attempt]);
  return { ...reading, retry: () => setAttempt({ path }) };
}

function Inputs({ fields }: { fields: PropertyView[] }): ReactNode {
  const { rule } = useForm();
  const write = useWrite();
  const { properties } = useKnown();
  const given = entries(rule.inputs);
  const strays = given.filter(([name]) => !fields.some((field) => field.name === name));
  const rows = [...fields, ...strays.map(([name]) => ({ name, type: "" }))];
  const ownOf = (name: string) =>
    properties.find((property) => property.name === name && !/^Param\./.test(property.reference));
  const open = fields.filter(({ name }) => getKey(rule.inputs, name) === undefined && !ownOf(name));
  const matches = open.flatMap(({ name }) => {
    const reference = namesake(name, properties);
    return reference === undefined ? [] : [[name, reference] as const];
  });
  return (
    <div className="rows model-inputs" style={{ "--widths": "minmax(0, 2fr) minmax(0, 3fr)" } as object}>
      <div className="row-cells row-headings">
        <span />
        <span>Field of the model</span>
        <span>Value</span>
      </div>
      {rows.map(({ name, type }) => {
        const field = pointer("inputs", name);
        const own = ownOf(name);
        const lacking = properties.length > 0 && open.some((other) => other.name === name);
        return (
          <div key={name} className="row" data-field={field}>
            <div className="row-cells">
              <span />
              <span className="model-field">
                <Icon name={typeIcon(type)} size={13} />
                <span className="truncate">{name}</span>
                <span className="grid-type">{type || (fields.length > 0 && "not in the model")}</span>
                {lacking && <span className="badge warning">needs a value</span>}
              </span>
              <ExpressionField
                field={field}
                label={`Value of ${name}`}
                text={cellText(getKey(rule.inputs, name))}
                placeholder={own?.reference ?? "Choose a property"}
                onChange={(text) => write(field)(text === "" ? undefined : text, field)}
              />
            </div>
            <Messages field={field} />
          </div>
        );
      })}
      <div className="row-tools">
        <Button
          small
          variant="ghost"
          icon="wand-sparkles"
          disabled={matches.length === 0}
          onClick={() => write("inputs")(fromEntries([...given, ...matches]))}
        >
          Match by name
        </Button>
      </div>
    </div>
  );
}

export function PredictiveEditor(): ReactNode {
  const { rule } = useForm();
  const write = useWrite()("path");
  const { model, refusal, retry } = useModelFile();
  const path = textOf(rule.path);
  const choose = (): Promise<void> =>
    chooseModel().then((chosen) => {
      if (chosen === path) retry();
      else if (chosen !== null) write(chosen);
    }, showError);
  const gives = model?.positive == null ? "Score" : `Propensity, the chance of ${model.positive}`;
  const untrusted = refusal instanceof BackendError && refusal.untrusted !== null;
  const chooser = (
    <Button icon="folder-open" variant={path === "" ? "primary" : "default"} onClick={choose}>
      {path === "" ? "Choose a PMML file…" : "Choose another…"}
    </Button>
  );
  return (
    <>
      <Field field="path" label="PMML file">
        <div className="model-file">
          {path === "" ? (
            <EmptyState title="Use a model that was trained elsewhere" actions={chooser}>
              Regressions, trees, scorecards, forests and gradient boosting all work.
            </EmptyState>
          ) : (
            <>
              <Icon name="file-text" size={20} className="muted" />
              <div className="spacer">
                <strong>{path}</strong>
                {model && <p className="help">{`Reads ${plural(model.fields.length, "field")}, and sets ${gives}.`}</p>}
                {refusal !== undefined && (
                  <p className="error-text" role="alert">
                    {messageOf(refusal)}
                  </p>
                )}
              </div>
              {refusal !== undefined && <Button onClick={retry}>{untrusted ? "Review…" : "Try again"}</Button>}
              {chooser}
            </>
          )}
        </div>
      </Field>
      {(model || entries(rule.inputs).length > 0) && (
        <Field field="inputs" label="Inputs" help="A field that is left empty reads the property of its name.">
          <Inputs fields={model?.fields ?? []} />
        </Field>
      )}
      <TypeSettings except={["path", "inputs"]} />
    </>
  );
}
