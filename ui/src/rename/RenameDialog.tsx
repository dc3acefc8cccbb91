import { freeze } from "immer";
import { type ReactNode, useEffect, useState } from "react";
import type { NameSubject, Renaming } from "../api/generated";
import { textOf } from "../api/json";
import { plural } from "../grid/columns";
import { identifierFrom } from "../project/rulesets";
import { editRule, getRule, replaceRules, useDocument } from "../store/document";
import type { Rules } from "../store/rules";
import { query } from "../store/sync";
import { Dialog, DialogButtons, Icon, Input, Labelled, Switch, showDialog, showError, toast } from "../ui";
import { RENAME_STEP } from "./together";
import { Concerns, UseList } from "./UseList";
import { closeUses } from "./UsesPane";

/** How long typing must pause before the changes are worked out again. */
const PAUSE_MS = 150;

interface Plan extends Renaming {
  to: string;
  withMatches: boolean;
}

async function planOf(subject: NameSubject, to: string, withMatches: boolean): Promise<Plan> {
  return { ...(await query("plan_rename", { subject, to, with_matches: withMatches })), to, withMatches };
}

/** One undo step, whose rules are saved together. */
function apply(subject: NameSubject, plan: Plan, label?: string): void {
  const renamed: Rules = Object.fromEntries(plan.rules.map(({ id, rule }) => [id, rule]));
  if (label !== undefined) renamed[subject.id] = { ...renamed[subject.id], label: label || undefined };
  replaceRules(RENAME_STEP + plan.name, freeze({ ...useDocument.getState().rules, ...renamed }, true));
  if (subject.kind !== "rule") closeUses();
}

const sentence = (text: string): string =>
  `${text.replace(/^(the|a|there) /, (it) => it[0]?.toUpperCase() + it.slice(1))}.`;

function Effects({ plan }: { plan: Plan }): ReactNode {
  const rules = new Set(plan.changes.map(({ rule_id }) => rule_id)).size;
  return (
    <>
      <Concerns concerns={plan.concerns} />
      <section className="rename-section" aria-label="What changes">
        <h3>
          {plural(plan.changes.length, "place")} in {plural(rules, "rule")}
        </h3>
        <UseList label="Changes" uses={plan.changes} />
      </section>
      {plan.kept.length > 0 && (
        <ul className="rename-kept" aria-label="Stays attached">
          {plan.kept.map((line) => (
            <li key={line}>
              <Icon name="check" size={14} />
              {line}
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

function RenameDialog({ subject, first, close }: { subject: NameSubject; first: Plan; close(): void }): ReactNode {
  const oldLabel = subject.kind === "rule" ? textOf(getRule(subject.id)?.label) : "";
  const [label, setLabel] = useState(oldLabel);
  const [typed, setTyped] = useState(first.to || first.name);
  const [withMatches, setWithMatches] = useState(false);
  const [plan, setPlan] = useState(first);
  const to = typed.trim();
  const isSame = to === first.name;
  const isCurrent = plan.to === to && plan.withMatches === withMatches;
  useEffect(() => {
    if (isCurrent) return;
    let wanted = true;
    const show = (next: Plan): unknown => wanted && setPlan(next);
    const timer = setTimeout(() => planOf(subject, to, withMatches).then(show, showError), PAUSE_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [subject, to, withMatches, isCurrent]);

  const submit = async (): Promise<void> => {
    const newLabel = label === oldLabel ? undefined : label.trim();
    if (isSame) {
      editRule(subject.id, "Change label", (rule) => Object.assign(rule, { label: newLabel || undefined }));
      return close();
    }
    const final = await planOf(subject, to, withMatches);
    // Enter can come before the warnings have shown.
    const unseen = final.concerns.length > (isCurrent ? plan.concerns.length : 0);
    if (final.refusal !== null || unseen) return setPlan(final);
    apply(subject, final, newLabel);
    close();
    toast(`Renamed ${final.name} to ${to} in ${plural(final.rules.length, "rule")}. Undo takes it all back.`);
  };
  const relabel = (next: string): void => {
    if (typed === identifierFrom(label)) setTyped(identifierFrom(next));
    setLabel(next);
  };
  const refusal = isCurrent && !isSame && to !== "" ? plan.refusal : null;
  const isUnchanged = isSame && label === oldLabel;
  const action = plan.concerns.length > 0 ? "Rename anyway" : "Rename";
  return (
    <Dialog
      title={`Rename ${first.name}`}
      description={`Changes ${first.what} wherever it is used.`}
      width={720}
      onClose={close}
      onSubmit={() => void submit().catch(showError)}
      footer={
        <DialogButtons action={action} disabled={isUnchanged || to === "" || refusal !== null} onCancel={close} />
      }
    >
      <div className="rename-names">
        {oldLabel !== "" && (
          <Labelled label="Label">
            {(id) => <Input id={id} value={label} onChange={(event) => relabel(event.target.value)} />}
          </Labelled>
        )}
        <Labelled label={oldLabel === "" ? "New name" : "Identifier"}>
          {(id) => (
            <Input
              id={id}
              value={typed}
              aria-invalid={refusal !== null}
              onChange={(event) => setTyped(event.target.value)}
            />
          )}
        </Labelled>
      </div>
      {refusal !== null && (
        <div className="message error" role="alert">
          <Icon name="circle-x" size={14} />
          <p>{sentence(refusal)}</p>
        </div>
      )}
      {plan.matched.length > 0 && (
        <div className="rename-matches">
          <Switch aria-label="Rename the matches too" checked={withMatches} onChange={setWithMatches} />
          <p>
            Rename the matches too <span className="muted">{sentence(plan.matched.join(", "))}</span>
          </p>
        </div>
      )}
      <Effects plan={plan} />
    </Dialog>
  );
}

/** Asks for the new name. With one that was typed in place, it asks only when other rules are affected. */
export async function rename(subject: NameSubject, typed = ""): Promise<void> {
  const first = await planOf(subject, typed.trim(), false);
  if (first.refusal === null && first.rules.length === 1 && first.concerns.length === 0) return apply(subject, first);
  await showDialog((close) => <RenameDialog subject={subject} first={first} close={() => close(null)} />);
}
