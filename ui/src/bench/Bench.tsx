/** Sends an event strategy's sample events through it, and shows what each of them did. */

import { type ReactNode, useEffect, useMemo, useState } from "react";
import type { Bench as Outcome } from "../api/generated";
import { useCanvas } from "../canvas/view";
import { SamplesButton, TakeSamples } from "../forms/Samples";
import { Counted, Segments } from "../forms/Segments";
import { listOf } from "../forms/schema";
import { formatCount } from "../grid/columns";
import { TableGrid } from "../grid/TableGrid";
import { Cures } from "../preview/Cures";
import { FeederBesideTabs } from "../preview/Feeder";
import { useParameterValues } from "../preview/ParameterValues";
import { Refusal } from "../preview/Refusal";
import { usePreview } from "../preview/usePreview";
import { useRule } from "../store/document";
import { shapesOf } from "../store/rules";
import { showCounts } from "../store/session";
import { Button, classes, EmptyState, Icon, IconButton } from "../ui";
import { fateOf, stopsOf, TONES } from "./fates";
import { Story, windowsOf } from "./Story";
import { type Choice, Timeline } from "./Timeline";
import "./bench.css";

const MOST_ZOOM = 64;

function Legend({ bench }: { bench: Outcome }): ReactNode {
  const windowed = new Set(bench.keys.flatMap(({ windows }) => windows.flatMap(({ members }) => members)));
  const tones = bench.events.map((event, number) => fateOf(event, windowed.has(number)).tone);
  return (
    <ul className="bench-legend" aria-label="Legend">
      {Object.entries(TONES).flatMap(([tone, label]) => {
        const count = tones.filter((other) => other === tone).length;
        return count === 0 ? (
          []
        ) : (
          <li key={tone}>
            <span className="event-dot" data-tone={tone} />
            {label} <span className="muted">{formatCount(count)}</span>
          </li>
        );
      })}
    </ul>
  );
}

/** The choice as it stands in a new outcome. At first it is the first event that failed or was emitted. */
function choiceIn(bench: Outcome, wanted: Choice | undefined): Choice {
  const failed = bench.events.findIndex((event) => fateOf(event, false).tone === "failed");
  const first =
    failed >= 0
      ? failed
      : Math.max(
          0,
          bench.events.findIndex(({ emitted }) => emitted),
        );
  const event = wanted && wanted.event < bench.events.length ? wanted.event : first;
  const isCurrent = bench.keys.some(({ windows }) => windows.some((window) => window === wanted?.window));
  return { event, window: isCurrent ? wanted?.window : windowsOf(bench, event)[0] };
}

function Shown({ ruleId, bench, view }: { ruleId: string; bench: Outcome; view: string }): ReactNode {
  const [wanted, onChoose] = useState<Choice>();
  const [zoom, setZoom] = useState(1);
  const chosen = choiceIn(bench, wanted);
  const event = bench.events[chosen.event];
  const stoppedAt = event && !event.emitted && view === "timeline" ? stopsOf(event)[0]?.shape : undefined;
  useEffect(() => {
    useCanvas.setState({ spotlit: stoppedAt ?? null });
    return () => useCanvas.setState({ spotlit: null });
  }, [stoppedAt]);

  if (view === "emitted") {
    const emitted = bench.keys.flatMap((line) => line.emitted).sort((a, b) => a.time - b.time);
    const table = { schema: bench.emitted_schema, records: emitted.map(({ record }) => record), rows: [] };
    if (emitted.length > 0) return <TableGrid label="Emitted events" table={table} />;
    return <EmptyState title="Nothing was emitted">Choose an event on the timeline to see why.</EmptyState>;
  }
  return (
    <div className="bench">
      <div className="pane">
        <Timeline {...{ bench, chosen, onChoose, zoom }} />
        <div className="pane-bar pane-foot">
          <Legend bench={bench} />
          <IconButton
            small
            icon="zoom-out"
            label="Show more time"
            disabled={zoom === 1}
            onClick={() => setZoom(zoom / 2)}
          />
          <IconButton
            small
            icon="zoom-in"
            label="Show less time"
            disabled={zoom === MOST_ZOOM}
            onClick={() => setZoom(zoom * 2)}
          />
        </div>
      </div>
      <Story {...{ ruleId, bench, chosen, onChoose }} />
    </div>
  );
}

export function Bench({ ruleId }: { ruleId: string }): ReactNode {
  const [keepOpen, setKeepOpen] = useState(false);
  const [view, setView] = useState("timeline");
  const parameters = useParameterValues(ruleId);
  const {
    preview: bench,
    refusal,
    reload,
  } = usePreview("bench", { id: ruleId, request: { keep_open: keepOpen }, parameters });
  useEffect(() => {
    showCounts(ruleId, refusal ? undefined : bench?.counts);
    return () => showCounts(ruleId, undefined);
  }, [ruleId, bench, refusal]);

  const rule = useRule(ruleId);
  const hasSamples = listOf(rule?.samples).length > 0;
  const isTimed = shapesOf(rule).some(({ kind, time }) => kind === "events" && time);
  const hasEvents = bench !== undefined && bench.events.length > 0;
  const emitted = bench?.keys.reduce((sum, line) => sum + line.emitted.length, 0) ?? 0;
  const views = [
    { value: "timeline", label: "Timeline" },
    {
      value: "emitted",
      label: <Counted label="Emitted" count={formatCount(emitted) + (bench?.complete ? "" : "+")} />,
    },
  ];
  const failures = useMemo(
    () => bench?.events.flatMap(({ stops }) => stops.map(({ shape, why }) => ({ shape, message: why }))) ?? [],
    [bench],
  );
  return (
    <div className="pane" data-testid="bench">
      <div className="pane-bar">
        {hasEvents && <Segments label="Shown" value={view} options={views} onChange={setView} />}
        {!hasSamples && <FeederBesideTabs ruleId={ruleId} />}
        <span className="muted truncate spacer">{hasSamples && hasEvents && `From ${bench.origin}`}</span>
        {hasEvents && (
          <Button
            small
            variant="ghost"
            icon="clock"
            aria-pressed={keepOpen}
            title="Leave the last windows open, as a real-time run does. The end of a batch closes them."
            onClick={() => setKeepOpen(!keepOpen)}
          >
            Keep open
          </Button>
        )}
        <SamplesButton quiet ruleId={ruleId} />
        <TakeSamples quiet ruleId={ruleId} />
      </div>
      <div className={classes("pane-body", refusal && "stale")}>
        {hasEvents && <Shown {...{ ruleId, bench, view }} />}
        {refusal && <Refusal {...{ ruleId, refusal, reload }} shapeId={null} brief={hasEvents} />}
        {bench && !hasEvents && !refusal && (
          <EmptyState icon="flask-conical" title="See your windows at work" actions={<SamplesButton ruleId={ruleId} />}>
            Type or paste a few events, or take some from a data set. Each key gets a timeline that shows what was
            emitted, and why the rest was not.
          </EmptyState>
        )}
        {hasEvents && !refusal && !isTimed && (
          <div className="pane-notice">
            <Icon name="clock" size={14} />
            <p className="truncate">
              On the system clock, a test's events all arrive at once. Choose a Time to spread them.
            </p>
          </div>
        )}
        {!refusal && <Cures ruleId={ruleId} failures={failures} />}
      </div>
    </div>
  );
}
