import { describe, expect, test } from "vitest";
import { type JsonObject, stringify } from "../api/json";
import { type Rules, shapeOf } from "../store/rules";
import { addableKinds, addShape, type Place } from "./adding";
import { connect, disconnect, fragmentOf, pasteShapes, removeShapes } from "./edits";
import { type Graph, linkFault, mainPort, usualInput } from "./graph";
import { drawn, kindIn } from "./kinds.fixture";
import { positionOf, readGraph, tidy } from "./layout";
import { withStaticData } from "./staticData";

const add = (graph: Graph, kind: string, place: Place): string => addShape(graph, kindIn(graph.type, kind), place);
const behind = (shape: string): Place => ({ after: mainPort(shape) });
const settingOf = (graph: Graph, id: string, key: string): string => stringify(graph.shapes.get(id)?.[key]);

describe("an event strategy", () => {
  const ENDS = [
    { id: "in", kind: "events" },
    { id: "out", kind: "emit", from: "in" },
  ];
  const empty = (): Graph => readGraph({ type: "event_strategy", shapes: ENDS });

  test("has one source and one end", () => {
    expect(addableKinds(empty()).map(({ kind }) => kind)).toEqual(["filter", "split", "join", "lookup"]);
  });

  test("a join brings its split, whose paths fill in turn and then end at Emit", () => {
    const graph = empty();
    add(graph, "join", behind("in"));
    expect(drawn(graph)).toEqual(["in>split", "join>out", "split>join", "split>join.secondary"]);
    for (let path = 0; path < 3; path++) add(graph, "filter", behind("split"));
    expect(drawn(graph).filter((link) => link.startsWith("filter"))).toEqual([
      "filter2>join.secondary",
      "filter3>out",
      "filter>join",
    ]);
    for (const positions of [graph.positions, tidy(graph)]) {
      const [main, branch, join] = ["filter", "filter2", "join"].map((id) => positionOf({ ...graph, positions }, id));
      expect(branch?.x).toBe(main?.x);
      expect(branch?.y).toBeGreaterThan(join?.y ?? 0);
      expect(main?.y).toBe(join?.y);
    }
  });

  test("deleting or copying a join leaves the line that its branch comes from", () => {
    const graph = empty();
    add(graph, "join", behind("in"));
    expect([...fragmentOf(graph, ["join"]).shapes.keys()]).toEqual(["join"]);
    removeShapes(graph, ["join"]);
    expect(drawn(graph)).toEqual(["in>split", "split>out"]);
  });
});

describe("a decision strategy", () => {
  function choosing(kind: string): Graph {
    const graph = readGraph({ type: "strategy", shapes: [{ id: "out", kind: "results" }] });
    add(graph, "propositions", { at: { x: 0, y: 0 } });
    add(graph, kind, behind("propositions"));
    const other = add(graph, "propositions", { at: { x: 0, y: 0 } });
    const link = { from: mainPort(other), to: usualInput(graph, kind) };
    expect(linkFault(graph, link)).toBeUndefined();
    connect(graph, link);
    return graph;
  }

  test("each connector to a switch is a case, which keeps its condition when it is cut", () => {
    const graph = choosing("switch");
    expect(drawn(graph)).toEqual([
      "propositions2>switch.cases/1/from",
      "propositions>switch.cases/0/from",
      "switch>out",
    ]);
    disconnect(graph, { from: mainPort("propositions"), to: { shape: "switch", name: "cases/0/from" } });
    expect(settingOf(graph, "switch", "cases")).toBe(
      '[{"condition":"","from":""},{"condition":"","from":"propositions2"}]',
    );
    expect(usualInput(graph, "switch").name).toBe("cases/0/from");
  });

  test("shares follow their connectors through insert, paste and delete", () => {
    const kind = "champion_challenger";
    const graph = choosing(kind);
    expect(linkFault(graph, { from: mainPort("propositions"), to: usualInput(graph, kind) })).toMatch(/already/);
    add(graph, "filter", behind("propositions"));
    expect(settingOf(graph, kind, "shares")).toBe('{"filter":90,"propositions2":10}');
    pasteShapes(graph, fragmentOf(graph, ["filter", "propositions2", kind]), { x: 0, y: 0 });
    expect(settingOf(graph, `${kind}2`, "shares")).toBe('{"filter2":90,"propositions3":10}');
    removeShapes(graph, ["filter"]);
    expect(settingOf(graph, kind, "shares")).toBe('{"propositions":90,"propositions2":10}');
    removeShapes(graph, [kind]);
    expect(settingOf(graph, "out", "from")).toBe('["propositions","propositions2"]');
  });
});

describe("static data", () => {
  const project = (rule: string, ...lookups: JsonObject[]): Rules => ({
    strategy: { type: "event_strategy", name: "S", shapes: lookups },
    flow: {
      type: "data_flow",
      shapes: [
        { id: "in", kind: "source" },
        { id: "run", kind: "event_strategy", from: "in", rule },
      ],
    },
  });
  const plans = { id: "plans", kind: "lookup", class: "Plan" };
  const BOUND = ["convert>run.static_data/plans", "in>run", "static>convert"];

  test("is added when a flow chooses a strategy that has a lookup", () => {
    expect(drawn(readGraph(withStaticData(project("", plans), project("S", plans)).flow))).toEqual(BOUND);
  });

  test("comes with a lookup, follows its class and goes with it", () => {
    let rules = project("S");
    const setLookups = (...lookups: JsonObject[]): string[] => {
      rules = withStaticData(rules, { ...rules, strategy: project("S", ...lookups).strategy ?? {} });
      return drawn(readGraph(rules.flow));
    };
    expect(setLookups({ ...plans, class: "" })).toEqual(BOUND);
    expect(setLookups(plans)).toEqual(BOUND);
    expect(shapeOf(rules.flow, "convert")?.to).toBe("Plan");
    setLookups();
    expect(stringify(rules.flow?.shapes)).toBe(stringify(project("S").flow?.shapes));
  });
});
