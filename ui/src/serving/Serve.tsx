import type { ReactNode } from "react";
import type { Serving } from "../api/generated";
import { Button, classes, IconButton, Popover, Switch } from "../ui";
import { curlLine, type Route, urlOf } from "./curl";
import { copyText, switchServing, useServing } from "./store";
import "./serving.css";

function Copyable({ what, text, shown = text }: { what: string; text: string; shown?: string }): ReactNode {
  return (
    <div className="copyable">
      <code className="truncate" title={shown}>
        {shown}
      </code>
      <IconButton small icon="copy" label={`Copy the ${what}`} onClick={() => copyText(what, text)} />
    </div>
  );
}

function otherProjectNote({ other_project, fixed }: Serving): string | undefined {
  if (other_project === null) return undefined;
  const cure = fixed ? "To serve this one, start flowloom serve on it." : "Serving this one ends that.";
  return `Another project, ${other_project}, is being served. ${cure}`;
}

/** The command that sends this body. Its token is copied, but not shown. */
export function CurlLine({ route, name, body }: { route: Route; name: string; body: string }): ReactNode {
  const serving = useServing();
  if (!serving) return null;
  if (!serving.on || serving.other_project) {
    return (
      <div className="control-line">
        <span className="muted truncate spacer">
          {otherProjectNote(serving) ?? "To call it from another program, switch Serve on."}
        </span>
        {!serving.fixed && (
          <Button small icon="radio" onClick={() => switchServing(true)}>
            Serve
          </Button>
        )}
      </div>
    );
  }
  const line = (token: string | null): string => curlLine(urlOf(serving, route, name), token, body);
  return <Copyable what="curl line" text={line(serving.token)} shown={line(serving.token && "…")} />;
}

export function Serve(): ReactNode {
  const serving = useServing();
  const note = serving && otherProjectNote(serving);
  const trigger = (
    <Button variant="ghost" aria-label={`Serve: ${serving?.on ? "on" : "off"}`}>
      <span className={classes("lamp", serving?.on && "on")} />
      Serve
    </Button>
  );
  return (
    <Popover align="end" className="serve-popup" aria-label="Serve" trigger={trigger}>
      <div className="field inline">
        <strong>Serve this project</strong>
        <Switch
          aria-label="Serve this project"
          checked={!!serving?.on && !note}
          disabled={serving?.fixed ?? true}
          onChange={switchServing}
        />
        <p className="help">
          {note ?? "Other programs can call its saved flows and add records to its streams, with the token."}
          {serving?.fixed && !note && " It stays on while flowloom serve runs."}
        </p>
      </div>
      {serving?.address && (
        <>
          <div className="field">
            <span className="field-label">Address</span>
            <Copyable what="address" text={serving.address} />
          </div>
          <div className="field">
            <span className="field-label">Token</span>
            {serving.token === null ? (
              <p className="muted">The value of FLOWLOOM_TOKEN.</p>
            ) : (
              <Copyable what="token" text={serving.token} />
            )}
          </div>
        </>
      )}
    </Popover>
  );
}
