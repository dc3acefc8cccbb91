import { type ReactNode, useEffect, useState } from "react";
import type { TestReport } from "../api/generated";
import { useForm } from "../forms/context";
import { Counted, Segments } from "../forms/Segments";
import { listOf } from "../forms/schema";
import { formatCount } from "../grid/columns";
import { Reading } from "../preview/Reading";
import { usePreview } from "../preview/usePreview";
import { useSession } from "../store/session";
import { RecordList, StandIns, TestSettings } from "./parts";
import { Result } from "./Result";
import { noteOutcomes } from "./store";
import "./testing.css";

/** The settings on each page. Any other is on the last. */
const PAGES: Record<string, string[]> = {
  input: ["input"],
  expected: ["expected", "failures", "only", "ignore"],
  stand_ins: ["stand_ins", "decisions", "calls", "calls_off", "models"],
};

function Page({ page, report }: { page: string; report: TestReport | undefined }): ReactNode {
  if (page === "input") return <RecordList field="input" label="Input" report={report} />;
  if (page === "stand_ins") return <StandIns report={report} />;
  if (page === "settings") return <TestSettings except={Object.values(PAGES).flat()} />;
  return (
    <>
      <RecordList field="expected" label="Expected records" report={report} />
      <TestSettings only={PAGES.expected?.slice(1)} />
    </>
  );
}

export function TestEditor(): ReactNode {
  const { ruleId, rule } = useForm();
  const { preview: report, progress, cancel } = usePreview("try_test", { id: ruleId });
  useEffect(() => report && noteOutcomes([report.outcome]), [report]);
  const [page, setPage] = useState(listOf(rule.input).length > 0 ? "result" : "settings");
  const focused = useSession(({ focusedField }) => (focusedField?.ruleId === ruleId ? focusedField.field : ""));
  useEffect(() => {
    const [key = ""] = focused.split("/");
    if (key !== "") setPage(Object.keys(PAGES).find((name) => PAGES[name]?.includes(key)) ?? "settings");
  }, [focused]);
  const counted = (value: string, label: string, keys: string[]) => ({
    value,
    label: <Counted label={label} count={formatCount(keys.flatMap((key) => listOf(rule[key])).length)} />,
  });
  const pages = [
    { value: "result", label: "Result" },
    counted("input", "Input", ["input"]),
    counted("expected", "Expected", ["expected"]),
    counted("stand_ins", "Stand-ins", ["stand_ins", "calls", "models"]),
    { value: "settings", label: "Settings" },
  ];
  return (
    <>
      <div className="test-bar">
        <Segments label="Part of the test" value={page} options={pages} onChange={setPage} />
        <span className="spacer" />
        <Reading label="Test" progress={progress} cancel={cancel} />
        {!progress && <span className="help truncate">Its records are exported and promoted with its rule.</span>}
      </div>
      {page === "result" ? report && <Result report={report} /> : <Page page={page} report={report} />}
    </>
  );
}
