import type { ReactNode } from "react";
import type { Diagnostic } from "../api/generated";
import { FixButton } from "../project/FixButton";
import { Icon } from "../ui";
import { useMessages } from "./context";

const MOST_SHOWN = 5;

export const severityIcon = ({ severity }: Diagnostic): string =>
  severity === "error" ? "circle-x" : "triangle-alert";

/** The errors and warnings of a field, each with its fix. */
export function Messages({ field }: { field: string }): ReactNode {
  return <MessageList faults={useMessages(field)} />;
}

export function MessageList({ faults }: { faults: Diagnostic[] }): ReactNode {
  if (faults.length === 0) return null;
  return (
    <ul className="messages">
      {faults.slice(0, MOST_SHOWN).map((fault) => (
        <li key={`${fault.field} ${fault.span} ${fault.message}`} className={`message ${fault.severity}`}>
          <Icon name={severityIcon(fault)} size={14} />
          <p>{fault.message}</p>
          <FixButton diagnostic={fault} />
        </li>
      ))}
      {faults.length > MOST_SHOWN && (
        <li className="help">And {faults.length - MOST_SHOWN} more, listed in Problems.</li>
      )}
    </ul>
  );
}
