/** What a picture shows of a rule, or of two versions of it. */

import type { Analysis, DiffMark, VersionDiff } from "../api/generated";
import { edgesOf, type LinkEdge, nodesOf, waysBack } from "../canvas/elements";
import { linksOf, referenceTo } from "../graph/graph";
import { freeSpot, readGraph } from "../graph/layout";
import type { Rule } from "../store/rules";
import type { Drawing } from "./Picture";

export function drawingOf(rule: Rule | undefined, analysis: Analysis | undefined): Drawing {
  const graph = readGraph(rule);
  const links = linksOf(graph);
  return { nodes: nodesOf(graph, links, analysis), edges: [...waysBack(graph), ...edgesOf(graph, links)] };
}

/** The later version, with what was removed put back beside where it was. */
export function drawingOfDiff({ before, after, diff }: VersionDiff): Drawing {
  const [old, now] = [drawingOf(before?.rule, before?.analysis), drawingOf(after?.rule, after?.analysis)];
  const shapeMarks = new Map(diff?.shapes.map(({ id, mark }) => [id, mark]));
  const taken = new Map(now.nodes.map(({ id, position }) => [id, position]));
  const removed = old.nodes.filter(({ id }) => !taken.has(id));
  for (const node of removed) {
    // Its own place is now crossed by the connector that healed the line.
    node.position = freeSpot(after ? new Map([...taken, [node.id, node.position]]) : taken, node.position);
    taken.set(node.id, node.position);
  }
  const marked = (edges: LinkEdge[], mark: DiffMark): [LinkEdge, DiffMark][] => {
    const ends = new Set(
      diff?.connections.filter((it) => it.mark === mark).map((it) => JSON.stringify([it.from, it.to])),
    );
    const endsOf = ({ data, source, target }: LinkEdge): string[] =>
      data ? [referenceTo(data.link.from), target] : [target, source];
    return edges.filter((edge) => ends.has(JSON.stringify(endsOf(edge)))).map((edge) => [edge, mark]);
  };
  const gone = marked(old.edges, "removed");
  return {
    nodes: [...removed, ...now.nodes],
    edges: [...gone.map(([edge]) => edge), ...now.edges],
    shapeMarks,
    edgeMarks: new Map([...gone, ...marked(now.edges, "added")]),
  };
}
