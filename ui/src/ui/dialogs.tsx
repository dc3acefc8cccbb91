/** Dialogs that code can wait for. */

import { Fragment, type ReactNode } from "react";
import { create } from "zustand";
import { Button } from "./controls";
import { Dialog } from "./overlays";

const useDialogs = create<{ open: { key: number; content: ReactNode }[] }>(() => ({ open: [] }));
let count = 0;

/** Shows a dialog until it calls `close` with its answer, or with null for a cancel. */
export function showDialog<T>(render: (close: (answer: T | null) => void) => ReactNode): Promise<T | null> {
  return new Promise((resolve) => {
    const key = count++;
    const content = render((answer) => {
      useDialogs.setState(({ open }) => ({ open: open.filter((dialog) => dialog.key !== key) }));
      resolve(answer);
    });
    useDialogs.setState(({ open }) => ({ open: [...open, { key, content }] }));
  });
}

export function Dialogs(): ReactNode {
  return useDialogs((state) => state.open).map(({ key, content }) => <Fragment key={key}>{content}</Fragment>);
}

export function DialogButtons({
  action,
  disabled,
  onCancel,
}: {
  action: string;
  disabled?: boolean;
  onCancel(): void;
}): ReactNode {
  return (
    <>
      <Button onClick={onCancel}>Cancel</Button>
      <Button type="submit" variant="primary" disabled={disabled}>
        {action}
      </Button>
    </>
  );
}

interface Confirmation {
  title: string;
  description: string;
  action: string;
  /** Listed under the description. */
  items?: string[];
}

export async function confirm({ title, description, action, items = [] }: Confirmation): Promise<boolean> {
  const answer = await showDialog<true>((close) => (
    <Dialog
      title={title}
      description={description}
      onClose={() => close(null)}
      onSubmit={() => close(true)}
      footer={<DialogButtons action={action} onCancel={() => close(null)} />}
    >
      {items.length > 0 && (
        <ul className="listing">
          {[...new Set(items)].map((item) => (
            <li key={item}>{item}</li>
          ))}
        </ul>
      )}
    </Dialog>
  ));
  return answer === true;
}
