import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { ShapeKindView } from "../api/generated";
import { type JsonObject, parse, stringify } from "../api/json";
import { edit, loadDocument, redo, setField, undo, unsavedIds, useDocument } from "../store/document";
import type { Rule } from "../store/rules";
import { addShape } from "./adding";
import {
  addBranch,
  connect,
  connectInstead,
  disconnect,
  fragmentOf,
  moveShapes,
  pasteShapes,
  removeShapes,
} from "./edits";
import { downstream, type Graph, givesOutput, linkFault, linksOf, mainPort } from "./graph";
import { drawn, kindIn, kindsOf } from "./kinds.fixture";
import { COLUMN, positionOf, readGraph, tidy, withGraph } from "./layout";

const [filter, merge] = [kindIn("data_flow", "filter"), kindIn("data_flow", "merge")];
const KINDS = kindsOf("data_flow");

const flowOf = (...shapes: JsonObject[]): Rule => ({ type: "data_flow", name: "F", shapes });
const source = { id: "in", kind: "source" };
const line = (): Graph => readGraph(flowOf(source, { id: "out", kind: "destination", from: "in" }));

describe("drawing", () => {
  test("a merge goes into the line, moves the rest along and brings its source below", () => {
    const graph = line();
    addShape(graph, merge, { after: mainPort("in") });
    expect(drawn(graph)).toEqual(["in>merge", "merge>out", "source>merge.secondary"]);
    expect(positionOf(graph, "out").x - positionOf(graph, "in").x).toBe(2 * COLUMN);
    expect(positionOf(graph, "source").y).toBeGreaterThan(positionOf(graph, "merge").y);
    removeShapes(graph, ["merge"]);
    expect(graph.positions).toEqual(line().positions);
    expect(drawn(graph)).toEqual(["in>out"]);
  });

  test("deleting a filter does not hand all records to what read its second output", () => {
    const graph = line();
    addShape(graph, filter, { after: mainPort("in") });
    addShape(graph, KINDS[3] as ShapeKindView, { after: { shape: "filter", name: "otherwise" } });
    removeShapes(graph, ["filter"]);
    expect(drawn(graph)).toEqual(["in>out"]);
  });

  test("links that give a cycle or a second primary source are refused, and the main line may feed a side input", () => {
    const graph = line();
    addShape(graph, merge, { after: mainPort("in") });
    addShape(graph, filter, { after: mainPort("merge") });
    const fault = (from: string, to: string, name = "from") =>
      linkFault(graph, { from: mainPort(from), to: { shape: to, name } });
    expect(fault("filter", "merge")).toMatch(/circle/);
    expect(fault("source", "out")).toMatch(/one primary/);
    expect(fault("in", "merge", "secondary")).toBeUndefined();
    expect(fault("in", "out")).toBeUndefined();
  });

  test("a merge can read a branch of its own line, in place of the empty source that it brought", () => {
    const graph = line();
    addShape(graph, merge, { after: mainPort("in") });
    addShape(graph, filter, { after: mainPort("in"), at: { x: 0, y: 300 } });
    connectInstead(graph, { from: mainPort("filter"), to: { shape: "merge", name: "secondary" } });
    expect([...graph.shapes.keys()]).toEqual(["in", "out", "merge", "filter"]);
    removeShapes(graph, ["merge"]);
    expect(drawn(graph)).toEqual(["in>out"]);
  });

  test("pasted shapes get free ids and keep only their own links", () => {
    const graph = line();
    addShape(graph, merge, { after: mainPort("in") });
    expect(pasteShapes(graph, fragmentOf(graph, ["merge"]), { x: 0, y: 0 })).toEqual(["merge2", "source2"]);
    expect(drawn(graph).filter((link) => link.includes("2"))).toEqual(["source2>merge2.secondary"]);
  });

  test("tidy keeps the first line straight and puts a branch below a secondary source", () => {
    const graph = line();
    addShape(graph, merge, { after: mainPort("in") });
    addBranch(graph, "out");
    const rows = new Map([...tidy(graph)].map(([id, { y }]) => [id, y]));
    expect(Object.fromEntries(rows)).toEqual({ in: 0, merge: 0, out: 0, source: 120, destination: 240 });
  });

  test("thousands of shapes each get a place of their own", () => {
    const chain = Array.from({ length: 3000 }, (_, index) => ({
      id: `s${index}`,
      kind: "filter",
      from: `s${index - 1}`,
    }));
    const places = [...readGraph(flowOf(...chain)).positions.values()].map(({ x, y }) => `${x} ${y}`);
    expect(new Set(places).size).toBe(chain.length);
  });

  test("unknown shapes, repeated ids and entries without an id survive", () => {
    const odd = parse(
      '[{"id":"1","kind":"teleport","from":"in","rate":1.50},{"id":"1"},{"kind":"set"},7]',
    ) as JsonObject[];
    const rule = flowOf(source, ...odd);
    expect(stringify(withGraph(rule, readGraph(rule)).shapes)).toBe(stringify(rule.shapes));
  });
});

const pick = <T>(items: Iterable<T>, index: number): T | undefined => [...items].at(index % [...items].length);

const CHANGES: ((graph: Graph, a: string, b: string, n: number) => unknown)[] = [
  (graph, a, _, n) => givesOutput(graph, a) && addShape(graph, pick(KINDS, n) as ShapeKindView, { after: mainPort(a) }),
  (graph, _a, _b, n) => addShape(graph, pick(KINDS, n) as ShapeKindView, { at: { x: n, y: n } }),
  (graph, a) => graph.shapes.size > 3 && removeShapes(graph, [a]),
  (graph, a, b) => {
    const link = { from: mainPort(a), to: mainPort(b) };
    if (!linkFault(graph, link)) connect(graph, link);
  },
  (graph, _a, _b, n) => {
    const link = pick(linksOf(graph), n);
    if (link) disconnect(graph, link);
  },
  (graph, a, b) => pasteShapes(graph, fragmentOf(graph, [a, b]), { x: 0, y: 0 }),
  (graph, a, _, n) => moveShapes(graph, [a], { x: n, y: -n }),
  (graph) => Object.assign(graph, { positions: tidy(graph) }),
];

function editAtRandom([which, first, second]: [number, number, number]): void {
  const flow = useDocument.getState().rules.flow as Rule;
  const graph = readGraph(flow);
  const [a = "", b = ""] = [pick(graph.shapes.keys(), first), pick(graph.shapes.keys(), second)];
  const other = which - CHANGES.length;
  if (other === 0) setField("flow", a, `set/${second}`, parse(`${first}.50`));
  else if (other === 1)
    edit("Add or delete", (rules) =>
      rules.class ? delete rules.class : Object.assign(rules, { class: { type: "class" } }),
    );
  else if (other === 2) undo();
  else {
    CHANGES[which]?.(graph, a, b, second);
    edit("Draw", (rules) => Object.assign(rules, { flow: withGraph(flow, graph) }));
  }
}

describe("the document", () => {
  const start = {
    flow: withGraph(flowOf(), line()),
    class: parse('{"type":"class","properties":{"b":"text","2020":"date"}}') as Rule,
  };
  const text = (): string => stringify(Object.entries(useDocument.getState().rules).sort());

  test("random edits keep the graph free of cycles, and undoing them all gives back the document", () => {
    const edits = fc.array(fc.tuple(fc.nat(CHANGES.length + 2), fc.nat(50), fc.nat(50)), {
      maxLength: 30,
      size: "max",
    });
    const holds = (steps: [number, number, number][]): void => {
      loadDocument(start, start);
      const before = text();
      steps.forEach(editAtRandom);
      const after = text();
      const links = linksOf(readGraph(useDocument.getState().rules.flow));
      expect(links.filter(({ from, to }) => downstream(links, [to.shape]).has(from.shape))).toEqual([]);
      const count = useDocument.getState().past.length;
      for (let step = 0; step < count; step++) undo();
      expect([text(), unsavedIds()]).toEqual([before, []]);
      for (let step = 0; step < count; step++) redo();
      expect(text()).toBe(after);
    };
    fc.assert(fc.property(edits, holds), { seed: 2, numRuns: 100 });
  }, 60_000);

  test("a move asks for no new check, and typing the old value back leaves nothing unsaved", () => {
    loadDocument(start, start);
    const { revision } = useDocument.getState();
    setField("flow", null, "layout/in", [5, 5]);
    expect([useDocument.getState().revision, unsavedIds()]).toEqual([revision, ["flow"]]);
    undo();
    setField("flow", "in", "label", "A");
    setField("flow", "in", "label", undefined);
    expect([useDocument.getState().revision, unsavedIds()]).toEqual([revision + 2, []]);
  });
});
