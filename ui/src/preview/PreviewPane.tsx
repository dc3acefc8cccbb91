import { type ReactNode, useState } from "react";
import { create } from "zustand";
import type { Preview } from "../api/generated";
import { entries } from "../api/json";
import { LiveCalls, useLiveCalls } from "../calls/LiveCalls";
import { isBusinessRule, isUnused } from "../decisions/match";
import { useOrigin } from "../decisions/origin";
import { Counted, Segments } from "../forms/Segments";
import { formatCount, plural } from "../grid/columns";
import { PAGE_SIZE, Pager } from "../grid/Pager";
import { useShowsProfiles } from "../grid/useProfile";
import { useDocument, useRule } from "../store/document";
import { iconOf, isGraph, shapeKind, shapeTitle } from "../store/kinds";
import { builtInRule, humanise, isBuiltIn, isSendable, shapeOf, titleOf, typeOf } from "../store/rules";
import { isBrowsable, showPreview, useAnalysis, useSession } from "../store/session";
import { SaveAsTest } from "../testing/SaveAsTest";
import { Button, classes, EmptyState, Icon, IconButton, Popover } from "../ui";
import { WhyButton } from "../why/WhyButton";
import { Cures } from "./Cures";
import { CustomerPicker, useChosenCustomer } from "./Customer";
import { FeederBesideTabs } from "./Feeder";
import { ParameterValues, useParameterValues } from "./ParameterValues";
import { Reading } from "./Reading";
import { FAILED, OUTPUT, Records } from "./Records";
import { Refusal } from "./Refusal";
import { usePreview } from "./usePreview";
import "./preview.css";

/** Past this, a run or a browse is the way to see records. */
const MOST_RECORDS = 10_000;
const TALLIES: Record<string, string> = {
  matched_none: "matched none",
  matched_several: "matched several",
  retried: "retried",
  skipped: "skipped",
};

/** It is kept from one shape to the next. */
const useWithInput = create<boolean>(() => false);

function viewsOf(
  { output, other_outputs, failed, complete }: Preview,
  limit: number,
): { value: string; label: ReactNode }[] {
  const more = (count: number): string => (complete && count < limit ? "" : "+");
  const views = [
    [OUTPUT, "Output", formatCount(output.records.length) + (complete ? "" : "+")],
    ...Object.entries(other_outputs).map(([name, { records }]) => [
      name,
      humanise(name),
      formatCount(records.length) + more(records.length),
    ]),
    ...(failed.length > 0 ? [[FAILED, "Failed", formatCount(failed.length)]] : []),
  ];
  return views.map(([value = "", label = "", count = ""]) => ({
    value,
    label: <Counted label={label} count={count} />,
  }));
}

function Tallies({ preview, shapeId }: { preview: Preview; shapeId: string | null }): ReactNode {
  const counts = preview.counts.find(({ shape }) => shape === shapeId);
  const tallies = Object.entries(TALLIES).flatMap(([key, words]) =>
    counts?.others[key] ? [`${formatCount(counts.others[key])} ${words}`] : [],
  );
  if (!counts || tallies.length === 0) return null;
  return (
    <span className="badge warning tallies">
      <span className="truncate">
        Of {formatCount(counts.input)} read: {tallies.join(", ")}
      </span>
    </span>
  );
}

function Previewer({ ruleId, shapeId }: { ruleId: string; shapeId: string | null }): ReactNode {
  const rule = useRule(ruleId) ?? builtInRule(ruleId);
  const shape = shapeOf(rule, shapeId);
  const [range, setRange] = useState({ offset: 0, limit: PAGE_SIZE });
  const parameters = useParameterValues(ruleId);
  const opened = useOrigin(ruleId);
  const origin = isBusinessRule(rule) ? opened : undefined;
  const isFed = isBusinessRule(rule) || (isGraph(rule) && typeOf(rule) !== "data_flow");
  const runKind = useAnalysis(ruleId)?.run_kind;
  const isStream = runKind === "real_time" || isSendable(rule) || (rule?.kind === "monte_carlo" && !!rule.rate);
  const [wantsToFollow, setFollow] = useState(true);
  const subject = useChosenCustomer(ruleId);
  const calls = useLiveCalls(ruleId, shapeId, parameters);
  const live = calls.filter(({ on }) => on).map(({ shape }) => shape.id);
  const follow = isStream && wantsToFollow;
  const {
    preview,
    offset,
    refusal,
    progress: reading,
    cancel,
    reload,
  } = usePreview("preview", {
    id: ruleId,
    shape: shapeId ?? origin?.place,
    ...range,
    parameters,
    live_calls: live,
    ...(subject && { subject }),
    ...(follow && { follow, offset: 0 }),
  });
  // A shape of a real-time flow that only a secondary source feeds has nothing to follow.
  const following = follow && reading !== undefined;
  const progress = following ? undefined : reading;
  const comparable = shapeId !== null && preview?.input != null;
  const withInput = useWithInput() && comparable;
  const [wantedView, setView] = useState(OUTPUT);
  const views = preview ? viewsOf(preview, range.limit) : [];
  const view = views.some(({ value }) => value === wantedView) ? wantedView : OUTPUT;
  const shown = preview?.output.records.length ?? 0;
  const hasMore = !following && !refusal && preview !== undefined && !preview.complete && !preview.cancelled;
  const otherIsFull = preview?.other_outputs[view]?.records.length === range.limit;

  const previewed = { id: ruleId, shape: shapeId ?? origin?.place, parameters, subject: subject || null };
  const isSettled = preview !== undefined && !refusal && !progress;
  const further = isSettled && !preview.cancelled && live.length === 0 ? previewed : undefined;
  const showsProfiles = useShowsProfiles();
  const isOpen = useSession((state) => state.activeId === ruleId);
  const title = [(!shape || !isOpen) && titleOf(rule), shape && shapeTitle(shape, rule)].filter(Boolean).join(" › ");

  return (
    <div className="pane" data-testid="preview">
      <div className="pane-bar">
        <span
          className="tile"
          data-family={shape ? shapeKind(shape, rule)?.family : isBusinessRule(rule) ? "decide" : "data"}
        >
          <Icon name={shapeKind(shape, rule)?.icon ?? iconOf(rule)} size={13} />
        </span>
        <strong className="truncate preview-title">{title}</strong>
        {views.length > 1 && <Segments label="Records shown" value={view} options={views} onChange={setView} />}
        {views.length === 1 && offset === 0 && (shown > 0 || !(following || refusal)) && (
          <span className="muted pane-note">
            {following ? "Latest " : hasMore && "First "}
            {plural(shown, "record")}
          </span>
        )}
        {isFed && <FeederBesideTabs ruleId={ruleId} place={origin?.place} />}
        {preview?.cancelled && !progress && <span className="badge">Cancelled</span>}
        {preview && !progress && <Tallies preview={preview} shapeId={shapeId} />}
        <span className="spacer" />
        <Reading label="Preview" progress={progress} cancel={cancel} />
        <WhyButton ruleId={ruleId} shapeId={shapeId} />
        {typeOf(rule) === "strategy" && <CustomerPicker ruleId={ruleId} shown={preview?.output} />}
        <LiveCalls calls={calls} />
        {isStream && (
          <Button small variant="ghost" aria-pressed={follow} onClick={() => setFollow(!follow)}>
            <span className={classes("lamp", following && "on")} />
            Follow
          </Button>
        )}
        {shapeId === null && !follow && (
          <Pager
            offset={offset}
            shown={shown}
            more={hasMore}
            onChange={(next) => setRange({ ...range, offset: next })}
          />
        )}
        {shapeId !== null && !progress && (hasMore || otherIsFull) && range.limit < MOST_RECORDS && (
          <Button small variant="ghost" onClick={() => setRange({ offset: 0, limit: range.limit * 10 })}>
            Show more
          </Button>
        )}
        {entries(rule?.parameters).length > 0 && (
          <Popover
            align="end"
            className="parameter-popup"
            aria-label="Parameter values"
            trigger={
              <Button small variant="ghost" icon="sliders-horizontal" aria-pressed={Object.keys(parameters).length > 0}>
                Parameters
              </Button>
            }
          >
            <ParameterValues ruleId={ruleId} />
          </Popover>
        )}
        {comparable && (
          <IconButton
            small
            icon="columns-2"
            label="Show input beside output"
            aria-pressed={withInput}
            onClick={() => useWithInput.setState(!withInput, true)}
          />
        )}
        <IconButton
          small
          icon="chart-column"
          label="Column profiles"
          aria-pressed={showsProfiles}
          onClick={() => useShowsProfiles.setState(!showsProfiles, true)}
        />
        {(shapeId !== null || isBusinessRule(rule)) && (
          <SaveAsTest previewed={isSettled ? { ...previewed, limit: range.limit, live_calls: live } : undefined} />
        )}
        <IconButton small icon="refresh-cw" label="Refresh" onClick={() => reload()} />
      </div>
      <div className={classes("pane-body", refusal && "stale")}>
        {preview && (!refusal || shown > 0) && (
          <Records
            key={view}
            startRow={origin?.row}
            limit={range.limit}
            further={further}
            silent={calls.find(({ on, shape }) => !on && shape.id !== shapeId)?.title}
            {...{ ruleId, shapeId, preview, offset, view, withInput, following }}
          />
        )}
        {preview && !refusal && <Cures ruleId={ruleId} failures={preview.failed} />}
        {refusal && <Refusal {...{ ruleId, shapeId, refusal, reload }} brief={shown > 0} />}
        {!preview && !refusal && progress && (
          <EmptyState title="Looking for records">Reading goes on until there are enough to show.</EmptyState>
        )}
      </div>
    </div>
  );
}

export function PreviewPane(): ReactNode {
  const activeId = useSession((state) => state.activeId);
  const asked = useSession((state) => state.previewTarget);
  const selectedId = useSession((state) => state.selection[0]);
  const visible = useSession((state) => state.bottomOpen && state.bottomTab === "preview");
  const active = useRule(activeId);
  const askedRule = useRule(asked?.ruleId ?? null);
  if (useDocument(({ rules }) => isUnused(active, rules))) {
    return (
      <EmptyState icon="eye" title="Nothing uses this rule yet">
        Choose it in a shape of a flow or a strategy, and that shape's records show here.
      </EmptyState>
    );
  }

  // A flow's preview stays while a rule that it calls is edited.
  const stays =
    asked &&
    (asked.shapeId === null ? askedRule : shapeOf(askedRule, asked.shapeId)) &&
    (asked.ruleId === activeId || !isGraph(active));
  const browsed = activeId !== null &&
    (isBrowsable(active) || isBusinessRule(active)) && { ruleId: activeId, shapeId: null };
  const target = isBuiltIn(asked?.ruleId) ? asked : browsed || (stays && asked);
  if (target) return visible && <Previewer key={`${target.ruleId} ${target.shapeId}`} {...target} />;

  const selected = shapeOf(active, selectedId);
  const shortcut = activeId !== null && selected && shapeKind(selected, active) && (
    <Button small icon="eye" onClick={() => showPreview(activeId, selected.id)}>
      Show the records at {shapeTitle(selected, active)}
    </Button>
  );
  return (
    <EmptyState icon="eye" title="See real records at any shape" actions={shortcut}>
      {isGraph(active)
        ? "Right-click a shape and choose Preview."
        : "Open a flow, right-click a shape and choose Preview."}
    </EmptyState>
  );
}
