import { type ReactNode, useState } from "react";
import { perform } from "../actions/action";
import type { NameSubject } from "../api/generated";
import { IconButton, Input } from "../ui";
import { nameHandlers, onNameKey, showNameMenu } from "./actions";
import { rename } from "./RenameDialog";
import "./rename.css";

interface NameInputProps {
  label: string;
  name: string;
  subject: NameSubject;
  /** The names of the other rows. */
  taken?: string[];
}

/** A name that other rules may use. What is typed becomes a rename on Enter, or when the box is left. */
export function NameInput({ label, name, subject, taken = [] }: NameInputProps): ReactNode {
  const [typed, setTyped] = useState<string | null>(null);
  const to = typed?.trim() ?? name;
  const isTaken = to !== name && taken.includes(to);
  const commit = (): void => {
    setTyped(null);
    if (to !== name && to !== "" && !isTaken) void perform({ run: () => rename(subject, to) });
  };
  return (
    <div className="name-cell">
      <Input
        aria-label={label}
        aria-invalid={isTaken}
        value={typed ?? name}
        onChange={(event) => setTyped(event.target.value)}
        onBlur={commit}
        onKeyDown={(event) => {
          if (event.key === "Enter") {
            // It would otherwise go on to submit the dialog that it opens.
            event.preventDefault();
            commit();
          } else if (event.key === "Escape") setTyped(null);
          else onNameKey(event, subject);
        }}
      />
      <NameButton subject={subject} />
      {isTaken && <p className="row-note error-text">Another row has this name.</p>}
    </div>
  );
}

/** The keyboard has F2 and Shift+F2 for this, so it is no stop for Tab. */
function NameButton({ subject }: { subject: NameSubject }): ReactNode {
  return (
    <IconButton
      small
      className="name-button"
      icon="pencil-line"
      label="Rename or find uses"
      tabIndex={-1}
      onClick={(event) => showNameMenu(event, subject)}
    />
  );
}

/** Gives a control that shows a property the menu and the keys to rename it. */
export function NameCell({ subject, children }: { subject: NameSubject; children: ReactNode }): ReactNode {
  return (
    <div className="name-cell picked" {...nameHandlers(subject)}>
      {children}
      <NameButton subject={subject} />
    </div>
  );
}
