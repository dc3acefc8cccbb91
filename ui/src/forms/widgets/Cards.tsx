import type { ReactNode } from "react";
import { isObject, type JsonObject } from "../../api/json";
import { pointer } from "../../api/pointer";
import { Button, IconButton } from "../../ui";
import type { WidgetProps } from "../context";
import { Messages } from "../Messages";
import { dropPlace, Handle, moved } from "../reorder";
import { listOf } from "../schema";
import "./steps.css";

interface CardsProps extends Pick<WidgetProps, "field" | "value" | "onChange"> {
  title(index: number): string;
  /** The text of the button that adds one. */
  add: string;
  starter: JsonObject;
  body(item: JsonObject, field: string, onChange: WidgetProps["onChange"]): ReactNode;
}

/** A list of objects whose order matters, each on a card. */
export function Cards({ field, value, onChange, title, add, starter, body }: CardsProps): ReactNode {
  const items = listOf(value);
  return (
    <div className="steps">
      {items.map((item, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a card has nothing but its place
        <div key={index} className="step" data-field={pointer(field, index)} {...dropPlace(field, index)}>
          <div className="step-head">
            <Handle
              label={title(index)}
              list={field}
              index={index}
              count={items.length}
              onMove={(to) => void onChange(moved(items, index, to.index))}
            />
            <strong className="spacer">{title(index)}</strong>
            <IconButton
              small
              icon="x"
              label={`Remove ${title(index)}`}
              onClick={() => onChange(items.toSpliced(index, 1))}
            />
          </div>
          <Messages field={pointer(field, index)} />
          {body(isObject(item) ? item : {}, pointer(field, index), (next, typedIn) =>
            onChange(items.with(index, next ?? {}), typedIn),
          )}
        </div>
      ))}
      <div>
        <Button small variant="ghost" icon="plus" onClick={() => onChange([...items, starter])}>
          {add}
        </Button>
      </div>
    </div>
  );
}
