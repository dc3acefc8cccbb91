import { DropdownMenu, type Menubar } from "radix-ui";
import type { ReactElement, ReactNode } from "react";
import { Icon } from "./Icon";

export interface MenuItem {
  label: string;
  icon?: string;
  keys?: string;
  disabled?: boolean;
  danger?: boolean;
  run(): void;
}

export type MenuEntry = MenuItem | "separator";

interface ItemsProps {
  items: MenuEntry[];
  parts?: typeof DropdownMenu | typeof Menubar;
}

export function MenuItems({ items, parts: { Item, Separator } = DropdownMenu }: ItemsProps): ReactNode {
  return items.map((item, index) =>
    item === "separator" ? (
      // biome-ignore lint/suspicious/noArrayIndexKey: a separator has nothing else to tell it by
      <Separator key={index} className="menu-separator" />
    ) : (
      <Item
        key={item.label}
        className={item.danger ? "menu-item danger" : "menu-item"}
        disabled={item.disabled}
        // The menu holds the focus until it has closed, and the effect may want to move it.
        onSelect={() => setTimeout(item.run)}
      >
        {item.icon && <Icon name={item.icon} size={15} />}
        <span className="truncate">{item.label}</span>
        {item.keys && <kbd aria-hidden>{item.keys}</kbd>}
      </Item>
    ),
  );
}

export function Menu({ trigger, items }: { trigger: ReactElement; items: MenuEntry[] }): ReactNode {
  return (
    <DropdownMenu.Root modal={false}>
      <DropdownMenu.Trigger asChild>{trigger}</DropdownMenu.Trigger>
      <DropdownMenu.Portal>
        <DropdownMenu.Content className="popup menu" align="start" sideOffset={4} collisionPadding={8}>
          <MenuItems items={items} />
        </DropdownMenu.Content>
      </DropdownMenu.Portal>
    </DropdownMenu.Root>
  );
}
