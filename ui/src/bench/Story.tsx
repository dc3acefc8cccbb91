/** What happened to one event, and why. */

import type { ReactNode } from "react";
import type { Bench, BenchWindow } from "../api/generated";
import { entries, type Json, parse } from "../api/json";
import { cellText, plural } from "../grid/columns";
import { Scalar } from "../grid/Value";
import { useRule } from "../store/document";
import { shapeKind, shapeTitle } from "../store/kinds";
import { shapeOf, shapesOf } from "../store/rules";
import { select } from "../store/session";
import { Icon, IconButton } from "../ui";
import { clockText, dayText } from "../ui/time";
import { fateOf, stopsOf } from "./fates";
import { isWindowEdge, resultsOf, shortValue } from "./lanes";
import type { Choice } from "./Timeline";

const MOST_MEMBERS = 6;
const MOST_EMITTED = 3;

function Values({ values }: { values: [string, Json][] }): ReactNode {
  return (
    <dl className="story-values">
      {values.map(([name, value]) => (
        <div key={name}>
          <dt className="truncate">{name}</dt>
          <dd className="truncate" title={cellText(value)}>
            <Scalar value={value === null ? null : cellText(value)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** One shape on the event's way. A click on its name shows its settings. */
function Step({ ruleId, shapeId, children }: { ruleId: string; shapeId: string; children: ReactNode }): ReactNode {
  const rule = useRule(ruleId);
  const shape = shapeOf(rule, shapeId);
  const kind = shapeKind(shape, rule);
  return (
    <li className="story-step">
      <span className="tile" data-family={kind?.family}>
        <Icon name={kind?.icon ?? ""} size={12} />
      </span>
      <div>
        <button type="button" onClick={() => select([shapeId])}>
          {shapeTitle(shape, rule)}
        </button>
        {children}
      </div>
    </li>
  );
}

function windowText({ start, end, members, open }: BenchWindow): string {
  const numbers = new Intl.ListFormat("en-GB").format(members.map((member) => String(member + 1)));
  const held =
    members.length > MOST_MEMBERS
      ? plural(members.length, "event")
      : `event${members.length > 1 ? "s" : ""} ${numbers}`;
  const timeText = (time: number): string =>
    dayText(start ?? 0) === dayText(end ?? 0) ? clockText(time) : `${dayText(time)} ${clockText(time)}`;
  const span = start === null || end === null ? "It" : `From ${timeText(start)} to ${timeText(end)} it`;
  return `${span} ${open ? "is still open, with" : "held"} ${held}.`;
}

/** For each window shape, the window that this event entered. */
export function windowsOf({ keys }: Bench, event: number): BenchWindow[] {
  const holding = keys.flatMap(({ windows }) => windows).filter(({ members }) => members.includes(event));
  return holding.filter((window) => window === holding.find(({ shape }) => shape === window.shape));
}

interface StoryProps {
  ruleId: string;
  bench: Bench;
  chosen: Choice;
  onChoose(choice: Choice): void;
}

export function Story({ ruleId, bench, chosen, onChoose }: StoryProps): ReactNode {
  const emit = shapesOf(useRule(ruleId)).find(({ kind }) => kind === "emit")?.id ?? "";
  const number = chosen.event;
  const event = bench.events[number];
  if (!event) return null;
  const windows = windowsOf(bench, number).map((window) =>
    window.shape === chosen.window?.shape ? chosen.window : window,
  );
  const fate = fateOf(event, windows.length > 0);
  const record = parse(event.record);
  const emitted = bench.keys.flatMap((line) => line.emitted).filter((one) => one.event === number);
  const known = new Map([...entries(record), ...windows.flatMap(resultsOf)]);
  const isNews = ([name, value]: [string, Json]): boolean =>
    !isWindowEdge(name) && shortValue(value) !== shortValue(known.get(name) ?? null);
  const move = (by: number, label: string, icon: string): ReactNode => (
    <IconButton
      small
      {...{ icon, label }}
      disabled={!bench.events[number + by]}
      onClick={() => onChoose({ event: number + by })}
    />
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section className="story" aria-label="The chosen event" tabIndex={0}>
      <header>
        <span className="event-dot" data-tone={fate.tone}>
          {number + 1}
        </span>
        <strong className="spacer truncate" role="status">
          {fate.label}
        </strong>
        {move(-1, "Previous event", "chevron-left")}
        {move(1, "Next event", "chevron-right")}
      </header>
      <ul>
        {windows.map((window) => (
          <Step key={window.shape} ruleId={ruleId} shapeId={window.shape}>
            <p>{windowText(window)}</p>
            <Values values={resultsOf(window).map(([name, value]) => [name, shortValue(value)])} />
          </Step>
        ))}
        {emitted.length > 0 && (
          <Step ruleId={ruleId} shapeId={emit}>
            <p>It went on to the data flow{emitted.length > 1 && ` ${emitted.length} times`}.</p>
            {[...new Set(emitted.map((one) => one.record))].slice(0, MOST_EMITTED).map((text) => (
              <Values key={text} values={entries(parse(text)).filter(isNews)} />
            ))}
          </Step>
        )}
        {stopsOf(event).map(({ shape, why, other }) => (
          <Step key={shape} ruleId={ruleId} shapeId={shape}>
            <p>{why}</p>
            {other !== null && (
              <button type="button" className="story-link" onClick={() => onChoose({ event: other })}>
                Show event {other + 1}
              </button>
            )}
          </Step>
        ))}
      </ul>
      <Values values={entries(record)} />
    </section>
  );
}
