import type { ReactNode } from "react";
import type { Concern, NameUse, UseKind } from "../api/generated";
import { getRule } from "../store/document";
import { iconOf, shapeTitle } from "../store/kinds";
import { rulesetOf, shapeOf, titleOf } from "../store/rules";
import { goToField, useSession } from "../store/session";
import { Icon } from "../ui";
import "./rename.css";

const MOST_SHOWN = 300;

const KINDS: Record<UseKind, string> = {
  declares: "Declared",
  adds: "Added",
  sets: "Set",
  reads: "Read",
  uses: "Used",
  holds: "In records",
  inherits: "Inherited",
  matches: "By name",
};

function placeOf({ rule, rule_id, shape }: NameUse | Concern): string {
  const owner = getRule(rule_id);
  const version = useSession.getState().overview[rule_id]?.overridden_by ? ` (${rulesetOf(owner)})` : "";
  const title = (titleOf(owner) || rule) + version;
  return shape === null ? title : `${title} › ${shapeTitle(shapeOf(owner, shape), owner)}`;
}

/** The text, with what a rename changes in it struck out and put in. */
function Change({ text, renamed }: NameUse): ReactNode {
  if (renamed === null) return text;
  const [before, after] = [text, renamed].map((it) => it.match(/\.?`(?:[^`]|``)*`|\.?[\p{L}\p{N}_]+|./gsu) ?? []);
  const words = (all: string[] = [], others: string[] = []) => {
    const start = all.findIndex((word, index) => word !== others[index]);
    const end = all.findLastIndex((word, index) => word !== others[index + others.length - all.length]) + 1;
    return [all.slice(0, start), all.slice(start, end), all.slice(end)].map((part) => part.join(""));
  };
  const [[start, old, end], [, fresh]] = [words(before, after), words(after, before)];
  const isPlain = `${start}${old}${end}` === text && `${start}${fresh}${end}` === renamed;
  return (
    <>
      {isPlain && start}
      <del>{isPlain ? old : text}</del> <ins>{isPlain ? fresh : renamed}</ins>
      {isPlain && end}
    </>
  );
}

interface UseListProps {
  label: string;
  uses: NameUse[];
  /** Called before the jump to a use. Without it, the rows lead nowhere. */
  onJump?(): void;
}

export function UseList({ label, uses, onJump }: UseListProps): ReactNode {
  const row = (use: NameUse, index: number): ReactNode => {
    const cells = (
      <>
        <Icon name={iconOf(getRule(use.rule_id))} size={14} className="muted" />
        <span className="truncate" title={placeOf(use)}>
          {placeOf(use)}
        </span>
        <span className="muted">{KINDS[use.kind]}</span>
        <span className={["holds", "matches"].includes(use.kind) ? "use-text" : "use-text code"}>
          <Change {...use} />
        </span>
      </>
    );
    const jump = (): void => {
      onJump?.();
      goToField(use.rule_id, use.shape, use.field);
    };
    return (
      <li key={index}>
        {onJump ? (
          <button type="button" className="use-row" onClick={jump}>
            {cells}
          </button>
        ) : (
          <div className="use-row">{cells}</div>
        )}
      </li>
    );
  };
  return (
    <ul className="uses" aria-label={label}>
      {uses.slice(0, MOST_SHOWN).map(row)}
      {uses.length > MOST_SHOWN && <li className="uses-more muted">And {uses.length - MOST_SHOWN} more.</li>}
    </ul>
  );
}

export function Concerns({ concerns }: { concerns: Concern[] }): ReactNode {
  if (concerns.length === 0) return null;
  return (
    <ul className="concerns" aria-label="Warnings">
      {concerns.map((concern) => (
        <li key={`${concern.rule_id} ${concern.shape} ${concern.message}`} className="message warning">
          <Icon name="triangle-alert" size={14} />
          <p>
            <strong>{placeOf(concern)}</strong> {concern.message}
          </p>
        </li>
      ))}
    </ul>
  );
}
