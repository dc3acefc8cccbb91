import { Menubar } from "radix-ui";
import type { ReactNode } from "react";
import logo from "../../../src-tauri/icons/icon.svg";
import { ActionButton } from "../actions/ActionButton";
import { type Action, keysOf, menuOf, perform } from "../actions/action";
import { ACTIONS, MENUS } from "../actions/list";
import { StandIn } from "../calls/StandIn";
import { EVENTS, STRATEGY } from "../graph/graph";
import { FolderButton } from "../history/FolderDialog";
import { SaveState } from "../history/SaveState";
import { Serve } from "../serving/Serve";
import { useRule } from "../store/document";
import { type Rule, typeOf } from "../store/rules";
import { isBrowsable, useSession } from "../store/session";
import { TargetSwitcher } from "../targets/TargetSwitcher";
import { focusCentre, focusIsLost, Icon } from "../ui";
import { MenuItems } from "../ui/Menu";

/** Rendered when its menu opens, so that each item knows whether it is available then. */
function Items({ groups }: { groups: Action[][] }): ReactNode {
  return <MenuItems items={menuOf(...groups)} parts={Menubar} />;
}

function backToCentre(event: Event): void {
  event.preventDefault();
  if (focusIsLost()) focusCentre();
}

function MainButton({ rule }: { rule: Rule | undefined }): ReactNode {
  if (isBrowsable(rule)) return <ActionButton action={ACTIONS.browse} text="Browse" variant="primary" />;
  if (typeOf(rule) === EVENTS) return <ActionButton action={ACTIONS.tryOut} text="Test" variant="primary" />;
  if (typeOf(rule) === STRATEGY) return <ActionButton action={ACTIONS.showResults} text="Decide" variant="primary" />;
  return <ActionButton action={ACTIONS.run} text="Run" variant="primary" />;
}

export function TopBar(): ReactNode {
  const project = useSession((state) => state.project);
  const rule = useRule(useSession((state) => state.activeId));
  return (
    <header className="top-bar">
      <div className="top-bar-side">
        <img src={logo} alt="Flowloom" width={24} height={24} />
        <Menubar.Root className="menu-bar">
          {Object.entries(MENUS).map(([name, groups]) => (
            <Menubar.Menu key={name}>
              <Menubar.Trigger className="menu-bar-title">{name}</Menubar.Trigger>
              <Menubar.Portal>
                <Menubar.Content className="popup menu" sideOffset={4} onCloseAutoFocus={backToCentre}>
                  <Items groups={groups} />
                </Menubar.Content>
              </Menubar.Portal>
            </Menubar.Menu>
          ))}
        </Menubar.Root>
        <TargetSwitcher />
        <FolderButton />
      </div>
      <button type="button" className="top-bar-search" title={project?.path} onClick={() => perform(ACTIONS.commands)}>
        <Icon name="search" size={14} />
        <span className="truncate">Search {project?.name}</span>
        <kbd>{keysOf(ACTIONS.commands)}</kbd>
      </button>
      <div className="top-bar-side end">
        <SaveState />
        <ActionButton action={ACTIONS.undo} />
        <ActionButton action={ACTIONS.redo} />
        <StandIn rule={rule} />
        <Serve />
        <ActionButton action={ACTIONS.save} text="Save" variant="default" />
        <MainButton rule={rule} />
      </div>
    </header>
  );
}
