/** A connection with its test, and the name of a table, topic, stream or index there. */

import type { ReactNode } from "react";
import { create } from "zustand";
import { messageOf } from "../api";
import type { ConnectionTest } from "../api/generated";
import { sameJson, setKey, textOf } from "../api/json";
import { useForm, type WidgetProps } from "../forms/context";
import { SettingInput, Suggestions, TextWidget, useParameterOptions } from "../forms/widgets/basic";
import { useParameterValues } from "../preview/ParameterValues";
import { addDescribed, dropMade } from "../project/addData";
import { classNamed, classOf, typeOf } from "../store/rules";
import { query } from "../store/sync";
import { Button, Icon } from "../ui";
import { askAddress } from "./AddressDialog";
import { remoteFileForm, SYSTEMS } from "./address";
import "./connections.css";

type Outcome = { tested?: ConnectionTest; error?: string };

/** The latest test of each rule, with the settings that it tried. It has neither outcome while it lasts. */
const useTests = create<Record<string, Outcome & { tried: string }>>(() => ({}));

function takeClass(ruleId: string, { description, found, noun }: ConnectionTest): void {
  if (!description) throw new Error(found ? `The ${noun} has no records yet.` : `There is no such ${noun}.`);
  addDescribed(description, (rules, added) => {
    const [rule, made] = [rules[ruleId], rules[added.id]];
    if (!rule || !made) return;
    const [own, fresh] = [classOf(rule), added.class].map((name) => classNamed(rules, name)?.properties);
    const keepsClass = sameJson(own, fresh);
    setKey(rule, "keys", made.keys ?? (keepsClass ? rule.keys : undefined));
    setKey(rule, "columns", undefined);
    if (!keepsClass) rule.class = added.class;
    dropMade(rules, added, keepsClass);
  });
}

function Result({ outcome: { tested, error }, named }: { outcome: Outcome; named: boolean }): ReactNode {
  const state = error ? "failed" : tested ? "fine" : "testing";
  const missing = tested && named && !tested.found ? ` The ${tested.noun} is not there yet.` : "";
  return (
    <p className="connection-result" role="status" data-state={state}>
      <Icon name={{ failed: "circle-x", fine: "circle-check", testing: "loader-circle" }[state]} size={14} />
      <span>{error ?? (tested ? `Connected to ${tested.about}.${missing}` : "Connecting…")}</span>
    </p>
  );
}

export function ConnectionWidget({ field, label, schema, value, onChange }: WidgetProps): ReactNode {
  const { ruleId, rule } = useForm();
  const parameters = useParameterValues(ruleId);
  const latest = useTests((tests) => tests[ruleId]);
  const isFile = rule.kind === "file";
  const [address, form] = [
    textOf(value),
    isFile ? remoteFileForm(textOf(rule.path)) : SYSTEMS[schema["x-system"] ?? ""],
  ];
  const named = typeOf(rule) === "data_set" && rule.kind !== "store";
  const tried = JSON.stringify([address, rule.path, rule.table, rule.topic, rule.stream, rule.index]);

  const test = async (then?: (tested: ConnectionTest) => void): Promise<void> => {
    const show = (outcome: Outcome): void => useTests.setState({ [ruleId]: { tried, ...outcome } });
    show({});
    try {
      const tested = await query("test_connection", { id: ruleId, field, parameters });
      show({ tested });
      then?.(tested);
    } catch (error) {
      show({ error: messageOf(error) });
    }
  };
  const fillIn = async (): Promise<void> => {
    const filled = form && (await askAddress(address, form));
    if (filled) onChange(filled);
  };

  return (
    <>
      <div className="control-line">
        <SettingInput
          {...{ field, label }}
          value={address}
          placeholder={form?.example}
          onChange={(event) => onChange(event.target.value, field)}
        />
        <Suggestions
          label={label}
          options={useParameterOptions(field)}
          onPick={(picked) => onChange(address + picked)}
        />
        {form && (
          <Button icon="pencil" onClick={fillIn}>
            Fill in…
          </Button>
        )}
      </div>
      {(isFile || address.trim() !== "") && !address.startsWith("sqlite:") && (
        <div className="control-line">
          <Button icon="database-zap" onClick={() => test()}>
            Test connection
          </Button>
          {named && !isFile && (
            <Button
              icon="wand-sparkles"
              title="From the system's own schema, or from a sample of its records"
              onClick={() => test((tested) => takeClass(ruleId, tested))}
            >
              Make the class
            </Button>
          )}
        </div>
      )}
      {latest?.tried === tried && <Result outcome={latest} named={named} />}
    </>
  );
}

export function RemoteNameWidget(props: WidgetProps): ReactNode {
  const { ruleId } = useForm();
  const names = useTests((tests) => tests[ruleId]?.tested?.names);
  return <TextWidget {...props} schema={{ ...props.schema, "x-widget": "template", "x-suggestions": names }} />;
}
