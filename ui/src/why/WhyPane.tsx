import { type FormEvent, type ReactNode, useEffect, useRef, useState } from "react";
import type { Question } from "../api/generated";
import { Segments } from "../forms/Segments";
import { formatCount } from "../grid/columns";
import { useParameterValues } from "../preview/ParameterValues";
import { Reading } from "../preview/Reading";
import { Refusal } from "../preview/Refusal";
import { usePreview } from "../preview/usePreview";
import { useRule } from "../store/document";
import { isGraph } from "../store/kinds";
import { useSession } from "../store/session";
import { Button, classes, EmptyState, focusIsLost, IconButton, Input, Select } from "../ui";
import { StoryView } from "./StoryView";
import { type Asked, askWhy, useWhy } from "./store";
import { glimpseOf } from "./words";
import "./why.css";

const MODES = [
  { value: "text", label: "Text" },
  { value: "condition", label: "Condition" },
];

function Search({ ruleId, question }: Asked): ReactNode {
  const [mode, setMode] = useState(question.condition === undefined ? "text" : "condition");
  const [typed, setTyped] = useState(question.condition ?? question.text ?? "");
  const input = useRef<HTMLInputElement>(null);
  const isAsked = Object.keys(question).length > 0;
  // What asked, such as Preview's button or the last search box, has just gone.
  useEffect(() => {
    if (isAsked && focusIsLost()) input.current?.focus();
  }, [isAsked]);
  const submit = (event: FormEvent): void => {
    event.preventDefault();
    const search: Question = mode === "text" ? { text: typed } : { condition: typed };
    askWhy({ ruleId, question: { ...search, audience: question.audience } });
  };
  return (
    <form className="why-search" onSubmit={submit}>
      <Segments label="Search by" value={mode} options={MODES} onChange={setMode} />
      <Input
        ref={input}
        className={classes(mode === "condition" && "why-condition")}
        aria-label="Find a record"
        placeholder={mode === "text" ? "Find a record" : '.ID == "c2"'}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      <IconButton small type="submit" icon="search" label="Search the source" />
    </form>
  );
}

function Answer({ ruleId, question }: Asked): ReactNode {
  const parameters = useParameterValues(ruleId);
  const {
    preview: answer,
    refusal,
    progress,
    cancel,
    reload,
  } = usePreview("explain", { id: ruleId, question, parameters });
  const [wanted, setWanted] = useState(0);
  const stories = answer?.stories ?? [];
  const index = Math.min(wanted, stories.length - 1);
  const story = stories[index];
  const options = stories.map(({ row, record }, place) => ({
    value: String(place),
    label: `Record ${formatCount(row + 1)}: ${glimpseOf(record)}`,
  }));
  const again = (
    <Button small onClick={() => reload()}>
      Try again
    </Button>
  );
  return (
    <>
      <div className="pane-bar">
        <Search ruleId={ruleId} question={question} />
        {!progress && stories.length === 1 && <strong className="truncate preview-title">{options[0]?.label}</strong>}
        {!progress && stories.length > 1 && (
          <>
            <Select
              aria-label="Record"
              value={String(index)}
              options={options}
              onChange={(next) => setWanted(Number(next))}
            />
            <span className="muted pane-note">
              {stories.length}
              {answer?.more && "+"} match
            </span>
          </>
        )}
        <span className="spacer" />
        <Reading label="Why?" progress={progress} cancel={cancel} />
        <IconButton small icon="x" label="Forget this record" onClick={() => askWhy(null)} />
      </div>
      <div className="pane-body">
        {refusal && (
          <Refusal title="No record can be followed" shapeId={null} brief={!!story} {...{ ruleId, refusal, reload }} />
        )}
        {story && <StoryView key={index} story={story} />}
        {!story && !refusal && progress && (
          <EmptyState title="Looking for the record">The whole source is searched.</EmptyState>
        )}
        {!story && !refusal && !progress && answer?.cancelled && <EmptyState title="Cancelled" actions={again} />}
        {!story && !refusal && !progress && answer && !answer.cancelled && (
          <EmptyState icon="search" title="No record of the source matches">
            Search for a value as the source has it, before any shape has changed it.
          </EmptyState>
        )}
      </div>
    </>
  );
}

export function WhyPane(): ReactNode {
  const activeId = useSession((state) => state.activeId);
  const hasShapes = isGraph(useRule(activeId));
  const { asked, through } = useWhy();
  const exists = useRule(asked?.ruleId ?? null) !== undefined;
  const stays = exists && (!hasShapes || asked?.ruleId === activeId || through.includes(activeId ?? ""));
  return (
    <div className="pane" data-testid="why">
      {asked && stays ? (
        <Answer key={JSON.stringify(asked)} {...asked} />
      ) : (
        <>
          {activeId !== null && hasShapes && (
            <div className="pane-bar">
              <Search key={activeId} ruleId={activeId} question={{}} />
            </div>
          )}
          <EmptyState icon="circle-help" title="Follow one record, and see why it ends where it does">
            {hasShapes
              ? "Search the source for it here, or select it in Preview and choose Why?"
              : "Open a flow or a strategy first."}
          </EmptyState>
        </>
      )}
    </div>
  );
}
