import type { ReactNode } from "react";
import { baseName, type ChosenFile, call } from "../../api";
import { sameJson, setKey, textOf } from "../../api/json";
import { remoteFileForm } from "../../connections/address";
import { useParameterValues } from "../../preview/ParameterValues";
import { addFile } from "../../project";
import { dropMade, type RemoteFile } from "../../project/addData";
import { classNamed, classOf } from "../../store/rules";
import { query } from "../../store/sync";
import { Button } from "../../ui";
import { useForm, type WidgetProps } from "../context";
import { TextWidget } from "./basic";

export function PathWidget(props: WidgetProps): ReactNode {
  const { ruleId, rule: dataSet } = useForm();
  const parameters = useParameterValues(ruleId);
  const path = textOf(props.value);

  /** Has a data set made for the file, and moves its settings into this one. */
  const describe = (newClass: boolean, file?: ChosenFile | RemoteFile) =>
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
  const allowed = () => call("require_permission", { path }).then(() => path);
  const named: ChosenFile = { name: baseName(path), path: allowed, asDefinition: async () => ({ path }) };
  const remote: RemoteFile = {
    name: named.name,
    describe: (settings) => query("describe_remote_file", { id: ruleId, parameters, settings }),
  };
  const isRemote = remoteFileForm(path) !== undefined || textOf(dataSet.connection) !== "";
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
        onClick={() => describe(true, isRemote ? remote : named)}
      >
        Detect from file
      </Button>
    </div>
  );
}
