/** A preview makes only the calls of the shapes that the user has turned on. */

import type { ReactNode } from "react";
import { create } from "zustand";
import { stringify } from "../api/json";
import { downstream, linksOf } from "../graph/graph";
import { readGraph } from "../graph/layout";
import { useRule } from "../store/document";
import { shapeTitle } from "../store/kinds";
import { type Rule, type Shape, shapesOf } from "../store/rules";
import { useSession } from "../store/session";
import { Button, classes, Popover, Switch } from "../ui";
import "./calls.css";

const CALLING = ["http", "call_rule"];

/** For each shape that is on, where it called at that moment. It is never saved. */
const useSwitches = create<Record<string, string | undefined>>(() => ({}));
useSession.subscribe((now, before) => now.project !== before.project && useSwitches.setState({}, true));

interface LiveCall {
  shape: Shape;
  title: string;
  on: boolean;
  turn(on: boolean): void;
}

/** Any change to where a shape calls turns it off, so that an address is never called while it is being typed. */
function addressOf({ url, method, rule, client, target }: Shape, flow: Rule | undefined): string {
  return stringify([url, method, rule, client, target, flow?.parameters].map((setting) => setting ?? null));
}

/** The calling shapes at or above a shape. */
export function useLiveCalls(ruleId: string, shapeId: string | null, parameters: object): LiveCall[] {
  const flow = useRule(ruleId);
  const switches = useSwitches();
  const calling = shapesOf(flow).filter(({ kind }) => CALLING.includes(String(kind)));
  const links = calling.length > 0 ? linksOf(readGraph(flow)) : [];
  return calling
    .filter(({ id }) => downstream(links, [id]).has(shapeId ?? ""))
    .map((shape) => {
      const key = JSON.stringify([ruleId, shape.id]);
      const address = addressOf(shape, flow) + JSON.stringify(parameters);
      const turn = (on: boolean): void => useSwitches.setState({ [key]: on ? address : undefined });
      return { shape, title: shapeTitle(shape, flow), on: switches[key] === address, turn };
    });
}

export function LiveCalls({ calls }: { calls: LiveCall[] }): ReactNode {
  if (calls.length === 0) return null;
  const on = calls.filter((call) => call.on).length;
  const trigger = (
    <Button small variant="ghost" aria-pressed={on > 0}>
      <span className={classes("lamp", on > 0 && "on")} />
      {on === 0 ? "Calls are off" : on === calls.length ? "Calls are on" : "Some calls are on"}
    </Button>
  );
  return (
    <Popover align="end" className="live-calls" aria-label="Calls in the preview" trigger={trigger}>
      {calls.map(({ shape, title, on, turn }) => (
        <div key={shape.id} className="live-call">
          <span className="truncate">{title}</span>
          <Switch aria-label={`Make the calls of ${title}`} checked={on} onChange={turn} />
        </div>
      ))}
      <p className="help">
        A shape that is off passes its records on without a reply. One that is on makes real calls each time that the
        preview refreshes, until its address changes.
      </p>
    </Popover>
  );
}
