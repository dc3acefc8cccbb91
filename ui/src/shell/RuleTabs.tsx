import { type ReactNode, useEffect, useRef } from "react";
import { useRule } from "../store/document";
import { iconOf } from "../store/kinds";
import { titleOf } from "../store/rules";
import { closeTab, openRule, useSession } from "../store/session";
import { classes, Icon } from "../ui";
import { UnsavedDot } from "./Explorer";
import { ruleMenu, withMenu } from "./ruleMenu";

const MIDDLE_BUTTON = 1;

function RuleTab({ id }: { id: string }): ReactNode {
  const rule = useRule(id);
  const active = useSession((state) => state.activeId === id);
  const element = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (active) element.current?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [active]);
  return (
    <li ref={element} className={classes("rule-tab", active && "active")}>
      <button
        type="button"
        className="rule-tab-title"
        aria-current={active}
        onClick={() => openRule(id)}
        onAuxClick={(event) => event.button === MIDDLE_BUTTON && closeTab(id)}
        {...withMenu("Rule", () => ruleMenu(id))}
      >
        <Icon name={iconOf(rule)} size={14} />
        <span className="truncate">{titleOf(rule)}</span>
        <UnsavedDot id={id} />
      </button>
      <button
        type="button"
        className="rule-tab-close"
        aria-label={`Close ${titleOf(rule)}`}
        onClick={() => closeTab(id)}
      >
        <Icon name="x" size={13} />
      </button>
    </li>
  );
}

export function RuleTabs(): ReactNode {
  const tabs = useSession((state) => state.tabs);
  return (
    <nav className="rule-tabs" aria-label="Open rules" hidden={tabs.length === 0}>
      <ul>
        {tabs.map((id) => (
          <RuleTab key={id} id={id} />
        ))}
      </ul>
    </nav>
  );
}
