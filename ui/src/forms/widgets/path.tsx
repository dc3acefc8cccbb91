import type { ReactNode } from "react";
import { baseName, type ChosenFile, call } from "../../api";
import { sameJson, setKey, textOf } from "../../api/json";
import { addFile } from "../../project";
import { dropMade } from "../../project/addData";
import { classNamed, classOf } from "../../store/rules";
import { Button } from "../../ui";
import { useForm, type WidgetProps } from "../context";
import { TextWidget } from "./basic";

export function PathWidget(props: WidgetProps): ReactNode {
  const { ruleId } = useForm();
  const path = textOf(props.value);

  /** Has a data set made for the file, and moves its settings into this one. */
  const describe = (newClass: boolean, file?: ChosenFile) =>
    addFile((rules, added) => {
      const [rule, found] = [rules[ruleId], rules[added.id]];
      if (!rule || !found) return;
      const own = classNamed(rules, classOf(rule));
      const keepsClass = own && (!newClass || sameJson(own.properties, classNamed(rules, added.class)?.properties));
      const kept = ["keys", "formulas", ...(own && !newClass ? ["columns"] : [])];
      for (const key of Object.keys(props.root.properties ?? {})) {
        if (!kept.includes(key)) setKey(rule, key, found[key]);
      }
      if (!keepsClass) rule.class = added.class;
      dropMade(rules, added, !!keepsClass);
    }, file);

  // The path may come from somebody else's definition, so clicking does not allow it.
  const allowed = () => call("require_leave", { path }).then(() => path);
  const named: ChosenFile = { name: baseName(path), path: allowed, asDefinition: async () => ({ path }) };
  return (
    <div className="control-line">
      <TextWidget {...props} />
      <Button icon="folder-open" onClick={() => describe(false)}>
        Choose…
      </Button>
      <Button
        icon="wand-sparkles"
        disabled={path === ""}
        title="Read the file to find its class and its settings"
        onClick={() => describe(true, named)}
      >
        Detect from file
      </Button>
    </div>
  );
}
