import { type ReactNode, useState } from "react";
import { type JsonObject, textOf } from "../api/json";
import { pointer } from "../api/pointer";
import { useForm, useInvalid, type WidgetProps } from "../forms/context";
import { Field, useWrite, withKey } from "../forms/Field";
import { listOf } from "../forms/schema";
import { Cards } from "../forms/widgets/Cards";
import { Icon, Input } from "../ui";

interface SettingProps {
  item: JsonObject;
  field: string;
  onChange: WidgetProps["onChange"];
  name: string;
  label: string;
}

function Text({ item, field, onChange, name, label, hint }: SettingProps & { hint?: string }): ReactNode {
  const place = pointer(field, name);
  return (
    <Field field={place} label={label}>
      <Input
        aria-label={label}
        aria-invalid={useInvalid(place)}
        placeholder={hint}
        value={textOf(item[name])}
        onChange={({ target }) => onChange(withKey(item, name, target.value), place)}
      />
    </Field>
  );
}

/** Enter, a comma or leaving the box adds what was typed. A pasted list adds each of its lines. */
function Keywords({ item, field, onChange, name, label }: SettingProps): ReactNode {
  const [typed, setTyped] = useState("");
  const keywords = [...new Set(listOf(item[name]).map(textOf))];
  const write = (next: string[]): void => onChange(withKey(item, name, next.length > 0 ? next : undefined));
  const add = (text: string): void => {
    const added = text.split(/[,\n\t]/).flatMap((part) => part.trim() || []);
    if (added.length > 0) write([...new Set([...keywords, ...added])]);
    setTyped("");
  };
  return (
    <Field field={pointer(field, name)} label={label}>
      <div className="outcomes keywords">
        {keywords.map((keyword) => (
          <span key={keyword} className="badge">
            {keyword}
            <button
              type="button"
              aria-label={`Remove ${keyword}`}
              onClick={() => write(keywords.filter((other) => other !== keyword))}
            >
              <Icon name="x" size={12} />
            </button>
          </span>
        ))}
        <Input
          aria-label={label}
          placeholder="Add a word or phrase"
          value={typed}
          onChange={({ target }) => (target.value.includes(",") ? add(target.value) : setTyped(target.value))}
          onKeyDown={({ key, nativeEvent }) => key === "Enter" && !nativeEvent.isComposing && add(typed)}
          onBlur={() => add(typed)}
          onPaste={(event) => {
            const pasted = event.clipboardData.getData("text");
            if (!/[\n\t]/.test(pasted)) return;
            event.preventDefault();
            add(typed + pasted);
          }}
        />
      </div>
    </Field>
  );
}

export function Topics(): ReactNode {
  const topics = useForm().rule.topics;
  return (
    <Field field="topics" label="Topics" help="Keywords match whole words and phrases, in any letter case.">
      <Cards
        field="topics"
        value={topics}
        onChange={useWrite()("topics")}
        title={(index) => `Topic ${index + 1}`}
        add="Add topic"
        starter={{ name: `Topic ${listOf(topics).length + 1}` }}
        body={(item, field, onChange) => (
          <div className="settings">
            <Text {...{ item, field, onChange }} name="name" label="Name" />
            <Keywords {...{ item, field, onChange }} name="should" label="Any of" />
            <Keywords {...{ item, field, onChange }} name="must" label="All of" />
            <Keywords {...{ item, field, onChange }} name="not" label="None of" />
          </div>
        )}
      />
    </Field>
  );
}

export function Entities(): ReactNode {
  const entities = useForm().rule.entities;
  return (
    <Field field="entities" label="Entities" help="Email, Phone, URL, Money, Date and IBAN are always found.">
      <Cards
        field="entities"
        value={entities}
        onChange={useWrite()("entities")}
        title={(index) => `Entity ${index + 1}`}
        add="Add entity"
        starter={{ type: `Entity ${listOf(entities).length + 1}` }}
        body={(item, field, onChange) => (
          <div className="settings">
            <Text {...{ item, field, onChange }} name="type" label="Type" />
            <Keywords {...{ item, field, onChange }} name="keywords" label="Keywords" />
            <Text {...{ item, field, onChange }} name="pattern" label="Pattern" hint="Such as AC-[0-9]{6}" />
          </div>
        )}
      />
    </Field>
  );
}
