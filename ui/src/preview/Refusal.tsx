import type { ReactNode } from "react";
import { FixButton } from "../project/FixButton";
import { useRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { shapeOf } from "../store/rules";
import { goToField, useDiagnostics } from "../store/session";
import { Button, EmptyState, Icon } from "../ui";
import type { Previewing } from "./usePreview";

interface RefusalProps {
  ruleId: string;
  shapeId: string | null;
  refusal: NonNullable<Previewing["refusal"]>;
  /** Whether older records are still shown below it. */
  brief: boolean;
  title?: string;
  reload: Previewing["reload"];
}

/** Why there are no records, and the way on. */
export function Refusal({ ruleId, shapeId, refusal, brief, title, reload }: RefusalProps): ReactNode {
  const quoted = useDiagnostics(ruleId).filter(
    ({ severity, message }) => severity === "error" && refusal.message.includes(message),
  );
  const fault = quoted.find(({ shape }) => shape === shapeId) ?? quoted[0];
  const rule = useRule(ruleId);
  let view = {
    icon: "circle-alert",
    title: title ?? "The records can't be read",
    text: refusal.message,
    action: "Try again",
    run: () => reload(),
  };
  if (refusal.untrusted) {
    const text = `It would use ${refusal.untrusted.join(", ")}.`;
    view = {
      icon: "shield-alert",
      title: "This needs your permission",
      text,
      action: "Review…",
      run: () => reload(true),
    };
  } else if (fault) {
    const run = (): void => goToField(ruleId, fault.shape, fault.field);
    const elsewhere = fault.shape !== shapeId && shapeOf(rule, fault.shape);
    const title = elsewhere ? `${shapeTitle(elsewhere, rule)} needs a fix first` : "One thing to fix first";
    view = { ...view, title, text: fault.message, action: "Show me", run };
  }
  const action = (
    <>
      {fault && !refusal.untrusted && !brief && <FixButton diagnostic={fault} />}
      <Button small onClick={view.run}>
        {view.action}
      </Button>
    </>
  );
  if (!brief) {
    return (
      <EmptyState icon={view.icon} title={view.title} actions={action}>
        {view.text}
      </EmptyState>
    );
  }
  return (
    <div className="pane-notice" role="status">
      <Icon name={view.icon} size={14} />
      <p className="truncate" title={view.text}>
        <strong>These records are out of date.</strong> {view.text}
      </p>
      {action}
    </div>
  );
}
