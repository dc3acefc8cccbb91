import { Tabs as RadixTabs } from "radix-ui";
import type { ReactNode } from "react";
import { Icon } from "./Icon";

interface TabsProps<T extends string> {
  label: string;
  value: T;
  onChange(value: T): void;
  tabs: { value: T; label: ReactNode; content: ReactNode; keepMounted?: boolean }[];
  /** Shown at the right of the tabs. */
  tools?: ReactNode;
}

export function Tabs<T extends string>({ label, value, onChange, tabs, tools }: TabsProps<T>): ReactNode {
  return (
    <RadixTabs.Root className="tabs" value={value} onValueChange={(next) => onChange(next as T)}>
      <div className="tabs-bar">
        <RadixTabs.List className="tabs-list" aria-label={label}>
          {tabs.map((tab) => (
            <RadixTabs.Trigger
              key={tab.value}
              value={tab.value}
              className="tabs-tab"
              onClick={() => onChange(tab.value)}
            >
              {tab.label}
            </RadixTabs.Trigger>
          ))}
        </RadixTabs.List>
        {tools}
      </div>
      {tabs.map((tab) => (
        <RadixTabs.Content
          key={tab.value}
          value={tab.value}
          className="tabs-panel"
          forceMount={tab.keepMounted || undefined}
        >
          {tab.content}
        </RadixTabs.Content>
      ))}
    </RadixTabs.Root>
  );
}

interface EmptyStateProps {
  icon?: string;
  title: string;
  /** What to do next. */
  children?: ReactNode;
  actions?: ReactNode;
}

export function EmptyState({ icon, title, children, actions }: EmptyStateProps): ReactNode {
  return (
    <div className="empty-state">
      {icon && <Icon name={icon} size={22} />}
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {actions && <div className="empty-state-actions">{actions}</div>}
    </div>
  );
}
