import { type ReactNode, useState } from "react";
import { Dialog, DialogButtons, Input, Labelled, Switch, showDialog } from "../ui";
import { addressOf, partsOf, type SystemForm } from "./address";

interface AddressProps {
  address: string;
  form: SystemForm;
  close(address: string | null): void;
}

function AddressDialog({ address, form, close }: AddressProps): ReactNode {
  const [parts, setParts] = useState(() => partsOf(address.startsWith("sqlite:") ? "" : address, form));
  const example = partsOf(form.example, form);
  const line = (key: "host" | "path" | "user" | "password", label: string | undefined, help?: string): ReactNode =>
    label && (
      <Labelled label={label} help={help}>
        {(id) => (
          <Input
            id={id}
            type={key === "password" && !parts.password.startsWith("${") ? "password" : "text"}
            value={parts[key]}
            placeholder={example[key]}
            onChange={(event) => setParts({ ...parts, [key]: event.target.value })}
          />
        )}
      </Labelled>
    );
  return (
    <Dialog
      title="Connection"
      onClose={() => close(null)}
      onSubmit={() => close(addressOf(parts, form))}
      footer={<DialogButtons action="Use" disabled={parts.host.trim() === ""} onCancel={() => close(null)} />}
    >
      {line("host", "Host and port")}
      {line("path", form.labels.path)}
      {line("user", form.labels.user)}
      {line("password", form.labels.password, "It is kept as a secret, outside the project.")}
      <Labelled label="Encrypt with TLS, and check the certificate">
        {(id) => <Switch id={id} checked={parts.secure} onChange={(secure) => setParts({ ...parts, secure })} />}
      </Labelled>
    </Dialog>
  );
}

/** Null for a cancel. */
export const askAddress = (address: string, form: SystemForm): Promise<string | null> =>
  showDialog<string>((close) => <AddressDialog {...{ address, form, close }} />);
