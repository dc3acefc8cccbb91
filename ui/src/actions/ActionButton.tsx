import { type ReactNode, useSyncExternalStore } from "react";
import { useDocument } from "../store/document";
import { useSession } from "../store/session";
import { Button, Tooltip } from "../ui";
import { type Action, isEnabled, keysOf, perform } from "./action";

function subscribe(listener: () => void): () => void {
  const stops = [useDocument.subscribe(listener), useSession.subscribe(listener)];
  return () => {
    for (const stop of stops) stop();
  };
}

interface ActionButtonProps {
  action: Action;
  /** Without it, the button is only an icon. */
  text?: string;
  variant?: "primary" | "default";
  pressed?: boolean;
}

export function ActionButton({ action, text, variant, pressed }: ActionButtonProps): ReactNode {
  const enabled = useSyncExternalStore(subscribe, () => isEnabled(action));
  const keys = keysOf(action);
  return (
    <Tooltip content={keys ? `${action.label} (${keys})` : action.label}>
      <Button
        variant={variant ?? "ghost"}
        className={text ? undefined : "square"}
        icon={action.icon}
        aria-label={text ? undefined : action.label}
        aria-pressed={pressed}
        disabled={!enabled}
        onClick={() => perform(action)}
      >
        {text}
      </Button>
    </Tooltip>
  );
}
