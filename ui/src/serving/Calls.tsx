import { type ReactNode, useEffect, useState } from "react";
import { call } from "../api";
import type { CallView } from "../api/generated";
import { Icon } from "../ui";
import { Body, formatMillis, Status } from "./Reply";

const POLL_MS = 1000;

/** The latest calls, newest first, kept fresh while they are in view. */
export function useCalls(inView: boolean): CallView[] {
  const [calls, setCalls] = useState<CallView[]>([]);
  useEffect(() => {
    if (!inView) return;
    // A read that fails is made good by the next.
    const read = (): unknown => call("recent_calls", {}).then(setCalls, () => {});
    const timer = setInterval(read, POLL_MS);
    read();
    return () => clearInterval(timer);
  }, [inView]);
  return calls;
}

export function Calls({ calls }: { calls: CallView[] }): ReactNode {
  // The chosen call stays open when newer ones push it out of the log.
  const [chosen, setChosen] = useState<CallView>();
  const shown = chosen ?? calls[0];
  return (
    <div className="calls">
      <ul className="run-list" aria-label="Calls">
        {calls.map((one) => (
          <li key={one.number}>
            <button type="button" aria-current={one.number === shown?.number} onClick={() => setChosen(one)}>
              <Status call={{ ...one, outdated: false }} />
              <span className="truncate">{one.rule}</span>
              <time className="muted" dateTime={one.at}>
                {new Date(one.at).toLocaleTimeString("en-GB")}
              </time>
            </button>
          </li>
        ))}
      </ul>
      {shown && (
        <div className="pane">
          <div className="pane-bar">
            <Icon name={shown.route === "streams" ? "radio" : "workflow"} size={14} className="muted" />
            <strong className="truncate">{shown.rule}</strong>
            <Status call={shown} />
            <span className="muted pane-note">{formatMillis(shown.millis)}</span>
          </div>
          <div className="call-bodies">
            <span className="field-label">Request</span>
            <Body label="Request" text={shown.request} />
            <span className="field-label">Reply</span>
            <Body label="Reply" text={shown.reply} />
          </div>
        </div>
      )}
    </div>
  );
}
