/** The parameter values and secrets of each target. */

import { type ReactNode, useEffect, useState } from "react";
import { messageOf } from "../api";
import type { SecretState, TargetParameter, TargetSecret, TargetSettings } from "../api/generated";
import { Segments } from "../forms/Segments";
import { useDocument } from "../store/document";
import { useSession } from "../store/session";
import { query } from "../store/sync";
import { Button, Dialog, IconButton, Input, showDialog, showError } from "../ui";

type Store = (name: string, value: string | null) => Promise<void>;

const STATES: Record<SecretState, { label: string; tone: string }> = {
  keyring: { label: "In the keyring", tone: "success" },
  environment: { label: "From the environment", tone: "success" },
  memory: { label: "Until Flowloom closes", tone: "warning" },
  missing: { label: "Not set", tone: "danger" },
};

interface RowProps {
  name: string;
  about: string;
  stored: string;
  placeholder: string;
  secret?: boolean;
  help?: string;
  store: Store;
  children?: ReactNode;
}

/** What is typed is stored when the field is left, or on Enter. */
function Row({ name, about, stored, placeholder, secret, help, store, children }: RowProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const [error, setError] = useState<string>();
  const commit = async (): Promise<void> => {
    try {
      if (typed !== undefined && typed !== stored) await store(name, typed === "" ? null : typed);
      setTyped(undefined);
      setError(undefined);
    } catch (refusal) {
      setError(messageOf(refusal));
    }
  };
  return (
    <li className="target-row">
      <div>
        <strong className="truncate" title={name}>
          {name}
        </strong>
        <span className="muted truncate" title={about}>
          {about}
        </span>
      </div>
      <div className="control-line">
        <Input
          aria-label={name}
          aria-invalid={error !== undefined}
          type={secret ? "password" : "text"}
          value={typed ?? stored}
          placeholder={placeholder}
          onChange={(event) => setTyped(event.target.value)}
          onBlur={commit}
          onKeyDown={(event) => event.key === "Enter" && commit()}
        />
        {children}
      </div>
      {(error || help) && <p className={error ? "error-text" : "muted"}>{error ?? help}</p>}
    </li>
  );
}

function ParameterRow({ parameter, store }: { parameter: TargetParameter; store: Store }): ReactNode {
  const { name, type, rules, value } = parameter;
  const about = rules.length > 0 ? `${type} · ${rules.join(", ")}` : "No rule has it any more";
  return (
    <Row name={name} about={about} stored={value ?? ""} placeholder={parameter.default ?? "No default"} store={store} />
  );
}

function SecretRow({
  secret: { name, rules, state, variable },
  store,
}: {
  secret: TargetSecret;
  store: Store;
}): ReactNode {
  return (
    <Row
      secret
      name={name}
      about={rules.join(", ")}
      stored=""
      placeholder={state === "missing" ? "Type or paste it" : "Type to replace it"}
      help={state === "memory" ? `There is no keyring here. To keep it, set ${variable}.` : undefined}
      store={store}
    >
      <span className={`badge ${STATES[state].tone}`}>{STATES[state].label}</span>
      {(state === "keyring" || state === "memory") && (
        <IconButton small icon="trash-2" label={`Forget ${name}`} onClick={() => store(name, null).catch(showError)} />
      )}
    </Row>
  );
}

function Settings({ target }: { target: string }): ReactNode {
  const [settings, setSettings] = useState<TargetSettings>();
  useEffect(() => {
    query("target_settings", { target }).then(setSettings, showError);
  }, [target]);
  const storeWith =
    (command: "set_parameter_value" | "set_secret"): Store =>
    async (name, value) => {
      setSettings(await query(command, { target, name, value }));
      useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
    };
  if (!settings) return null;
  return (
    <>
      <section className="target-section" aria-label="Parameter values">
        <h3 className="section-title">Parameter values</h3>
        <p className="muted">
          {settings.parameters.length > 0
            ? `In ${target}, a value takes the place of the default in every rule with that parameter.`
            : `No rule in ${target} has a parameter yet. Add one for whatever differs between targets, such as an address.`}
        </p>
        <ul>
          {settings.parameters.map((parameter) => (
            <ParameterRow key={parameter.name} parameter={parameter} store={storeWith("set_parameter_value")} />
          ))}
        </ul>
      </section>
      <section className="target-section" aria-label="Secrets">
        <h3 className="section-title">Secrets</h3>
        <p className="muted">
          {settings.secrets.length > 0
            ? "They are kept outside the project, and never shown again."
            : `No rule in ${target} uses a secret yet. A password that you type into a rule moves here by itself.`}
        </p>
        <ul>
          {settings.secrets.map((secret) => (
            <SecretRow key={secret.name} secret={secret} store={storeWith("set_secret")} />
          ))}
        </ul>
      </section>
    </>
  );
}

function SettingsDialog({ close }: { close(): void }): ReactNode {
  const project = useSession((state) => state.project);
  const [target, setTarget] = useState(project?.target ?? "");
  const options = project?.targets.map((name) => ({ value: name, label: name })) ?? [];
  return (
    <Dialog
      title="Values and secrets"
      description="Each target has its own, and promoting rules leaves them as they are."
      width={620}
      onClose={close}
      footer={
        <Button variant="primary" onClick={close}>
          Done
        </Button>
      }
    >
      {options.length > 1 && <Segments label="Target" value={target} options={options} onChange={setTarget} />}
      <Settings key={target} target={target} />
    </Dialog>
  );
}

export function showTargetSettings(): void {
  void showDialog((close) => <SettingsDialog close={() => close(null)} />);
}
