import { Tooltip } from "radix-ui";
import { type ReactNode, useEffect, useRef } from "react";
import { ActionButton } from "../actions/ActionButton";
import { perform } from "../actions/action";
import { ACTIONS } from "../actions/list";
import { Canvas } from "../canvas/Canvas";
import { ShapePalette } from "../canvas/ShapePalette";
import { RuleEditor } from "../editors";
import { createRule } from "../project";
import { start, useStartup } from "../project/open";
import { saveAsNewVersion } from "../project/ruleCommands";
import { RunDialog } from "../runs";
import { useDocument } from "../store/document";
import { isGraph } from "../store/kinds";
import { rulesetOf, typeOf } from "../store/rules";
import { placeOf, useLocked, useSession } from "../store/session";
import { TestWatcher } from "../testing/Marks";
import { Button, EmptyState, focusCentre, focusIsLost, Icon } from "../ui";
import { Dialogs } from "../ui/dialogs";
import { Toasts } from "../ui/toast";
import { BottomPane } from "./BottomPane";
import { Explorer } from "./Explorer";
import { Guarded } from "./Guarded";
import { PropertiesPane } from "./PropertiesPane";
import { RuleTabs } from "./RuleTabs";
import { Splitter, usePaneSize } from "./Splitter";
import { TopBar } from "./TopBar";
import { useBottomSize } from "./trial";
import { Welcome } from "./Welcome";

function LockBanner({ id }: { id: string }): ReactNode {
  const saved = useDocument((state) => state.saved[id]);
  if (!useLocked(id) || !saved) return null;
  return (
    <div className="banner">
      <Icon name="lock" size={14} />
      <span className="spacer">{rulesetOf(saved)} is locked, so this rule can't be edited.</span>
      <Button small onClick={() => perform({ run: () => saveAsNewVersion(id) })}>
        Save as new version
      </Button>
    </div>
  );
}

function NothingOpen(): ReactNode {
  const actions = (
    <>
      <ActionButton action={ACTIONS.addFile} text="Choose a file" variant="primary" />
      <Button icon="workflow" onClick={() => createRule({ type: "data_flow" })}>
        Create a data flow
      </Button>
    </>
  );
  return (
    <EmptyState icon="workflow" title="Start with your data" actions={actions}>
      Drop a CSV, Excel, JSON or Parquet file here to get a flow that reads it, or open a rule on the left.
    </EmptyState>
  );
}

function Sidebar({ graphId }: { graphId: string | null }): ReactNode {
  return (
    <div className="sidebar" style={{ width: usePaneSize("left") }}>
      <Explorer />
      {graphId !== null && <ShapePalette key={graphId} ruleId={graphId} />}
    </div>
  );
}

function Workbench(): ReactNode {
  const id = useSession((state) => state.activeId);
  const bottomOpen = useSession((state) => state.bottomOpen);
  const bottomSize = useBottomSize();
  const graphType = useDocument(({ rules }) => (id !== null && isGraph(rules[id]) ? typeOf(rules[id]) : null));
  // What opened another rule, such as a dialog or a button in the panel, has often gone with the last one.
  const lastId = useRef(id);
  useEffect(() => {
    if (lastId.current !== id && focusIsLost()) focusCentre();
    lastId.current = id;
  }, [id]);
  return (
    <div className="workbench">
      <TopBar />
      <div className="panes">
        <Sidebar graphId={graphType === null ? null : id} />
        <Splitter pane="left" />
        <main className="centre">
          <h1 className="visually-hidden">Flowloom designer</h1>
          <RuleTabs />
          {id !== null && <LockBanner id={id} />}
          <Guarded key={id}>
            {id === null && <NothingOpen />}
            {id !== null && graphType !== null && <Canvas ruleId={id} />}
            {id !== null && graphType === null && (
              <div className="editor-area" tabIndex={-1} data-centre>
                <RuleEditor ruleId={id} />
              </div>
            )}
          </Guarded>
          {bottomOpen && <Splitter pane={bottomSize} />}
          <BottomPane />
        </main>
        {id !== null && graphType !== null && (
          <>
            <Splitter pane="right" />
            <PropertiesPane ruleId={id} />
          </>
        )}
      </div>
      <RunDialog />
      <TestWatcher />
    </div>
  );
}

function Screen(): ReactNode {
  const path = useSession(placeOf);
  const { startup, failure } = useStartup();
  if (path !== undefined) return <Workbench key={path} />;
  if (startup) return <Welcome startup={startup} />;
  return (
    failure && (
      <main className="welcome">
        <EmptyState
          icon="circle-alert"
          title="Flowloom can't start"
          actions={<Button onClick={start}>Try again</Button>}
        >
          {failure}
        </EmptyState>
      </main>
    )
  );
}

export function App(): ReactNode {
  return (
    <Tooltip.Provider delayDuration={400}>
      <Guarded>
        <Screen />
      </Guarded>
      <Dialogs />
      <Toasts />
    </Tooltip.Provider>
  );
}
