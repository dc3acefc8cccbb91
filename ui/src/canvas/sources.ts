/** Files and pasted cells become the source of a flow. */

import type { ChosenFile } from "../api";
import { change, putShape } from "../graph/edits";
import {
  alternatives,
  type Graph,
  idsWhere,
  isAbstract,
  isSource,
  kindOf,
  type Point,
  sideLines,
} from "../graph/graph";
import { freeSpot, readGraph, withGraph } from "../graph/layout";
import { type AddedData, addCells, addFile, type UseData } from "../project/addData";
import { newFlow } from "../project/ruleCommands";
import { getRule } from "../store/document";
import { shapeKindsOf } from "../store/kinds";
import { classOf, newId, type Rule, typeOf } from "../store/rules";
import { openRule, select, showPreview } from "../store/session";
import { focusCentre } from "../ui";
import { activeId, activeRule, selectedShape } from "./commands";
import { cornerAt, idAt, reveal } from "./view";

/** The source that is waiting for data. A flow that has a class may be abstract on purpose, so its own comes last. */
function emptySource(graph: Graph, flow: Rule, selected: string | undefined): string | undefined {
  const feeders = sideLines(graph);
  const empty = idsWhere(graph, isSource).filter((id) => isAbstract(graph, id));
  const wantsSecondary = classOf(flow) !== "";
  return empty.find((id) => id === selected) ?? empty.find((id) => feeders.has(id) === wantsSecondary) ?? empty[0];
}

/** Adds data to the open flow, or to a new one when no flow is open, and previews it. */
async function addSource(addData: (use: UseData) => Promise<AddedData | null>, screen?: Point): Promise<void> {
  const flowId = typeOf(activeRule()) === "data_flow" ? activeId() : newId();
  const [under, selected, corner] = [screen && idAt("node", screen), selectedShape()?.id, cornerAt(screen)];
  let sourceId = "";
  const added = await addData((rules, data) => {
    const flow = getRule(flowId) ?? newFlow(`${data.name} flow`);
    const graph = readGraph(flow);
    const sources = idsWhere(graph, isSource);
    const waiting = sources.find((id) => id === under) ?? emptySource(graph, flow, selected);
    sourceId =
      waiting ?? putShape(graph, { kind: shapeKindsOf(flow).find(isSource)?.kind }, freeSpot(graph.positions, corner));
    const cleared = alternatives(kindOf(graph, sourceId)).map((key) => [key, undefined]);
    change(graph, sourceId, { ...Object.fromEntries(cleared), data_set: data.name });
    const primary = sources.length === 0 || (waiting !== undefined && !sideLines(graph).has(waiting));
    rules[flowId] = withGraph(primary ? { ...flow, class: data.class } : flow, graph);
  });
  if (!added) return;
  openRule(flowId);
  select([sourceId]);
  reveal(readGraph(getRule(flowId)), [sourceId], true);
  showPreview(flowId, sourceId);
  focusCentre();
}

/** Without a file, the user chooses one. */
export const addFileSource = (file?: ChosenFile, screen?: Point): Promise<void> =>
  addSource((use) => addFile(use, file), screen);

export const addCellSource = (text: string): Promise<void> => addSource((use) => addCells(text, use));
