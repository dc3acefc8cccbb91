import { HoverCard } from "radix-ui";
import type { ReactNode, SyntheticEvent } from "react";
import type { Diagnostic } from "../api/generated";
import { FixButton } from "../project/FixButton";
import { goToField } from "../store/session";
import { Icon } from "../ui";

const goTo = ({ rule_id, shape, field }: Diagnostic): void => goToField(rule_id, shape, field);

export const diagnosticKey = (diagnostic: Diagnostic): string =>
  JSON.stringify([diagnostic.rule_id, diagnostic.shape, diagnostic.field, diagnostic.span, diagnostic.message]);

/** One problem: a click goes to its field, and its fix is beside it. */
export function ProblemRow({ diagnostic, place }: { diagnostic: Diagnostic; place?: string }): ReactNode {
  const error = diagnostic.severity === "error";
  return (
    <li className="problem">
      <button type="button" className="problem-text" onClick={() => goTo(diagnostic)}>
        <Icon
          name={error ? "circle-x" : "triangle-alert"}
          size={15}
          className={error ? "error-text" : "warning-text"}
        />
        <span className="visually-hidden">{error ? "Error:" : "Warning:"}</span>
        <span>
          {diagnostic.message} {place && <span className="problem-place">{place}</span>}
        </span>
      </button>
      <FixButton diagnostic={diagnostic} />
    </li>
  );
}

/** React sends the card's events to the shape too, although the card is mounted on the body. */
const keepFromShape = (event: SyntheticEvent): void => event.stopPropagation();

export function Marker({ diagnostics }: { diagnostics: Diagnostic[] }): ReactNode {
  const first = diagnostics.find(({ severity }) => severity === "error") ?? diagnostics[0];
  if (!first) return null;
  const error = first.severity === "error";
  return (
    <HoverCard.Root openDelay={80} closeDelay={200}>
      <HoverCard.Trigger asChild>
        <button
          type="button"
          className={`marker nodrag ${first.severity}`}
          aria-label={`${error ? "Error" : "Warning"}: ${first.message}`}
          data-testid={`marker-${first.severity}`}
          onClick={(event) => {
            event.stopPropagation();
            goTo(first);
          }}
        >
          {error ? <Icon name="x" size={12} /> : "!"}
        </button>
      </HoverCard.Trigger>
      <HoverCard.Portal>
        <HoverCard.Content
          className="popup marker-card"
          data-testid="marker-card"
          side="top"
          sideOffset={4}
          collisionPadding={8}
          onClick={keepFromShape}
          onDoubleClick={keepFromShape}
        >
          <ul>
            {diagnostics.map((diagnostic) => (
              <ProblemRow key={diagnosticKey(diagnostic)} diagnostic={diagnostic} />
            ))}
          </ul>
        </HoverCard.Content>
      </HoverCard.Portal>
    </HoverCard.Root>
  );
}
