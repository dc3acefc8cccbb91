import type { ReactNode } from "react";
import { ProgressBar } from "../preview/ProgressBar";
import type { Previewing } from "../preview/usePreview";
import { Button } from "../ui";

export const percent = (fraction: number): string => `${Math.round(fraction * 100)}%`;

/** Why there is no answer yet, if there is a reason. */
export function Status({ progress, refusal, reload }: Omit<Previewing, "preview">): ReactNode {
  if (progress) {
    const { what, fraction } = progress.loading ?? { what: "Reading", fraction: null };
    return (
      <div className="analyzer-status">
        <span className="muted truncate">{what}</span>
        <ProgressBar label={what} fraction={fraction} />
      </div>
    );
  }
  if (!refusal) return null;
  return (
    <div className="analyzer-status">
      <p className="muted">{refusal.message}</p>
      <Button small onClick={() => reload(true)}>
        {refusal.untrusted ? "Review…" : "Try again"}
      </Button>
    </div>
  );
}
