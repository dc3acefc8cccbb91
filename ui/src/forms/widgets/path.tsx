import type { ReactNode } from "react";
import { backend, baseName, type ChosenFile } from "../../api";
import { sameJson, textOf } from "../../api/json";
import { addFile } from "../../project";
import { classOf, nameOf, type Rules, typeOf } from "../../store/rules";
import { Button, showError } from "../../ui";
import { useForm, type WidgetProps } from "../context";
import { TextWidget } from "./basic";

/** Moves what was found out about a file from the data set made for it to the one being edited. */
function adopt(rules: Rules, id: string, foundId: string, fileSettings: string[]): void {
  const [rule, found] = [rules[id], rules[foundId]];
  if (!rule || !found) return;
  delete rules[foundId];
  for (const key of fileSettings) {
    if (found[key] === undefined) delete rule[key];
    else rule[key] = found[key];
  }
  const classId = (name: string): string =>
    Object.keys(rules).find((key) => typeOf(rules[key]) === "class" && nameOf(rules[key]) === name) ?? "";
  const [own, suggested] = [classId(classOf(rule)), classId(classOf(found))];
  if (sameJson(rules[own]?.properties, rules[suggested]?.properties)) delete rules[suggested];
  else rule.class = classOf(found);
}

export function PathWidget(props: WidgetProps): ReactNode {
  const { ruleId, rule } = useForm();
  const path = textOf(props.value);
  const detect = (file?: ChosenFile) =>
    addFile(
      (rules, added) =>
        adopt(
          rules,
          ruleId,
          added.id,
          Object.keys(props.root.properties ?? {}).filter((key) => key !== "keys"),
        ),
      file,
    );
  const choose = async (): Promise<void> => {
    if (classOf(rule) === "") return void (await detect());
    const file = await backend.chooseFile("Choose a data file");
    if (file) props.onChange(await file.path());
  };
  const named: ChosenFile = { name: baseName(path), path: async () => path, asDefinition: async () => ({ path }) };
  return (
    <div className="control-line">
      <TextWidget {...props} />
      <Button icon="folder-open" onClick={() => choose().catch(showError)}>
        Choose…
      </Button>
      <Button
        icon="wand-sparkles"
        disabled={path === ""}
        title="Read the file to find its class and its settings"
        onClick={() => detect(named)}
      >
        Detect from file
      </Button>
    </div>
  );
}
