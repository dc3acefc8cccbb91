import { type ReactNode, useEffect, useState } from "react";
import { call } from "../api";
import { entries, getKey, textOf } from "../api/json";
import { type Rule, shapesOf } from "../store/rules";
import { Button, classes, showError, Tooltip } from "../ui";

const ADDRESS = "http://127.0.0.1:4748";

function callsStandIn(rule: Rule | undefined): boolean {
  const defaults = entries(rule?.parameters).map(([, parameter]) => getKey(parameter, "default"));
  return [...defaults, ...shapesOf(rule).map(({ url }) => url)].some((text) => textOf(text).startsWith(ADDRESS));
}

function StandInButton(): ReactNode {
  const [on, setOn] = useState(false);
  const ask = (wanted?: boolean): void =>
    void call("stand_in", { on: wanted }).then((address) => setOn(address !== null), showError);
  useEffect(ask, []);
  return (
    <Tooltip content={`This flow calls a small made-up service at ${ADDRESS}, which only this machine can reach.`}>
      <Button aria-pressed={on} onClick={() => ask(!on)}>
        <span className={classes("lamp", on && "on")} />
        {on ? "Stop stand-in" : "Start stand-in"}
      </Button>
    </Tooltip>
  );
}

/** Starts and stops the service that the examples call. It shows only for a flow that needs it. */
export function StandIn({ rule }: { rule: Rule | undefined }): ReactNode {
  return callsStandIn(rule) && <StandInButton />;
}
