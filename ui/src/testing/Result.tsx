import { type ReactNode, useMemo, useState } from "react";
import type { FailureCheck, TestReport } from "../api/generated";
import { useForm } from "../forms/context";
import { PairGrids } from "../grid/PairGrids";
import { editRule, useRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { type Rule, shapeOf, titleOf } from "../store/rules";
import { goToField } from "../store/session";
import { Button, Icon } from "../ui";

const FAILURES_SHOWN = 20;
const LOOKS = {
  passed: { icon: "circle-check", word: "Passes." },
  failed: { icon: "circle-x", word: "Fails." },
  broken: { icon: "circle-alert", word: "It can't run." },
};
const FAILURE_BADGES: Partial<Record<FailureCheck["shift"], [string, string]>> = {
  added: ["Unexpected", "danger"],
  removed: ["Missing", "danger"],
};

function Failures({ failures, tested }: { failures: FailureCheck[]; tested: Rule | undefined }): ReactNode {
  const shown = failures.toSorted((a, b) => Number(a.shift === "same") - Number(b.shift === "same"));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <ul className="test-failures" aria-label="Failed records" tabIndex={0}>
      {shown.slice(0, FAILURES_SHOWN).map(({ shift, shape, message }, index) => {
        const [word, tone] = FAILURE_BADGES[shift] ?? ["Expected", "success"];
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: several records can fail alike
          <li key={index}>
            <span className={`badge ${tone}`}>{word} failure</span>
            <strong>{shapeOf(tested, shape) ? shapeTitle(shapeOf(tested, shape), tested) : shape}</strong>
            <span className="truncate" title={message}>
              {message}
            </span>
          </li>
        );
      })}
      {shown.length > FAILURES_SHOWN && <li className="muted">And {shown.length - FAILURES_SHOWN} more.</li>}
    </ul>
  );
}

export function Result({ report }: { report: TestReport }): ReactNode {
  const { outcome, records, failures, schema, accepted } = report;
  const { ruleId, locked } = useForm();
  const tested = useRule(outcome.subject);
  const [showsAll, setShowsAll] = useState(false);
  const differing = useMemo(() => records.filter(({ shift }) => shift !== "same"), [records]);
  const canNarrow = differing.length > 0 && differing.length < records.length;
  const accept = (): boolean =>
    editRule(ruleId, "Accept the new result", (rule) => {
      delete rule.failures;
      Object.assign(rule, accepted);
    });
  return (
    <>
      <div className="test-verdict" data-status={outcome.status}>
        <Icon name={LOOKS[outcome.status].icon} />
        <p role="status">
          <strong>{LOOKS[outcome.status].word}</strong> {outcome.summary}
        </p>
        {canNarrow && (
          <Button small variant="ghost" aria-pressed={showsAll} onClick={() => setShowsAll(!showsAll)}>
            Show all records
          </Button>
        )}
        {tested && (
          <Button small icon="external-link" onClick={() => goToField(outcome.subject ?? "", outcome.shape, null)}>
            <span className="truncate">Open {titleOf(tested)}</span>
          </Button>
        )}
        {outcome.status === "failed" && !locked && (
          <Button small variant="primary" icon="check" onClick={accept}>
            Accept the new result
          </Button>
        )}
      </div>
      {failures.length > 0 && <Failures failures={failures} tested={tested} />}
      {records.length > 0 && (
        <PairGrids
          pairs={canNarrow && !showsAll ? differing : records}
          columns={schema.properties}
          labels={["Expected", "Actual"]}
        />
      )}
    </>
  );
}
