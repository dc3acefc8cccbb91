import { scaleUtc } from "d3-scale";
import { type KeyboardEvent, type ReactNode, useEffect } from "react";
import type { Bench, BenchWindow, Timeline as Line } from "../api/generated";
import { plural } from "../grid/columns";
import { classes, Icon } from "../ui";
import { clockText, tickText } from "../ui/time";
import { useSize } from "../ui/useSize";
import { fateOf } from "./fates";
import { extentOf, resultsOf, type Span, shortValue, spanOf, stack } from "./lanes";

const KEY_WIDTH = 88;
const MARGIN = 20;
/** The room that a numbered event takes, and the height of a row of windows. */
const DOT = 20;
const BAR = 16;
const MOST_DOT_ROWS = 2;
const MOST_BAR_ROWS = 4;

/** An event, and perhaps one of its windows. */
export interface Choice {
  event: number;
  window?: BenchWindow;
}

interface LaneProps {
  bench: Bench;
  line: Line;
  x(time: number): number;
  chosen: Choice;
  onChoose(choice: Choice): void;
}

function pixelsOf(window: BenchWindow, { bench, x }: Pick<LaneProps, "bench" | "x">): Span {
  const [start, end] = spanOf(window, bench).map(x) as Span;
  const pad = window.start === null ? DOT / 2 : 0;
  return [start - pad, Math.max(end + pad, start + 2)];
}

/** One shape's windows. Those that overlap too much to stack are laid over each other. */
function Windows({ windows, ...lane }: LaneProps & { windows: BenchWindow[] }): ReactNode {
  const spans = windows.map((window) => pixelsOf(window, lane));
  const rows = stack(spans, MOST_BAR_ROWS);
  return (
    <div
      className={classes("lane-windows", !rows && "crowded")}
      style={{ height: BAR * (Math.max(0, ...(rows ?? [])) + 1) }}
    >
      {windows.map((window, index) => {
        const [start = 0, end = 0] = spans[index] ?? [];
        const results = resultsOf(window).map(([name, value]) => `${name} ${shortValue(value)}`);
        const text = results.join(" · ") || plural(window.members.length, "event");
        return (
          <button
            key={`${window.members[0]} ${window.members.at(-1)}`}
            type="button"
            className={classes("lane-window", window.open && "open")}
            style={{ left: start, width: end - start - 1, top: BAR * (rows?.[index] ?? 0) }}
            tabIndex={-1}
            title={text}
            aria-label={`Window of ${lane.line.key}: ${text}`}
            aria-pressed={window === lane.chosen.window}
            onClick={() => lane.onChoose({ event: window.members.at(-1) ?? 0, window })}
          >
            {end - start > 40 && <span className="truncate">{text}</span>}
          </button>
        );
      })}
    </div>
  );
}

function Lane(props: LaneProps): ReactNode {
  const { bench, line, x, chosen, onChoose } = props;
  const events = line.events.flatMap((number) => {
    const event = bench.events[number];
    return event?.time == null ? [] : { number, event, at: x(event.time), time: event.time };
  });
  const rows = stack(
    events.map(({ at }) => [at, at + DOT - 3]),
    MOST_DOT_ROWS,
  );
  const windowed = new Set(line.windows.flatMap(({ members }) => members));
  const lit = chosen.window && line.windows.includes(chosen.window) && pixelsOf(chosen.window, props);
  return (
    <li className="lane">
      <span className="lane-key" title={line.key}>
        {line.key}
      </span>
      <div className="lane-track">
        {lit && <div className="lane-lit" style={{ left: lit[0], width: lit[1] - lit[0] }} />}
        <div className="lane-flags">
          {[...new Set(line.emitted.map(({ event }) => event))].map((event) => (
            <span key={event} style={{ left: x(bench.events[event]?.time ?? 0) }}>
              <Icon name="flag" size={13} />
            </span>
          ))}
        </div>
        <div
          className={classes("lane-events", !rows && "crowded")}
          style={{ height: DOT * (Math.max(0, ...(rows ?? [])) + 1) }}
        >
          {events.map(({ number, event, at, time }, index) => {
            const fate = fateOf(event, windowed.has(number));
            return (
              <button
                key={number}
                type="button"
                className="event-dot"
                data-tone={fate.tone}
                style={{ left: at, top: DOT * ((rows?.[index] ?? 0) + 0.5) }}
                tabIndex={number === chosen.event ? 0 : -1}
                title={`${clockText(time)} ${fate.label}`}
                aria-label={`Event ${number + 1}: ${fate.label}`}
                aria-pressed={number === chosen.event}
                onClick={() => onChoose({ event: number })}
              >
                {rows && number + 1}
              </button>
            );
          })}
        </div>
        {[...new Set(line.windows.map(({ shape }) => shape))].map((shape) => (
          <Windows key={shape} {...props} windows={line.windows.filter((window) => window.shape === shape)} />
        ))}
      </div>
    </li>
  );
}

/** Left and right go along the key's events, and up and down to the first event of another key. */
function eventToward(key: string, { keys }: Bench, event: number): number | undefined {
  const lane = keys.findIndex(({ events }) => events.includes(event));
  const events = keys[lane]?.events ?? [];
  const place = events.indexOf(event);
  return {
    ArrowLeft: events[place - 1],
    ArrowRight: events[place + 1],
    ArrowUp: keys[lane - 1]?.events[0],
    ArrowDown: keys[lane + 1]?.events[0],
  }[key];
}

export function Timeline({ zoom, ...props }: Omit<LaneProps, "line" | "x"> & { zoom: number }): ReactNode {
  const { bench, chosen, onChoose } = props;
  const [element, size] = useSize<HTMLElement>();
  const width = Math.max(size.width - KEY_WIDTH, 0) * zoom;
  const scale = scaleUtc(extentOf(bench), [MARGIN, width - MARGIN]);
  const x = (time: number): number => Math.min(Math.max(scale(time), 0), width);
  const ticks = scale.ticks(width / 90);
  const fits = (tick: Date): boolean => Math.min(scale(tick), width - scale(tick)) > tickText(tick, ticks).length * 3.2;
  // biome-ignore lint/correctness/useExhaustiveDependencies: these are the reasons to scroll
  useEffect(() => {
    const dot = element.current?.querySelector<HTMLElement>(".event-dot[aria-pressed=true]");
    dot?.scrollIntoView({ block: "nearest", inline: "center" });
    if (element.current?.contains(document.activeElement)) dot?.focus({ preventScroll: true });
  }, [chosen.event, zoom]);
  const onKeyDown = (press: KeyboardEvent): void => {
    const event = eventToward(press.key, bench, chosen.event);
    if (press.key.startsWith("Arrow")) press.preventDefault();
    if (event !== undefined) onChoose({ event });
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section ref={element} className="timeline" aria-label="Timeline" tabIndex={0} onKeyDown={onKeyDown}>
      <div style={{ width: KEY_WIDTH + width, "--key-width": `${KEY_WIDTH}px` } as object}>
        <div className="timeline-axis">
          <span className="lane-key">UTC</span>
          {ticks.filter(fits).map((tick) => (
            <span key={+tick} className="timeline-tick" style={{ left: KEY_WIDTH + scale(tick) }}>
              {tickText(tick, ticks)}
            </span>
          ))}
        </div>
        <div className="timeline-lanes">
          {ticks.map((tick) => (
            <span key={+tick} className="gridline" style={{ left: KEY_WIDTH + scale(tick) }} />
          ))}
          <ul>
            {bench.keys.map((line) => (
              <Lane key={line.events[0]} {...props} line={line} x={x} />
            ))}
          </ul>
        </div>
      </div>
    </section>
  );
}
