/** The panel of Call rule: the call itself, and the sister rule that can stand in for a flow of the user's. */

import { type ReactNode, useState } from "react";
import { entries, getKey, isObject, type JsonObject, textOf } from "../api/json";
import { useForm, useInvalid } from "../forms/context";
import { Field, useWrite } from "../forms/Field";
import { Picker } from "../forms/Picker";
import { OwnSettings } from "../forms/Settings";
import { only, type Schema } from "../forms/schema";
import { copyText, useServing } from "../serving/store";
import { useDocument } from "../store/document";
import { managedStoreId, namesOf, unusedName } from "../store/rules";
import { openRule } from "../store/session";
import { Button, IconButton, Input, Switch, Tabs } from "../ui";
import { FieldsWidget, useShapeView } from "./widgets";

function Address(): ReactNode {
  const path = useShapeView()?.address;
  const server = useServing()?.address ?? "";
  if (!path) return null;
  const url = path.startsWith("/") ? server + path : path;
  return (
    <div className="field">
      <span className="field-label">Callee's URL</span>
      <div className="control-line">
        <code className="callee-url" data-testid="callee-url">
          {url}
        </code>
        <IconButton icon="copy" label="Copy the URL" onClick={() => copyText("URL", url)} />
      </div>
    </div>
  );
}

function Management({ schema }: { schema: Schema }): ReactNode {
  const { settings, inspection } = useForm();
  const write = useWrite();
  const manage = isObject(settings.manage) ? settings.manage : undefined;
  const store = textOf(getKey(manage, "store"));
  const fields = entries(settings.fields);
  const [storeIsInvalid, keyIsInvalid] = [useInvalid("manage/store"), useInvalid("manage/key")];
  const turn = (on: boolean): void => {
    const { manage: _manage, rule: _rule, json_field: _field, ...rest } = settings;
    const properties = inspection?.input?.properties ?? [];
    const made: JsonObject = Object.fromEntries(
      fields.length > 0 ? fields : properties.map(({ name, reference }) => [name, reference]),
    );
    const taken = namesOf(useDocument.getState().rules, "data_set");
    const name = unusedName(`${inspection?.input?.class ?? ""}Cache`, taken);
    const managed = { fields: made, manage: { store: name, key: Object.values(made)[0] ?? "" } };
    write("")({ ...rest, ...(on ? managed : { rule: "" }) });
  };
  const changeFields: ReturnType<typeof write> = (next, typedIn) => {
    // The key is a field's expression, so it follows an edit of that expression.
    const keyName = fields.find(([, value]) => value === manage?.key)?.[0] ?? "";
    write("")({ ...settings, fields: next, manage: { ...manage, key: getKey(next, keyName) ?? manage?.key } }, typedIn);
  };
  return (
    <div className="settings">
      <Field
        field="manage"
        label="Manage the called rule"
        help="Flowloom makes a store and the flow that saves to it. Both follow the fields, so they can't drift apart."
        inline
      >
        <Switch aria-label="Manage the called rule" checked={manage !== undefined} onChange={turn} />
      </Field>
      {manage && (
        <>
          <Field field="manage/store" label="Store" help="Other flows can read it as a data set of this name.">
            <div className="control-line">
              <Input
                aria-label="Store"
                aria-invalid={storeIsInvalid}
                value={store}
                onChange={(event) => write("manage/store")(event.target.value, "manage/store")}
              />
              <Button icon="eye" disabled={store === ""} onClick={() => openRule(managedStoreId(store))}>
                Browse
              </Button>
            </div>
          </Field>
          <Field field="fields" label="Fields">
            <FieldsWidget
              {...{ schema, root: schema, value: settings.fields, onChange: changeFields }}
              field="fields"
              label="Fields"
              optional={false}
            />
          </Field>
          <Field field="manage/key" label="Key" help="A record replaces the stored one with the same key.">
            <Picker
              label="Key"
              value={textOf(manage.key)}
              options={fields.map(([name, value]) => ({ value: textOf(value), label: name }))}
              invalid={keyIsInvalid}
              onPick={(picked) => write("manage/key")(picked)}
            />
          </Field>
        </>
      )}
    </div>
  );
}

export function CallRuleSettings({ schema, own }: { schema: Schema; own: string[] }): ReactNode {
  const { settings } = useForm();
  const isManaged = settings.manage != null;
  const [tab, setTab] = useState(isManaged ? "manage" : "call");
  const managed = ["manage", ...(isManaged ? ["fields", "rule", "json_field"] : [])];
  // A setting that clashes with management shows as one that can be removed.
  const isElsewhere = (key: string): boolean => [...own, "manage", "fields"].includes(key);
  const call = (
    <OwnSettings schema={only(schema, (key) => !managed.includes(key))} elsewhere={isElsewhere}>
      <Address />
    </OwnSettings>
  );
  return (
    <div className="call-tabs">
      <Tabs
        label="Call rule"
        value={tab}
        onChange={setTab}
        tabs={[
          { value: "call", label: "Call", content: call },
          { value: "manage", label: "Rule management", content: <Management schema={schema} /> },
        ]}
      />
    </div>
  );
}
