import type { ComponentType, ReactNode } from "react";
import { useForm } from "../forms/context";
import { Form } from "../forms/Form";
import { Header, Identity } from "../forms/Header";
import { iconOf, ruleKind } from "../store/kinds";
import { titleOf, typeOf } from "../store/rules";
import { useSession } from "../store/session";
import { Icon } from "../ui";
import { ClassEditor } from "./ClassEditor";
import { DataSetEditor } from "./DataSetEditor";
import { ProjectEditor } from "./ProjectEditor";
import { TypeSettings } from "./TypeSettings";
import "./editors.css";

interface Editor {
  Body: ComponentType;
  /** The common settings that belong beside it. Others show there when they are set. */
  beside: string[];
}

/** Any other type of rule is edited through its schema, below the class that its formulas read. */
const USUAL: Editor = {
  Body: () => (
    <>
      <Header keys={["class"]} />
      <TypeSettings />
    </>
  ),
  beside: ["parameters"],
};

const EDITORS: Record<string, Editor> = {
  class: { Body: ClassEditor, beside: [] },
  data_set: { Body: DataSetEditor, beside: ["parameters"] },
  project: { Body: ProjectEditor, beside: [] },
  report: { Body: TypeSettings, beside: ["class", "parameters"] },
};

function Page(): ReactNode {
  const { rule } = useForm();
  const width = useSession((state) => state.sizes.right);
  const kind = ruleKind(typeOf(rule));
  const { Body, beside } = EDITORS[typeOf(rule)] ?? USUAL;
  const strays = beside.length === 0 ? ["class", "parameters"].filter((key) => rule[key] != null) : [];
  return (
    <div className="editor-columns">
      <div className="editor-main">
        <div className="editor-page">
          <div className="editor-title">
            <span className="tile" data-family="data">
              <Icon name={iconOf(rule)} size={18} />
            </span>
            <div>
              <h2 className="truncate">{titleOf(rule)}</h2>
              <p className="help">{kind?.description}</p>
            </div>
          </div>
          <Body />
        </div>
      </div>
      <section className="editor-side" style={{ width }} aria-label="About this rule">
        <Header keys={["label", "description", ...beside, ...strays]} />
        <Identity />
      </section>
    </div>
  );
}

export function RuleEditor({ ruleId }: { ruleId: string }): ReactNode {
  return (
    <Form key={ruleId} ruleId={ruleId} shapeId={null} className="editor">
      <Page />
    </Form>
  );
}
