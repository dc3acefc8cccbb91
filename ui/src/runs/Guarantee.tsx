import type { ReactNode } from "react";
import { useAnalysis } from "../store/session";

/** What runs of a flow promise. A flow with errors has none, since some of its destinations may be unknown. */
export function Guarantee({ ruleId }: { ruleId: string }): ReactNode {
  const analysis = useAnalysis(ruleId);
  if (!analysis?.guarantee || analysis.diagnostics.some(({ severity }) => severity === "error")) return null;
  return (
    <div className="labelled" data-testid="guarantee">
      <span className="field-label">Guarantee</span>
      <p className="muted">{analysis.guarantee}</p>
    </div>
  );
}
