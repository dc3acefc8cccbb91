/** The steps of a record or of an offer, one below the other. */

import type { CSSProperties, ReactNode } from "react";
import type { Change, Factor, Step } from "../api/generated";
import { isObject, parse } from "../api/json";
import { Scalar, sizeOf } from "../grid/Value";
import { getRule } from "../store/document";
import { shapeKind } from "../store/kinds";
import { shapeOf } from "../store/rules";
import { Icon } from "../ui";
import { goToShape } from "./goToShape";
import { FATES, placeAt, shortNumber, wordFor } from "./words";

const CHANGES_SHOWN = 4;
const FACTORS_SHOWN = 6;

/** A value from its JSON text, with nothing to click. */
export function Brief({ json }: { json: string }): ReactNode {
  const value = parse(json);
  return isObject(value) || Array.isArray(value) ? sizeOf(value) : <Scalar value={value} />;
}

function Changes({ changes }: { changes: Change[] }): ReactNode {
  if (changes.length === 0) return null;
  return (
    <span className="why-changes">
      {changes.slice(0, CHANGES_SHOWN).map(({ name, after }) => (
        <span key={name} className="why-change truncate">
          {name} = <Brief json={after} />
        </span>
      ))}
      {changes.length > CHANGES_SHOWN && <span className="muted">and {changes.length - CHANGES_SHOWN} more</span>}
    </span>
  );
}

/** What counted most, as bars. */
export function Factors({ factors }: { factors: Factor[] }): ReactNode {
  const largest = Math.abs(factors[0]?.effect ?? 0) || 1;
  return [...factors.slice(0, FACTORS_SHOWN).entries()].map(([place, { text, effect }]) => (
    <span key={place} className="why-factor" data-lit={effect < 0 ? "danger" : "success"}>
      <span className="why-effect">{effect < 0 ? `−${shortNumber(-effect)}` : `+${shortNumber(effect)}`}</span>
      <span className="why-bar">
        <span style={{ width: `${(100 * Math.abs(effect)) / largest}%` }} />
      </span>
      <span>{text}</span>
    </span>
  ));
}

export function Reasons({ reasons }: { reasons: string[] }): ReactNode {
  return [...reasons.entries()].map(([place, reason]) => (
    <span key={place} className="why-reason">
      {reason}
    </span>
  ));
}

const intoView = (row: HTMLElement | null): void => void row?.scrollIntoView({ block: "nearest" });

interface StepsProps {
  label: string;
  steps: Step[];
  chosen?: number;
  onChoose?(index: number): void;
}

/** Choosing a step shows its shape on the canvas, in whichever rule it is. */
export function Steps({ label, steps, chosen, onChoose }: StepsProps): ReactNode {
  const top = steps.reduce((least, { depth }) => Math.min(least, depth), Infinity);
  return (
    <ol className="why-steps" aria-label={label}>
      {[...steps.entries()].map(([index, step]) => {
        const rule = getRule(step.rule_id);
        const kind = shapeKind(shapeOf(rule, step.shape), rule);
        const word = wordFor(step);
        const choose = (): void => {
          onChoose?.(index);
          goToShape(step.rule_id, step.shape);
        };
        return (
          <li key={index} style={{ "--depth": step.depth - top } as CSSProperties}>
            {step.fork && (
              <span className="why-fork">
                Path {step.fork[0]} of {step.fork[1]}
              </span>
            )}
            <button
              type="button"
              className="why-row"
              aria-current={index === chosen || undefined}
              ref={index === chosen ? intoView : undefined}
              onClick={choose}
            >
              <span className="tile" data-family={kind?.family ?? "call"}>
                <Icon name={kind?.icon ?? "activity"} size={12} />
              </span>
              <span className="why-lines">
                <span className="why-head">
                  <strong className="truncate">{placeAt(step, top)}</strong>
                  {word && <span className={`badge ${FATES[step.outcome].tone}`}>{word}</span>}
                </span>
                <Reasons reasons={step.reasons} />
                <Factors factors={step.factors} />
                {!step.decision && <Changes changes={step.outputs[0]?.changes ?? []} />}
              </span>
            </button>
          </li>
        );
      })}
    </ol>
  );
}
