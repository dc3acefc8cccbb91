import { Dialog as RadixDialog, Popover as RadixPopover, Tooltip as RadixTooltip } from "radix-ui";
import { type ComponentProps, type KeyboardEvent, type ReactElement, type ReactNode, useState } from "react";
import { focusKeeper } from "./focus";

export function Tooltip({ content, children }: { content: ReactNode; children: ReactElement }): ReactNode {
  return (
    <RadixTooltip.Root disableHoverableContent>
      {/* Focus that comes back from a dialog would otherwise open it. */}
      <RadixTooltip.Trigger asChild onFocus={(event) => event.preventDefault()}>
        {children}
      </RadixTooltip.Trigger>
      <RadixTooltip.Portal>
        <RadixTooltip.Content className="tooltip" sideOffset={6} collisionPadding={8}>
          {content}
        </RadixTooltip.Content>
      </RadixTooltip.Portal>
    </RadixTooltip.Root>
  );
}

interface PopoverProps extends ComponentProps<typeof RadixPopover.Content> {
  trigger: ReactElement;
  open?: boolean;
  onOpenChange?(open: boolean): void;
}

export function Popover({ trigger, open, onOpenChange, className = "", ...content }: PopoverProps): ReactNode {
  return (
    <RadixPopover.Root open={open} onOpenChange={onOpenChange}>
      <RadixPopover.Trigger asChild>{trigger}</RadixPopover.Trigger>
      <RadixPopover.Portal>
        <RadixPopover.Content
          className={`popup ${className}`}
          // A dialog that it was opened from would keep it from scrolling.
          onWheel={(event) => event.stopPropagation()}
          align="start"
          sideOffset={4}
          collisionPadding={8}
          {...content}
        />
      </RadixPopover.Portal>
    </RadixPopover.Root>
  );
}

interface DialogProps {
  title: string;
  description?: string;
  width?: number;
  onClose(): void;
  /** Called for Enter and for a footer button of type "submit". */
  onSubmit?(): void;
  /** For a dialog whose settings mostly stay as they are, so that Enter accepts them. */
  startsOnAction?: boolean;
  footer?: ReactNode;
  children?: ReactNode;
}

const actionIn = (dialog: EventTarget | null): HTMLElement | null =>
  dialog instanceof Element ? dialog.querySelector(".dialog-foot [type=submit]:enabled") : null;

function focusAction(event: Event): void {
  const action = actionIn(event.target);
  if (action) event.preventDefault();
  action?.focus({ focusVisible: true });
}

/** Enter alone opens a list or presses a button, where one has the focus. */
function submitOnModEnter(event: KeyboardEvent): void {
  const inside = event.target instanceof Node && event.currentTarget.contains(event.target);
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.repeat || !inside) return;
  event.preventDefault();
  event.stopPropagation();
  actionIn(event.currentTarget)?.click();
}

/** Open for as long as it is mounted. */
export function Dialog({
  title,
  description,
  width = 440,
  onClose,
  onSubmit,
  startsOnAction,
  footer,
  children,
}: DialogProps): ReactNode {
  const [restoreFocus] = useState(focusKeeper);
  return (
    <RadixDialog.Root open onOpenChange={onClose}>
      <RadixDialog.Portal>
        <RadixDialog.Overlay className="dialog-overlay" />
        <RadixDialog.Content
          className="popup dialog"
          style={{ width }}
          onOpenAutoFocus={startsOnAction ? focusAction : undefined}
          onCloseAutoFocus={restoreFocus}
          {...(!description && { "aria-describedby": undefined })}
        >
          <form
            onKeyDownCapture={submitOnModEnter}
            onSubmit={(event) => {
              event.preventDefault();
              event.stopPropagation();
              onSubmit?.();
            }}
          >
            <div className="dialog-head">
              <RadixDialog.Title>{title}</RadixDialog.Title>
              {description && <RadixDialog.Description>{description}</RadixDialog.Description>}
            </div>
            <div className="dialog-body">{children}</div>
            {footer && <div className="dialog-foot">{footer}</div>}
          </form>
        </RadixDialog.Content>
      </RadixDialog.Portal>
    </RadixDialog.Root>
  );
}
