/** The settings of decision strategies. */

import type { ReactNode } from "react";
import { entries, fromEntries, getKey, type Json, textOf } from "../../api/json";
import { pointer } from "../../api/pointer";
import { linksOf, upstream } from "../../graph/graph";
import { readGraph } from "../../graph/layout";
import { percentOf, withShare } from "../../graph/sides";
import { cellText } from "../../grid/columns";
import { useDocument } from "../../store/document";
import { nameOf, type Rule, type Rules, shapesOf, typeOf } from "../../store/rules";
import { Button, IconButton } from "../../ui";
import { useForm, useScope, type WidgetProps } from "../context";
import { Field, withKey } from "../Field";
import { Messages } from "../Messages";
import { Picker } from "../Picker";
import { listOf } from "../schema";
import { NumberWidget } from "./basic";
import { Cards } from "./Cards";
import { ConditionWidget } from "./condition";
import { PickedList } from "./lists";
import type { Pair } from "./Mapping";
import { AssignmentsWidget } from "./mappings";
import { ShapeWidget, useShapeOptions } from "./names";
import "./strategies.css";

export function CasesWidget(props: WidgetProps): ReactNode {
  return (
    <Cards
      {...props}
      title={(index) => `Case ${index + 1}`}
      add="Add case"
      starter={{ condition: "", from: "" }}
      body={(item, place, onChange) => {
        const part = (key: string, label: string): WidgetProps => ({
          ...props,
          field: pointer(place, key),
          label,
          value: item[key],
          onChange: (next, typedIn) => onChange(withKey(item, key, next), typedIn),
        });
        const [when, from] = [part("condition", "When"), part("from", "Take the results of")];
        return (
          <div className="settings">
            <Field field={when.field} label={when.label}>
              <ConditionWidget {...when} />
            </Field>
            <Field field={from.field} label={from.label}>
              <ShapeWidget {...from} />
            </Field>
          </div>
        );
      }}
    />
  );
}

export function SharesWidget(props: WidgetProps): ReactNode {
  const { field, value, onChange } = props;
  const shares = entries(value);
  const options = useShapeOptions();
  const total = Number(shares.reduce((sum, [, share]) => sum + percentOf(share), 0).toFixed(6));
  const write = (next: Pair[], typedIn?: string): void => onChange(fromEntries(next), typedIn);
  /** Of two shares, each is what the other leaves. */
  const setShare = (index: number, share: Json): Pair[] =>
    shares.map(([key, old], other) => {
      const rest = Number((100 - percentOf(share)).toFixed(6));
      return [key, other === index ? share : shares.length === 2 && rest >= 0 ? rest : old];
    });
  const even = Math.floor(100 / shares.length);
  return (
    <div className="shares">
      {shares.map(([key, share], index) => {
        const name = options.find((option) => option.value === key)?.label ?? key;
        const place = pointer(field, key);
        return (
          <div key={key} data-field={place}>
            <div className="share-row">
              <span className="truncate" title={name}>
                {name}
              </span>
              <NumberWidget
                {...props}
                schema={{}}
                field={place}
                label={`Share of ${name}`}
                value={share}
                onChange={(next) => write(setShare(index, next ?? 0), place)}
              />
              <span className="muted">%</span>
              <IconButton small icon="x" label={`Remove ${name}`} onClick={() => write(shares.toSpliced(index, 1))} />
              <span className="progress">
                <span style={{ width: `${Math.min(percentOf(share), 100)}%` }} />
              </span>
            </div>
            <Messages field={place} />
          </div>
        );
      })}
      <div className="control-line">
        <Picker
          label="New share"
          options={options.filter((option) => getKey(value, option.value) === undefined)}
          onPick={(picked) => write(withShare(shares, picked))}
          trigger={
            <Button small variant="ghost" icon="plus">
              Add share
            </Button>
          }
        />
        {shares.length > 1 && (
          <Button
            small
            variant="ghost"
            onClick={() =>
              write(shares.map(([key], index) => [key, index > 0 ? even : 100 - even * (shares.length - 1)]))
            }
          >
            Split evenly
          </Button>
        )}
        <span className="spacer" />
        {shares.length > 0 && <span className={total === 100 ? "badge" : "badge danger"}>Total {total}%</span>}
      </div>
    </div>
  );
}

const called = (rules: Rules, type: string, name: Json | undefined): Rule[] =>
  Object.values(rules).filter((rule) => typeOf(rule) === type && nameOf(rule) === name);

/** The names in the proposition rules that these shapes read, also through sub-strategies. */
function propositionNames(rules: Rules, shapes: Rule[]): string[] {
  const all = new Set(shapes);
  for (const shape of all) {
    const inner = shape.kind === "sub_strategy" ? called(rules, "strategy", shape.rule).flatMap(shapesOf) : [];
    for (const other of inner) all.add(other);
  }
  const sources = [...all].filter(({ kind }) => kind === "propositions");
  const items = sources
    .flatMap(({ rule }) => called(rules, "propositions", rule))
    .flatMap(({ items }) => listOf(items));
  return [...new Set(items.map((item) => textOf(getKey(item, "name"))))].filter(Boolean);
}

/** The propositions that can reach the form's shape. */
function usePropositionOptions(): { value: string }[] {
  const { rule, shapeId } = useForm();
  const rules = useDocument((state) => state.rules);
  const graph = readGraph(rule);
  const above = [...upstream(linksOf(graph), [shapeId ?? ""])].flatMap((id) => graph.shapes.get(id) ?? []);
  return propositionNames(rules, above).map((value) => ({ value }));
}

export function PropositionNamesWidget(props: WidgetProps): ReactNode {
  return <PickedList {...props} options={usePropositionOptions()} />;
}

export function CriteriaWidget(props: WidgetProps): ReactNode {
  const { field, value, onChange } = props;
  const criteria = entries(value);
  const options = usePropositionOptions().filter((option) => getKey(value, option.value) === undefined);
  const write = (name: string, next: Json | undefined, typedIn?: string): void =>
    onChange(withKey(fromEntries(criteria), name, next), typedIn);
  return (
    <div className="steps">
      {criteria.map(([name, condition]) => (
        <div key={name} className="step criterion">
          <div className="step-head">
            <strong className="spacer truncate">{name}</strong>
            <IconButton small icon="x" label={`Remove ${name}`} onClick={() => write(name, undefined)} />
          </div>
          <div className="settings">
            <Field field={pointer(field, name)} label={name}>
              <ConditionWidget
                {...props}
                field={pointer(field, name)}
                label={`Criterion of ${name}`}
                value={cellText(condition)}
                onChange={(next, typedIn) => write(name, next ?? "", typedIn)}
              />
            </Field>
          </div>
        </div>
      ))}
      <div>
        <Picker
          label="Proposition"
          options={options}
          custom={(typed) => ({ value: typed })}
          onPick={(name) => write(name, getKey(value, name) ?? "")}
          trigger={
            <Button small variant="ghost" icon="plus">
              Add proposition
            </Button>
          }
        />
      </div>
    </div>
  );
}

/** Match by name also fills in the decision: its ids, and its results for a list or a page. */
export function DecisionSetWidget(props: WidgetProps): ReactNode {
  const { target, record } = useScope(props.field);
  const matches = (target ?? record).properties.flatMap(({ name, reference, type, children }): Pair[] => {
    if (["InteractionID", "SubjectID"].includes(name)) return [[reference, `Decision.${name}`]];
    if (!children.some((child) => child.name === "Name")) return [];
    return [[reference, type.startsWith("list") ? "Decision.Results" : "Decision.Best"]];
  });
  const usual: Pair[] = [
    [".InteractionID", "Decision.InteractionID"],
    [".Results", "Decision.Results"],
  ];
  return <AssignmentsWidget {...props} matches={useForm().settings.to ? matches : usual} />;
}
