import { type ReactNode, useState } from "react";
import { call, messageOf } from "../api";
import type { ChangeKind, Promotion } from "../api/generated";
import { Picker } from "../forms/Picker";
import { plural } from "../grid/columns";
import { saveAll } from "../project/save";
import { getRule, unsavedIds, useDocument } from "../store/document";
import { ruleKind } from "../store/kinds";
import { titleOf } from "../store/rules";
import { useSession } from "../store/session";
import { useQuery } from "../store/sync";
import { Dialog, DialogButtons, Icon, showDialog, showError, toast } from "../ui";

const USUAL_TARGETS = ["test", "prod"];
const KINDS: Partial<Record<ChangeKind, { label: string; tone: string }>> = {
  replaced: { label: "Replaced", tone: "warning" },
  added: { label: "New", tone: "success" },
};

function Changes({
  promotion: { changes, warnings, tests_passed },
  to,
}: {
  promotion: Promotion;
  to: string;
}): ReactNode {
  const shown = Object.keys(KINDS).flatMap((kind) => changes.filter((change) => change.kind === kind));
  const same = changes.length - shown.length;
  return (
    <>
      {shown.length > 0 && (
        <ul className="promotion" aria-label="Changes">
          {shown.map(({ rule_type, name, kind, differences }, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: versions of a rule share their type and name
            <li key={index}>
              <Icon name={ruleKind(rule_type)?.icon ?? "box"} size={15} />
              <strong className="truncate">{name}</strong>
              <span className="muted">{ruleKind(rule_type)?.label}</span>
              <span className={`badge ${KINDS[kind]?.tone}`}>{KINDS[kind]?.label}</span>
              {differences.length > 0 && <p className="muted">{differences.join(", ")}</p>}
            </li>
          ))}
        </ul>
      )}
      {same > 0 && (
        <p className="muted">
          {shown.length === 0
            ? `Nothing to do: ${to} has all of this already.`
            : `The same already: ${plural(same, "rule")}.`}
        </p>
      )}
      {tests_passed > 0 && <p className="test-passed">{plural(tests_passed, "test")} passed.</p>}
      {[...new Set(warnings)].map((warning) => (
        <div key={warning} className="message warning">
          <Icon name="triangle-alert" size={14} />
          <p>{warning}</p>
        </div>
      ))}
    </>
  );
}

function PromoteDialog({ id, close }: { id: string; close(): void }): ReactNode {
  const { target = "", targets = [] } = useSession((state) => state.project) ?? {};
  const all = [...new Set([...targets, ...USUAL_TARGETS])];
  const [to, setTo] = useState(all[all.indexOf(target) + 1] ?? all[0] ?? "");
  const [busy, setBusy] = useState(false);
  const { data, error } = useQuery("promote", { id, to });
  const hasEdits = useDocument(() => unsavedIds().length > 0);
  const title = titleOf(getRule(id));
  const promote = async (): Promise<void> => {
    setBusy(true);
    if (!(await saveAll())) return setBusy(false);
    try {
      await call("promote", { id, to, confirm: data?.fingerprint });
      useSession.setState(({ project }) => ({
        project: project && { ...project, targets: [...new Set([...targets, to])] },
      }));
      toast(`Promoted ${title} to ${to}.`);
      close();
    } catch (refusal) {
      showError(messageOf(refusal));
      useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
      setBusy(false);
    }
  };
  const option = (value: string) => ({ value, icon: "layers", detail: targets.includes(value) ? undefined : "new" });
  const changesSomething = data?.changes.some(({ kind }) => kind !== "unchanged");
  return (
    <Dialog
      title={`Promote ${title}`}
      description={`This copies it from ${target}, with all that it uses and calls. The target keeps its values, secrets and data.`}
      width={540}
      onClose={close}
      onSubmit={promote}
      footer={
        <DialogButtons
          action={`${hasEdits ? "Save and promote" : "Promote"} to ${to}`}
          disabled={busy || !changesSomething}
          onCancel={close}
        />
      }
    >
      <div className="labelled">
        <span className="field-label">To</span>
        <Picker
          label="To"
          value={to}
          options={all.filter((name) => name !== target).map(option)}
          custom={option}
          onPick={setTo}
        />
      </div>
      {data && <Changes promotion={data} to={to} />}
      {error && (
        <div className="message error promotion-refusal" role="alert">
          <Icon name="circle-x" size={14} />
          <p>{error}</p>
        </div>
      )}
    </Dialog>
  );
}

export async function promoteRule(id: string): Promise<void> {
  await showDialog((close) => <PromoteDialog id={id} close={() => close(null)} />);
}
