import { Command } from "cmdk";
import { type ReactElement, type ReactNode, useRef, useState } from "react";
import { classes, Icon, Popover } from "../ui";
import "./picker.css";

export interface Option {
  value: string;
  label?: string;
  /** At the right, such as a type. */
  detail?: string;
  /** On a line of its own. */
  help?: string;
  icon?: string;
}

interface PickerProps {
  id?: string;
  label: string;
  options: Option[];
  onPick(value: string): void;
  value?: string;
  placeholder?: string;
  invalid?: boolean;
  /** Offers what was typed as a choice of its own. */
  custom?(typed: string): Option;
  /** The name of the choice that picks nothing. */
  none?: string;
  /** Takes the place of the box that shows the value. */
  trigger?: ReactElement;
  /** Moves the focus once a choice is made. */
  afterPick?(): void;
}

const MOST_SHOWN = 200;

/** The options that have the text in their names, the closest first. */
function matching(options: Option[], typed: string): Option[] {
  const wanted = typed.toLowerCase();
  const rank = ({ label, value, help }: Option): number => {
    const name = (label ?? value).toLowerCase();
    if (name === wanted || value.toLowerCase() === wanted) return 0;
    if (name.startsWith(wanted)) return 1;
    return `${name} ${value} ${help ?? ""}`.toLowerCase().includes(wanted) ? 2 : 3;
  };
  return options.filter((option) => rank(option) < 3).sort((a, b) => rank(a) - rank(b));
}

function Choices({ label, options, value, custom, none, onPick }: PickerProps): ReactNode {
  const [search, setSearch] = useState("");
  const typed = search.trim();
  const found = (typed === "" ? options : matching(options, typed)).slice(0, MOST_SHOWN);
  const own = typed === "" ? undefined : custom?.(typed);
  if (own && !found.some((option) => option.value === own.value)) found.push(own);
  if (none && value && typed === "") found.push({ value: "", label: none, icon: "x" });
  return (
    <Command
      label={`Search: ${label}`}
      shouldFilter={false}
      loop
      defaultValue={options.some((option) => option.value === value) ? JSON.stringify(value) : undefined}
    >
      <div className="options-search">
        <Icon name="search" size={14} />
        <Command.Input
          value={search}
          onValueChange={setSearch}
          placeholder={custom ? "Search, or type a new one" : "Search"}
        />
      </div>
      <Command.List className="options-list" label={label} tabIndex={0} hidden={found.length === 0}>
        {found.map((option) => (
          <Command.Item
            key={option.value}
            value={JSON.stringify(option.value)}
            className="menu-item"
            onSelect={() => onPick(option.value)}
          >
            {option.icon && <Icon name={option.icon} size={14} />}
            <span className="picker-option">
              <span className="truncate">{option.label ?? option.value}</span>
              {option.help && <span className="help">{option.help}</span>}
            </span>
            {option.detail && <span className="options-detail truncate">{option.detail}</span>}
            {option.value === value && <Icon name="check" size={14} />}
          </Command.Item>
        ))}
      </Command.List>
      {found.length === 0 && (
        <p className="picker-nothing muted">{typed ? "Nothing has that name." : "There is nothing to choose yet."}</p>
      )}
    </Command>
  );
}

/** A searchable list. A value that is not among the options is shown as written. */
export function Picker(props: PickerProps): ReactNode {
  const { label, options, value, placeholder = "Choose…", invalid, trigger, onPick, afterPick } = props;
  const [open, setOpen] = useState(false);
  const picked = useRef(false);
  const chosen = options.find((option) => option.value === value);
  const box = (
    <button
      id={props.id}
      type="button"
      role="combobox"
      aria-expanded={open}
      className="input picker"
      aria-label={label}
      aria-invalid={invalid}
      title={chosen?.label ?? value}
    >
      {chosen?.icon && <Icon name={chosen.icon} size={13} className="picker-icon" />}
      <span className={classes("truncate", !value && "muted")}>{chosen?.label ?? (value || placeholder)}</span>
      <Icon name="chevron-down" size={14} className="picker-arrow" />
    </button>
  );
  const pick = (choice: string): void => {
    picked.current = true;
    setOpen(false);
    onPick(choice);
  };
  const onClosed = (event: Event): void => {
    if (picked.current && afterPick) {
      event.preventDefault();
      afterPick();
    }
    picked.current = false;
  };
  return (
    <Popover
      trigger={trigger ?? box}
      open={open}
      onOpenChange={setOpen}
      className="picker-popup"
      aria-label={`Choose: ${label}`}
      onCloseAutoFocus={onClosed}
    >
      <Choices {...props} onPick={pick} />
    </Popover>
  );
}
