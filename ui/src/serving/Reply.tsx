import type { ReactNode } from "react";
import type { CallView } from "../api/generated";
import { getKey, isObject, type Json, parse, stringify } from "../api/json";

export const succeeded = ({ status }: CallView): boolean => status < 300;

/** A long body is cut short in the log, and is then no longer JSON. */
export function jsonIn(body: string): Json | undefined {
  try {
    return parse(body);
  } catch {
    return undefined;
  }
}

/** An object or a list takes one line when it holds only plain values and is short. */
function indented(value: Json, margin = ""): string {
  const flat = stringify(value);
  if (flat.length <= 48 || !(isObject(value) || Array.isArray(value))) return flat;
  const inner = `${margin}  `;
  const lines = Array.isArray(value)
    ? value.map((item) => indented(item, inner))
    : Object.keys(value).map((key) => `${stringify(key)}: ${indented(getKey(value, key) ?? null, inner)}`);
  return `${flat[0]}\n${inner}${lines.join(`,\n${inner}`)}\n${margin}${flat.at(-1)}`;
}

export function Body({ label, text }: { label: string; text: string }): ReactNode {
  const json = jsonIn(text);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <section className="call-body" aria-label={label} tabIndex={0}>
      <pre>{json === undefined ? text : indented(json)}</pre>
    </section>
  );
}

export const formatMillis = (millis: number): string => `${millis.toFixed(millis < 10 ? 1 : 0)} ms`;

export function Status({ call }: { call: CallView }): ReactNode {
  return (
    <>
      <span className={succeeded(call) ? "badge success" : "badge danger"}>{call.status}</span>
      {call.outdated && (
        <span className="badge warning" title="The saved rule has errors, so an earlier version answered.">
          Earlier version
        </span>
      )}
    </>
  );
}
