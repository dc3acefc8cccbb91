/** The way from Preview to Why? */

import { type ReactNode, useEffect } from "react";
import { isBusinessRule } from "../decisions/match";
import { originOf } from "../decisions/origin";
import { useChosenCustomer } from "../preview/Customer";
import { useRule } from "../store/document";
import { Button } from "../ui";
import { askWhy, useWhy } from "./store";

/** Makes the record from this row of the source the one that Why? follows. */
export function usePickedRow(ruleId: string, shapeId: string | null, row: number | undefined): void {
  const isFollowed = isBusinessRule(useRule(ruleId)) || shapeId !== null;
  useEffect(() => {
    const question = { shape: shapeId ?? originOf(ruleId)?.place, row };
    useWhy.setState({ picked: isFollowed && row !== undefined ? { ruleId, question } : null });
    return () => useWhy.setState({ picked: null });
  }, [ruleId, shapeId, row, isFollowed]);
}

export function WhyButton({ ruleId, shapeId }: { ruleId: string; shapeId: string | null }): ReactNode {
  const picked = useWhy((state) => state.picked);
  const customer = useChosenCustomer(ruleId);
  if (!picked && shapeId === null) return null;
  // A customer without any result has no row to select.
  const asked = picked ?? (customer ? { ruleId, question: { shape: shapeId ?? undefined, text: customer } } : null);
  const title = picked ? "Follow the selected record" : "Search the source for a record, and follow it";
  return (
    <Button small variant="ghost" icon="circle-help" title={title} onClick={() => askWhy(asked)}>
      Why?
    </Button>
  );
}
