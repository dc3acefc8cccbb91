import type { ReactNode } from "react";
import type { Diagnostic } from "../api/generated";
import { Button } from "../ui";
import { applyFix } from "./fix";

/** Nothing for a problem that has no obvious fix. */
export function FixButton({ diagnostic }: { diagnostic: Diagnostic }): ReactNode {
  return (
    diagnostic.fix && (
      <Button small icon="wand-sparkles" onClick={() => applyFix(diagnostic)}>
        <span className="truncate">{diagnostic.fix.label}</span>
      </Button>
    )
  );
}
