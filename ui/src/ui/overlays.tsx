import { Dialog as RadixDialog, Popover as RadixPopover, Tooltip as RadixTooltip } from "radix-ui";
import { type ComponentProps, type ReactElement, type ReactNode, useState } from "react";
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
  footer?: ReactNode;
  children?: ReactNode;
}

/** Open for as long as it is mounted. */
export function Dialog({
  title,
  description,
  width = 440,
  onClose,
  onSubmit,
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
          onCloseAutoFocus={restoreFocus}
          {...(!description && { "aria-describedby": undefined })}
        >
          <form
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
