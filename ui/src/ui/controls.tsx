import { Select as RadixSelect, Switch as RadixSwitch } from "radix-ui";
import { type ComponentProps, type ReactNode, useId } from "react";
import { Icon } from "./Icon";
import { Tooltip } from "./overlays";

export const classes = (...names: (string | false | null | undefined)[]): string => names.filter(Boolean).join(" ");

interface ButtonProps extends ComponentProps<"button"> {
  variant?: "default" | "primary" | "ghost" | "danger";
  small?: boolean;
  icon?: string;
}

export function Button({ variant = "default", small, icon, className, children, ...rest }: ButtonProps): ReactNode {
  return (
    <button type="button" className={classes("button", variant, small && "small", className)} {...rest}>
      {icon && <Icon name={icon} size={small ? 14 : 15} />}
      {children}
    </button>
  );
}

/** `label` is both its tooltip and its accessible name. */
export function IconButton({ label, className, ...rest }: ButtonProps & { icon: string; label: string }): ReactNode {
  return (
    <Tooltip content={label}>
      <Button variant="ghost" aria-label={label} className={classes("square", className)} {...rest} />
    </Tooltip>
  );
}

export function Input({ className, ...rest }: ComponentProps<"input">): ReactNode {
  return <input className={classes("input", className)} autoComplete="off" spellCheck={false} {...rest} />;
}

interface SelectProps extends Omit<ComponentProps<"button">, "value" | "onChange"> {
  value: string | undefined;
  options: readonly { value: string; label: ReactNode }[];
  onChange(value: string): void;
  placeholder?: string;
}

/** A value that is not among the options is shown as written. */
export function Select({ value, options, onChange, placeholder, className, ...rest }: SelectProps): ReactNode {
  // Radix reserves the empty text, which is a fair value here.
  const mark = (text: string): string => `=${text}`;
  const chosen = options.find((option) => option.value === value);
  return (
    <RadixSelect.Root
      value={chosen || value ? mark(value ?? "") : ""}
      onValueChange={(marked) => marked && onChange(marked.slice(1))}
      disabled={rest.disabled}
    >
      <RadixSelect.Trigger className={classes("input select", className)} {...rest}>
        <span className="truncate">{chosen?.label ?? (value || placeholder)}</span>
        <Icon name="chevron-down" size={14} />
      </RadixSelect.Trigger>
      <RadixSelect.Portal>
        <RadixSelect.Content className="popup menu" position="popper" sideOffset={4} collisionPadding={8}>
          <RadixSelect.Viewport>
            {options.map((option) => (
              <RadixSelect.Item key={option.value} value={mark(option.value)} className="menu-item">
                <RadixSelect.ItemText>{option.label}</RadixSelect.ItemText>
                <span className="spacer" />
                {option === chosen && <Icon name="check" size={14} />}
              </RadixSelect.Item>
            ))}
          </RadixSelect.Viewport>
        </RadixSelect.Content>
      </RadixSelect.Portal>
    </RadixSelect.Root>
  );
}

interface SwitchProps extends Omit<ComponentProps<"button">, "onChange"> {
  checked: boolean;
  onChange(checked: boolean): void;
}

export function Switch({ onChange, ...rest }: SwitchProps): ReactNode {
  return (
    <RadixSwitch.Root className="switch" onCheckedChange={onChange} {...rest}>
      <RadixSwitch.Thumb className="switch-thumb" />
    </RadixSwitch.Root>
  );
}

interface LabelledProps {
  label: string;
  help?: string;
  error?: string;
  /** Gets the id that the control must have. */
  children(id: string): ReactNode;
}

export function Labelled({ label, help, error, children }: LabelledProps): ReactNode {
  const id = useId();
  return (
    <div className="labelled">
      <label htmlFor={id}>{label}</label>
      {children(id)}
      {(error || help) && <p className={error ? "error-text" : "muted"}>{error || help}</p>}
    </div>
  );
}
