import type { ReactNode } from "react";
import { menuOf, perform } from "../actions/action";
import { ACTIONS } from "../actions/list";
import { switchTarget } from "../project/open";
import { useSession } from "../store/session";
import { Button, classes, Icon, Menu } from "../ui";
import "./targets.css";

export function TargetSwitcher(): ReactNode {
  const project = useSession((state) => state.project);
  // Whether Promote is available follows the open rule.
  useSession((state) => state.activeId);
  if (!project) return null;
  const targets = project.targets.map((target) => ({
    label: target,
    icon: target === project.target ? "check" : "layers",
    run: () => perform({ run: () => switchTarget(target) }),
  }));
  return (
    <Menu
      items={[...targets, "separator", ...menuOf([ACTIONS.targetSettings, ACTIONS.promote])]}
      trigger={
        <Button
          small
          icon="layers"
          className={classes("target-switcher", project.target !== project.targets[0] && "away")}
          aria-label={`Target: ${project.target}`}
        >
          <span className="truncate">{project.target}</span>
          <Icon name="chevron-down" size={13} />
        </Button>
      }
    />
  );
}
