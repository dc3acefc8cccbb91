import "@xyflow/react/dist/base.css";
import "./canvas.css";
import {
  Background,
  type Connection,
  type Edge,
  MiniMap,
  type OnConnectEnd,
  type OnEdgesChange,
  type OnNodesChange,
  ReactFlow,
  ReactFlowProvider,
  SelectionMode,
  useReactFlow,
  useViewportStore,
} from "@xyflow/react";
import {
  type CSSProperties,
  type FocusEvent,
  type MouseEvent,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { ActionButton } from "../actions/ActionButton";
import { type Link, linkFault, linksOf, MAIN, mainPort, type Point, usualInput } from "../graph/graph";
import { readGraph } from "../graph/layout";
import { Live } from "../runs/Live";
import { useBottomSize } from "../shell/trial";
import { useRule } from "../store/document";
import { goToField, select, useAnalysis, useLocked, useSession, type Viewport } from "../store/session";
import { CANVAS_ACTIONS, showCanvasMenu } from "./actions";
import { activeGraph, activeId, link, moveTo, offerShapes } from "./commands";
import { type CanvasNode, edgesOf, keepUnchanged, type LinkEdge, nodesOf, waysBack } from "./elements";
import { FirstStep } from "./FirstStep";
import { EDGE_TYPES, NODE_TYPES } from "./nodes";
import { cornerAt, firstViewport, idAt, MIN_ZOOM, refit, reveal, useCanvas } from "./view";

const SNAP: [number, number] = [4, 4];
const MULTI_SELECT = ["Control", "Meta", "Shift"];
const MINIMAP_SIZE = { width: 116, height: 60 };
/** Further out, text is too small to read. Hundreds of shapes lose it sooner, as drawing it would slow panning down. */
const DETAIL_ZOOM = { few: 0.3, many: 0.42 };
const MANY_SHAPES = 50;
/** Further out, text grows so as to stay this tall on the screen, for as long as it fits its shape. */
const LARGE_TEXT_ZOOM = 0.85;
const TITLE_ON_SCREEN = 11.5;
const LARGEST_TITLE = 22;
const NOT_DRAGGED = new Map<string, Point>();

const linkOf = (ends: Connection | Edge): Link => ({
  from: { shape: ends.source, name: ends.sourceHandle ?? MAIN },
  to: { shape: ends.target, name: ends.targetHandle ?? MAIN },
});

const isValidConnection = (ends: Connection | Edge): boolean => !linkFault(activeGraph(), linkOf(ends));
const onConnect = (ends: Connection): void => link(linkOf(ends));

/** A connector that missed a valid port: on a shape it goes to the main port, and on the canvas it offers a shape. */
const onConnectEnd: OnConnectEnd = (event, { isValid, fromHandle, toHandle }) => {
  if (isValid || !fromHandle || !("clientX" in event)) return;
  const at = { x: event.clientX, y: event.clientY };
  const start = { shape: fromHandle.nodeId, name: fromHandle.id ?? MAIN };
  const onPort = toHandle && toHandle.type !== fromHandle.type;
  const shape = toHandle?.nodeId ?? idAt("node", at);
  const usual = (id: string) => (fromHandle.type === "source" ? usualInput(activeGraph(), id) : mainPort(id));
  if (shape === start.shape) return;
  if (shape !== undefined) {
    const end = onPort ? { shape, name: toHandle.id ?? MAIN } : usual(shape);
    link(fromHandle.type === "source" ? { from: start, to: end } : { from: end, to: start });
  } else if (fromHandle.type === "source") {
    offerShapes({ after: start, at: cornerAt(at) }, at);
  }
};

const onEdgesChange: OnEdgesChange<LinkEdge> = (changes) => {
  const cleared = changes
    .getByType("select")
    .some(({ id, selected }) => !selected && id === useCanvas.getState().selectedLink);
  if (cleared) useCanvas.setState({ selectedLink: null });
};

function selectLink(id: string | null): void {
  select([]);
  useCanvas.setState({ selectedLink: id });
}

const onEdgeClick = (_: MouseEvent, edge: LinkEdge): void => selectLink(edge.id);
const onNodeDoubleClick = (_: MouseEvent, node: CanvasNode): void => goToField(activeId(), node.id, null);

function onContextMenu(event: MouseEvent): void {
  event.preventDefault();
  const at = { x: event.clientX, y: event.clientY };
  const shape = idAt("node", at);
  if (shape === undefined) selectLink(idAt("edge", at) ?? null);
  else if (!useSession.getState().selection.includes(shape)) select([shape]);
  showCanvasMenu(at);
}

function selectTabbedShape({ target }: FocusEvent<HTMLElement>): void {
  const { id } = target.dataset;
  if (
    id !== undefined &&
    target.matches(".react-flow__node:focus-visible") &&
    !useSession.getState().selection.includes(id)
  )
    select([id]);
}

function Graph({ ruleId, start }: { ruleId: string; start: Viewport }): ReactNode {
  const rule = useRule(ruleId);
  const analysis = useAnalysis(ruleId);
  const locked = useLocked(ruleId);
  const counts = useSession((state) => state.counts[ruleId]);
  const selection = useSession((state) => state.selection);
  const minimap = useSession((state) => state.minimap);
  const selectedLink = useCanvas((state) => state.selectedLink);
  const boxSelect = useCanvas((state) => state.boxSelect);
  const [dragged, setDragged] = useState(NOT_DRAGGED);
  const [keepNodes] = useState(keepUnchanged<CanvasNode>);
  const [keepEdges] = useState(keepUnchanged<LinkEdge>);

  const graph = useMemo(() => readGraph(rule), [rule]);
  const links = useMemo(() => linksOf(graph), [graph]);
  const atRest = useMemo(
    () => keepNodes(nodesOf(graph, links, analysis, counts)),
    [keepNodes, graph, links, analysis, counts],
  );
  const nodes = useMemo(() => {
    const selected = new Set(selection);
    const live = (node: CanvasNode): CanvasNode => ({
      ...node,
      selected: selected.has(node.id),
      position: dragged.get(node.id) ?? node.position,
    });
    return atRest.map((node) => (selected.has(node.id) || dragged.has(node.id) ? live(node) : node));
  }, [atRest, selection, dragged]);
  const edges = useMemo(
    () =>
      keepEdges(
        [...waysBack(graph), ...edgesOf(graph, links)].map((edge) => ({ ...edge, selected: edge.id === selectedLink })),
      ),
    [keepEdges, graph, links, selectedLink],
  );

  const far = useViewportStore(
    ({ transform: [, , zoom] }) => zoom < DETAIL_ZOOM[nodes.length > MANY_SHAPES ? "many" : "few"],
  );
  const titleSize = useViewportStore(({ transform: [, , zoom] }) =>
    zoom < LARGE_TEXT_ZOOM ? Math.min(Math.ceil(TITLE_ON_SCREEN / zoom), LARGEST_TITLE) : 0,
  );
  const flow = useReactFlow();
  useEffect(() => useCanvas.setState({ flow }), [flow]);
  useEffect(() => {
    if (selection.length > 0) useCanvas.setState({ selectedLink: null });
  }, [selection]);
  const focused = useSession((state) => state.focusedField?.shapeId);
  useEffect(() => reveal(activeGraph(), focused ? [focused] : []), [focused]);

  const bottomSize = useBottomSize();
  const lastSize = useRef(bottomSize);
  useEffect(() => {
    if (lastSize.current !== bottomSize) refit(activeGraph(), useSession.getState().selection);
    lastSize.current = bottomSize;
  }, [bottomSize]);

  const onNodesChange: OnNodesChange<CanvasNode> = (changes) => {
    const selects = changes.getByType("select");
    const kept = useSession.getState().selection.filter((id) => !selects.some((change) => change.id === id));
    if (selects.length > 0)
      select([...kept, ...selects.filter((change) => change.selected).map((change) => change.id)]);
    const moves = changes.getByType("position");
    if (moves.length === 0) return;
    const positions = new Map(moves.flatMap(({ id, position }) => (position ? [[id, position] as const] : [])));
    const ongoing = moves.some((move) => move.dragging);
    if (!ongoing) moveTo(positions);
    setDragged(ongoing ? positions : NOT_DRAGGED);
  };

  return (
    <ReactFlow<CanvasNode, LinkEdge>
      aria-label="Canvas"
      className={far ? "far" : titleSize ? "distant" : undefined}
      style={{ "--title-size": `${titleSize}px` } as CSSProperties}
      nodes={nodes}
      edges={edges}
      nodeTypes={NODE_TYPES}
      edgeTypes={EDGE_TYPES}
      defaultViewport={start}
      minZoom={MIN_ZOOM}
      snapToGrid
      snapGrid={SNAP}
      panOnScroll
      panOnDrag={boxSelect ? [1] : true}
      selectionOnDrag={boxSelect}
      selectionMode={SelectionMode.Partial}
      multiSelectionKeyCode={MULTI_SELECT}
      deleteKeyCode={null}
      panActivationKeyCode={null}
      zoomOnDoubleClick={false}
      connectOnClick={false}
      edgesFocusable={false}
      elevateEdgesOnSelect={false}
      disableKeyboardA11y
      nodesDraggable={!locked}
      nodesConnectable={!locked}
      nodeDragThreshold={3}
      connectionRadius={24}
      isValidConnection={isValidConnection}
      onConnect={onConnect}
      onConnectEnd={onConnectEnd}
      onNodesChange={onNodesChange}
      onEdgesChange={onEdgesChange}
      onEdgeClick={onEdgeClick}
      onNodeDoubleClick={onNodeDoubleClick}
      onContextMenu={onContextMenu}
      onFocus={selectTabbedShape}
      onMoveEnd={(_, viewport) =>
        useSession.setState(({ viewports }) => ({ viewports: { ...viewports, [ruleId]: viewport } }))
      }
    >
      {!far && <Background gap={20} size={1.5} />}
      {minimap && nodes.length > 2 && (
        <MiniMap pannable zoomable ariaLabel="Minimap" style={MINIMAP_SIZE} nodeBorderRadius={12} />
      )}
    </ReactFlow>
  );
}

export function Canvas({ ruleId }: { ruleId: string }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const [start, setStart] = useState<Viewport>();
  const boxSelect = useCanvas((state) => state.boxSelect);
  const minimap = useSession((state) => state.minimap);
  useLayoutEffect(() => {
    if (!element.current) return;
    useCanvas.setState({ element: element.current, selectedLink: null });
    setStart(useSession.getState().viewports[ruleId] ?? firstViewport(activeGraph(), element.current));
    return () => useCanvas.setState({ element: null, flow: null });
  }, [ruleId]);
  return (
    <div ref={element} className="canvas" tabIndex={-1} data-centre data-testid="canvas">
      <ReactFlowProvider>{start && <Graph ruleId={ruleId} start={start} />}</ReactFlowProvider>
      <FirstStep ruleId={ruleId} />
      <Live ruleId={ruleId} />
      <div className="canvas-tools">
        <ActionButton action={CANVAS_ACTIONS.zoomOut} />
        <ActionButton action={CANVAS_ACTIONS.zoomIn} />
        <ActionButton action={CANVAS_ACTIONS.fit} />
        <ActionButton action={CANVAS_ACTIONS.tidy} />
        <ActionButton action={CANVAS_ACTIONS.boxSelect} pressed={boxSelect} />
        <ActionButton action={CANVAS_ACTIONS.minimap} pressed={minimap} />
      </div>
    </div>
  );
}
