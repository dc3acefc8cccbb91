/** The cases of one case type. Flows and other windows change them too, so the list is read again and again. */

import { type ReactNode, useEffect, useState } from "react";
import { call, messageOf } from "../api";
import type { Inbox as Listing } from "../api/generated";
import { getKey, parse, textOf } from "../api/json";
import { Counted, Segments } from "../forms/Segments";
import { cellText, formatCount, isNested } from "../grid/columns";
import { useDocument, useRevision } from "../store/document";
import { Button, confirm, EmptyState, Input } from "../ui";
import { CaseForm, caseId, OWN_PROPERTIES, whenText } from "./CaseForm";

const POLL_MS = 2000;
const PAGE = 100;
/** Stands for every stage but the last. A stage's name is never blank. */
const OPEN = " ";

function useListing(id: string, stage: string, search: string, limit: number) {
  const revision = useRevision();
  const [answer, setAnswer] = useState<{ listing?: Listing; error?: string }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: a save or a changed case is a reason to ask again
  useEffect(() => {
    let current = true;
    const read = async (): Promise<void> => {
      const next = await call("list_cases", { id, stage: stage === OPEN ? null : stage, search, limit }).then(
        (listing) => ({ listing }),
        (error) => ({ error: messageOf(error) }),
      );
      if (!current) return;
      setAnswer(next);
      timer = setTimeout(read, POLL_MS);
    };
    let timer = setTimeout(read, search === "" ? 0 : 120);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [id, stage, search, limit, revision]);
  return answer;
}

function CaseRow({
  text,
  listing,
  isOpen,
  open,
}: {
  text: string;
  listing: Listing;
  isOpen: boolean;
  open(): void;
}): ReactNode {
  const record = parse(text);
  const stage = textOf(getKey(record, "Stage"));
  const values = listing.schema.properties
    .slice(OWN_PROPERTIES)
    .flatMap(({ name, type }) =>
      isNested(type) || getKey(record, name) == null ? [] : [cellText(getKey(record, name))],
    );
  return (
    <li>
      <button type="button" className="case-row" aria-current={isOpen} onClick={open}>
        <strong>{caseId(text)}</strong>
        <span className="truncate">{values.join(" · ")}</span>
        <span className={`badge ${stage === listing.resolved ? "success" : ""}`}>{stage}</span>
        <span className="muted">{whenText(record)}</span>
      </button>
    </li>
  );
}

export function Inbox({ ruleId }: { ruleId: string }): ReactNode {
  const [stage, setStage] = useState(OPEN);
  const [search, setSearch] = useState("");
  const [limit, setLimit] = useState(PAGE);
  const [opened, setOpened] = useState<string>();
  const [edits, setEdits] = useState<Record<string, string>>({});
  const { listing, error } = useListing(ruleId, stage, search, limit);
  const isEdited = Object.keys(edits).length > 0;
  const latest = opened && listing?.cases.find((text) => caseId(text) === caseId(opened));
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a newer version of the open case replaces it
  useEffect(() => {
    if (latest && !isEdited) setOpened(latest);
  }, [latest]);
  if (error) {
    return (
      <EmptyState icon="inbox" title="No inbox yet">
        {error}.
      </EmptyState>
    );
  }
  if (!listing) return null;

  const show = (text: string | undefined): void => {
    setOpened(text);
    setEdits({});
  };
  const open = async (text: string | undefined): Promise<void> => {
    const question = {
      title: "Discard your edits?",
      description: "The open case has edits that are not saved.",
      action: "Discard",
    };
    if (!isEdited || (await confirm(question))) show(text);
  };
  const unresolved = listing.stages.filter(({ name }) => name !== listing.resolved || listing.stages.length === 1);
  const filters = [{ name: OPEN, count: unresolved.reduce((sum, { count }) => sum + count, 0) }, ...listing.stages].map(
    ({ name, count }) => ({
      value: name,
      label: <Counted label={name.trim() || "All open"} count={formatCount(count)} />,
    }),
  );
  const hasNone = search === "" && listing.stages.every(({ count }) => count === 0);
  return (
    <div className="inbox">
      <div className="inbox-filters">
        <Segments label="Stage" value={stage} options={filters} onChange={setStage} />
        <Input
          type="search"
          aria-label="Search cases"
          placeholder="Search cases"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </div>
      <div className="inbox-panes">
        {listing.cases.length === 0 ? (
          <EmptyState icon="inbox" title={hasNone ? "No cases yet" : "No cases here"}>
            {hasNone
              ? "Choose this case type in a flow's destination, and run the flow."
              : "Try another stage, or other words."}
          </EmptyState>
        ) : (
          <ul className="case-list" aria-label="Cases">
            {listing.cases.map((text) => (
              <CaseRow
                key={caseId(text)}
                text={text}
                listing={listing}
                isOpen={text === latest}
                open={() => open(text)}
              />
            ))}
            {listing.matching > listing.cases.length && (
              <li className="case-more">
                <Button small variant="ghost" onClick={() => setLimit(limit + PAGE)}>
                  Show more of {formatCount(listing.matching)}
                </Button>
              </li>
            )}
          </ul>
        )}
        {opened && (
          <CaseForm
            key={caseId(opened)}
            ruleId={ruleId}
            listing={listing}
            seen={opened}
            edits={edits}
            onEdit={setEdits}
            onClose={() => open(undefined)}
            onSeen={(text, saved) => {
              if (saved) show(text);
              else setOpened(text);
              useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
            }}
          />
        )}
      </div>
    </div>
  );
}
