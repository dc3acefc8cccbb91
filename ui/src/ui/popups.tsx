/** A menu and a searchable list that code can open anywhere. */

import { Command, useCommandState } from "cmdk";
import { DropdownMenu, Popover } from "radix-ui";
import type { FocusEvent, ReactNode } from "react";
import { showDialog } from "./dialogs";
import { focusKeeper } from "./focus";
import { Icon } from "./Icon";
import { type MenuEntry, type MenuItem, MenuItems } from "./Menu";

interface ScreenPoint {
  x: number;
  y: number;
}

export interface PickItem extends MenuItem {
  detail?: string;
  /** Another name that it is found by. */
  alias?: string;
  /** Shown below the list while the item is highlighted. */
  help?: string;
  family?: string;
}

/** A menu that the keyboard opened starts on its first item. */
function focusFirstItem({ target, currentTarget }: FocusEvent<HTMLElement>): void {
  if (target !== currentTarget || !target.matches(":focus-visible:not(:hover)")) return;
  target.querySelector<HTMLElement>("[role=menuitem]:not([aria-disabled])")?.focus();
}

export function showMenu(label: string, at: ScreenPoint, items: MenuEntry[]): void {
  const restoreFocus = focusKeeper();
  void showDialog((close) => (
    <DropdownMenu.Root open modal={false} onOpenChange={() => close(null)}>
      <DropdownMenu.Trigger aria-label={label} tabIndex={-1} style={{ position: "fixed", left: at.x, top: at.y }} />
      <DropdownMenu.Portal>
        <DropdownMenu.Content
          className="popup menu"
          align="start"
          sideOffset={2}
          collisionPadding={8}
          onFocus={focusFirstItem}
          onCloseAutoFocus={restoreFocus}
        >
          <MenuItems items={items} />
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  ));
}

/** Labels that start with the search come first. Loose letter matching would bury them. */
function rank(_value: string, search: string, [label = "", ...rest]: string[] = []): number {
  const words = search.toLowerCase().split(/\s+/);
  const holds = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  if (label.toLowerCase().startsWith(search.toLowerCase())) return 1;
  return holds(label) ? 0.6 : holds(`${label} ${rest.join(" ")}`) ? 0.2 : 0;
}

function Help({ items }: { items: PickItem[] }): ReactNode {
  const highlighted = useCommandState((state) => state.value);
  return <p className="picker-help">{highlighted && items[Number(highlighted)]?.help}</p>;
}

function PickList({
  label,
  items,
  onPick,
}: {
  label: string;
  items: PickItem[];
  onPick(item: PickItem): void;
}): ReactNode {
  const row = (item: PickItem, index: number): ReactNode => (
    <Command.Item
      key={index}
      className="menu-item"
      value={String(index)}
      keywords={[item.label, item.alias ?? "", item.detail ?? "", item.help ?? ""]}
      onSelect={() => onPick(item)}
    >
      {item.family ? (
        <span className="tile" data-family={item.family}>
          <Icon name={item.icon ?? ""} size={14} />
        </span>
      ) : (
        <Icon name={item.icon ?? "chevron-right"} size={15} />
      )}
      <span className="picker-label truncate">{item.label}</span>
      {item.detail && <span className="picker-detail truncate">{item.detail}</span>}
      {item.keys && <kbd aria-hidden>{item.keys}</kbd>}
    </Command.Item>
  );
  return (
    <Command label={label} filter={rank} loop>
      <Command.Input className="picker-search" placeholder={`${label}…`} />
      <Command.List className="picker-list">
        <Command.Empty className="picker-empty">Nothing matches.</Command.Empty>
        {items.map(row)}
      </Command.List>
      {items.every((item) => item.help) && <Help items={items} />}
    </Command>
  );
}

/** Without a point, it opens at the top of the window. */
export function showPicker(label: string, items: PickItem[], at?: ScreenPoint): void {
  const restoreFocus = focusKeeper();
  void showDialog<PickItem>((close) => (
    <Popover.Root open onOpenChange={() => close(null)}>
      <Popover.Anchor style={{ position: "fixed", left: at?.x ?? "50%", top: at?.y ?? "12%" }} />
      <Popover.Portal>
        <Popover.Content
          className="popup"
          style={{ width: at ? 340 : 540 }}
          aria-label={label}
          align={at ? "start" : "center"}
          sideOffset={6}
          collisionPadding={8}
          onCloseAutoFocus={restoreFocus}
        >
          <PickList label={label} items={items} onPick={close} />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  )).then((item) => item && setTimeout(item.run));
}
