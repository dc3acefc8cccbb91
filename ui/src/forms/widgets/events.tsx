/** The settings of event strategies. */

import { RadioGroup } from "radix-ui";
import type { ReactNode } from "react";
import { getKey, numberFrom, textOf } from "../../api/json";
import { pointer } from "../../api/pointer";
import { editGraph } from "../../canvas/commands";
import { bindLookup, lookupsOf, strategyOf } from "../../graph/staticData";
import { cellText } from "../../grid/columns";
import { useDocument } from "../../store/document";
import { shapeTitle } from "../../store/kinds";
import { humanise } from "../../store/rules";
import { Button } from "../../ui";
import { useForm, useInvalid, type WidgetProps } from "../context";
import { Field, useWrite } from "../Field";
import { Settings } from "../Settings";
import { choicesOf, listOf, resolve } from "../schema";
import { DurationInput } from "./basic";
import { Cards } from "./Cards";
import { PropertyListWidget } from "./lists";
import { ShapeWidget } from "./names";
import "./events.css";

/** One property, or a list of them. */
export function PropertiesWidget(props: WidgetProps): ReactNode {
  const { value, onChange } = props;
  return (
    <PropertyListWidget
      {...props}
      value={Array.isArray(value) ? value : [value ?? ""].filter(Boolean)}
      onChange={(list) => onChange(listOf(list).length === 1 ? listOf(list)[0] : list)}
    />
  );
}

/** Where each kind's picture has events, and its windows as start, end and line. */
const PICTURES: Record<string, { events: number[]; windows: [number, number, number][] }> = {
  sliding: {
    events: [8, 28, 48, 68, 88],
    windows: [
      [2, 54, 0],
      [22, 74, 1],
      [42, 94, 2],
    ],
  },
  tumbling: {
    events: [8, 24, 42, 56, 82],
    windows: [
      [2, 31, 0],
      [33, 63, 0],
      [65, 94, 0],
    ],
  },
  session: {
    events: [8, 19, 30, 75, 88],
    windows: [
      [2, 36, 0],
      [69, 94, 0],
    ],
  },
  landmark: {
    events: [8, 28, 48, 68, 88],
    windows: [
      [2, 54, 0],
      [2, 74, 1],
      [2, 94, 2],
    ],
  },
};

function Picture({ kind }: { kind: string }): ReactNode {
  const { events = [], windows = [] } = PICTURES[kind] ?? {};
  return (
    <svg viewBox="0 0 96 26" width={96} height={26} aria-hidden>
      {events.map((x) => (
        <circle key={x} cx={x} cy={4} r={2.5} />
      ))}
      {windows.map(([start, end, line]) => (
        <rect key={`${start} ${end}`} x={start} y={10 + line * 5.5} width={end - start} height={4} rx={2} />
      ))}
    </svg>
  );
}

export function WindowWidget({ label, schema, value, onChange }: WidgetProps): ReactNode {
  const choices = choicesOf(schema);
  return (
    <>
      <RadioGroup.Root className="window-kinds" aria-label={label} value={textOf(value)} onValueChange={onChange}>
        {choices.map((choice) => (
          <RadioGroup.Item key={choice.value} value={choice.value} title={choice.description}>
            <Picture kind={choice.value} />
            {humanise(choice.value)}
          </RadioGroup.Item>
        ))}
      </RadioGroup.Root>
      <p className="help">{choices.find((choice) => choice.value === value)?.description}</p>
    </>
  );
}

/** A duration or, except for a session's gap, a number of events. */
export function WindowSizeWidget({ field, label, value, onChange }: WidgetProps): ReactNode {
  return (
    <DurationInput
      label={label}
      text={cellText(value)}
      invalid={useInvalid(field)}
      orCountOf={useForm().settings.window === "session" ? undefined : "events"}
      onChange={(text) => onChange(/^\d+$/.test(text) ? numberFrom(text) : text, field)}
    />
  );
}

export function FilterStackWidget(props: WidgetProps): ReactNode {
  const { root } = props;
  const schema = resolve(props.schema.items ?? {}, root);
  return (
    <Cards
      {...props}
      title={(index) => `Alternative ${index + 1}`}
      add="Add alternative"
      starter={{ condition: "" }}
      body={(value, field, onChange) => <Settings {...{ field, schema, root, value, onChange }} />}
    />
  );
}

/** For each Lookup of the chosen strategy, the shape that gives it its records. */
export function StaticDataWidget(props: WidgetProps): ReactNode {
  const { ruleId, shapeId } = useForm();
  const write = useWrite();
  const strategy = useDocument(({ rules }) => rules[strategyOf(rules, ruleId, shapeId) ?? ""]);
  const lookups = lookupsOf(strategy);
  if (lookups.length === 0) return <p className="muted">None is needed until the strategy has a Lookup.</p>;
  return lookups.map((lookup) => {
    const field = pointer(props.field, lookup.id);
    const value = getKey(props.value, lookup.id);
    const label = lookup.label ? shapeTitle(lookup, strategy) : `Lookup ${textOf(lookup.class) || lookup.id}`;
    const bind = (): void => editGraph("Add Static Data", (graph) => [bindLookup(graph, shapeId ?? "", lookup)]);
    return (
      <Field key={lookup.id} field={field} label={label}>
        <ShapeWidget {...props} {...{ field, label, value }} onChange={write(field)} />
        {!value && (
          <Button icon="plus" onClick={bind}>
            Add Static Data
          </Button>
        )}
      </Field>
    );
  });
}
