import { type ComponentType, type ReactNode, useState } from "react";
import { DECISION_EDITORS } from "../decisions";
import { useForm } from "../forms/context";
import { Form } from "../forms/Form";
import { Header, Identity } from "../forms/Header";
import { SamplesButton } from "../forms/Samples";
import { CaseTypeEditor, CaseViews } from "../inbox/CaseTypeEditor";
import { usePaneSize } from "../shell/Splitter";
import { useRule } from "../store/document";
import { iconOf, ruleKind } from "../store/kinds";
import { titleOf, typeOf } from "../store/rules";
import { TestEditor } from "../testing/TestEditor";
import { AnalyzerEditor } from "../text/AnalyzerEditor";
import { classes, Icon, IconButton } from "../ui";
import { ClassEditor } from "./ClassEditor";
import { DataSetEditor } from "./DataSetEditor";
import { ProjectEditor } from "./ProjectEditor";
import { TypeSettings } from "./TypeSettings";
import "./editors.css";

export interface Editor {
  Body: ComponentType;
  /** The common settings that belong beside it. Others show there when they are set. */
  beside: string[];
  /** It takes the whole width, and what is beside it shows on request. */
  wide?: boolean;
  /** Shown at the right of the title. */
  Tools?: ComponentType;
  family?: string;
}

/** Any other type of rule is edited through its schema, below the class that its expressions read. */
const USUAL: Editor = {
  Body: () => (
    <>
      <Header keys={["class"]} />
      <TypeSettings />
    </>
  ),
  beside: ["parameters"],
};

function ActivityEditor(): ReactNode {
  return (
    <>
      <Header keys={["class"]} />
      <TypeSettings except={["samples"]} />
    </>
  );
}

const ActivitySamples = (): ReactNode => <SamplesButton ruleId={useForm().ruleId} quiet />;

const EDITORS: Record<string, Editor> = {
  ...DECISION_EDITORS,
  activity: { Body: ActivityEditor, beside: ["parameters"], Tools: ActivitySamples, family: "call" },
  case_type: { Body: CaseTypeEditor, beside: ["parameters"], wide: true, Tools: CaseViews },
  class: { Body: ClassEditor, beside: [] },
  data_set: { Body: DataSetEditor, beside: ["parameters"] },
  project: { Body: ProjectEditor, beside: ["parameters"] },
  test: { Body: TestEditor, beside: [], wide: true, family: "group" },
  text_analyzer: { Body: AnalyzerEditor, beside: ["class", "parameters"], wide: true, family: "decide" },
  report: { Body: TypeSettings, beside: ["class", "parameters"] },
};

function Page(): ReactNode {
  const { rule } = useForm();
  const width = usePaneSize("right");
  const kind = ruleKind(typeOf(rule));
  const { Body, beside, wide, Tools, family = "data" } = EDITORS[typeOf(rule)] ?? USUAL;
  const [showsSide, setShowsSide] = useState(!wide);
  const strays = beside.length === 0 ? ["class", "parameters"].filter((key) => rule[key] != null) : [];
  return (
    <div className="editor-columns">
      <div className="editor-main">
        <div className={classes("editor-page", wide && "wide")}>
          <div className="editor-title">
            <span className="tile" data-family={family}>
              <Icon name={iconOf(rule)} size={18} />
            </span>
            <div>
              <h2 className="truncate">{titleOf(rule)}</h2>
              <p className="help">{kind?.description}</p>
            </div>
            {Tools && <Tools />}
            {wide && (
              <IconButton
                icon="panel-right"
                label="About this rule"
                aria-pressed={showsSide}
                onClick={() => setShowsSide(!showsSide)}
              />
            )}
          </div>
          <Body />
        </div>
      </div>
      {showsSide && (
        <section className="editor-side" style={{ width }} aria-label="About this rule">
          <Header keys={["label", "description", ...beside, ...strays]} />
          <Identity />
        </section>
      )}
    </div>
  );
}

export function RuleEditor({ ruleId }: { ruleId: string }): ReactNode {
  const wide = EDITORS[typeOf(useRule(ruleId))]?.wide;
  return (
    <Form key={ruleId} ruleId={ruleId} shapeId={null} className="editor" browsable={wide}>
      <Page />
    </Form>
  );
}
