import type { ReactNode } from "react";
import { clone, isObject, type Json } from "../../api/json";
import { pointer } from "../../api/pointer";
import { Button, Icon, IconButton, Menu } from "../../ui";
import { useForm, type WidgetProps } from "../context";
import { useWrite } from "../Field";
import { Messages } from "../Messages";
import { dropPlace, focusRow, Handle, type Place } from "../reorder";
import { Settings } from "../Settings";
import { listOf, resolve, type Schema } from "../schema";
import { leadingKey, moveStep, STEP_KINDS } from "./stepKinds";
import "./steps.css";

const MENU_ORDER = ["set", ...Object.keys(STEP_KINDS).filter((key) => key !== "set")];
const NESTED_LIST = /^(.*)\/(\d+)\/(?:then|otherwise|do)$/;

/** The part of the schema of all steps that one kind of step has. */
function schemaFor(step: Json, all: Schema, root: Schema): Schema {
  const key = isObject(step) ? leadingKey(step) : undefined;
  const labelled = Object.entries(STEP_KINDS[key ?? ""]?.settings ?? {}).map(([name, title]): [string, Schema] => {
    const own = resolve(all.properties?.[name] ?? {}, root);
    const holdsSteps = ["then", "otherwise", "do"].includes(name);
    return [name, { ...own, title, description: undefined, ...(holdsSteps && { "x-widget": "steps", items: all }) }];
  });
  return { type: "object", properties: Object.fromEntries(labelled), required: key ? [key] : [] };
}

export function StepsWidget({ field, schema, root, value, onChange }: WidgetProps): ReactNode {
  const { settings, rule } = useForm();
  const write = useWrite();
  const steps = listOf(value);
  const stepSchema = resolve(schema.items ?? {}, root);
  const [, outerList, outerIndex] = NESTED_LIST.exec(field) ?? [];
  const top = field.replace(/\/\d+\/.*/, "");

  const bodyOf = (index: number): Place | undefined => {
    const step = steps[index];
    const body = isObject(step) ? STEP_KINDS[leadingKey(step) ?? ""]?.body : undefined;
    return body && isObject(step)
      ? { list: pointer(pointer(field, index), body), index: listOf(step[body]).length }
      : undefined;
  };
  const move = (index: number, to: Place): Place => {
    const [next, place] = moveStep(settings, { list: field, index }, to);
    write("")(next);
    return place;
  };
  const kinds = MENU_ORDER.flatMap((key) => STEP_KINDS[key] ?? []);
  const offered = kinds.filter(({ reachesOut }) => !reachesOut || rule.type === "activity");
  const menu = offered.map(({ label, icon, starter }) => ({
    label,
    icon,
    run() {
      onChange([...steps, clone(starter)]);
      focusRow({ list: field, index: steps.length }, ".step > .settings button");
    },
  }));

  return (
    <div className="steps">
      {steps.map((step, index) => {
        const place = pointer(field, index);
        const kind = isObject(step) ? STEP_KINDS[leadingKey(step) ?? ""] : undefined;
        const name = `step ${place
          .match(/\d+/g)
          ?.map((number) => Number(number) + 1)
          .join(".")}`;
        return (
          <fieldset
            key={place}
            className="step"
            aria-label={`${kind?.label ?? "Unknown"}, ${name}`}
            data-field={place}
            {...dropPlace(field, index)}
          >
            <div className="step-head">
              <Handle
                label={name}
                list={field}
                index={index}
                count={steps.length}
                accepts={(list) => (list === top || NESTED_LIST.test(list)) && !list.startsWith(`${place}/`)}
                sideways={{
                  ArrowRight: bodyOf(index - 1),
                  ArrowLeft: outerList === undefined ? undefined : { list: outerList, index: Number(outerIndex) + 1 },
                }}
                onMove={(to) => move(index, to)}
              />
              <Icon name={kind?.icon ?? "circle-question-mark"} size={14} />
              <strong>{kind?.label ?? "Unknown step"}</strong>
              <span className="spacer" />
              <IconButton
                small
                icon="copy"
                label={`Duplicate ${name}`}
                onClick={() => onChange(steps.toSpliced(index, 0, clone(step)))}
              />
              <IconButton small icon="x" label={`Remove ${name}`} onClick={() => onChange(steps.toSpliced(index, 1))} />
            </div>
            <Messages field={place} />
            <Settings
              field={place}
              schema={schemaFor(step, stepSchema, root)}
              root={root}
              value={step}
              onChange={(next, typedIn) => onChange(steps.with(index, next ?? {}), typedIn)}
            />
          </fieldset>
        );
      })}
      <div className="steps-end" {...dropPlace(field, steps.length)}>
        <Menu
          items={menu}
          trigger={
            <Button small variant="ghost" icon="plus">
              Add step
            </Button>
          }
        />
      </div>
    </div>
  );
}
