import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { entries, getKey, JsonNumber, type JsonObject, numberFrom, parse, sameJson, stringify } from "./json";
import { getAt, pointer, renameAt, setAt } from "./pointer";

const objectOf = (text: string): JsonObject => parse(text) as JsonObject;

const key = fc.oneof(fc.string(), fc.nat(3000).map(String), fc.constantFrom("__proto__", "constructor", "\u00011"));
const number = fc.stringMatching(/^-?(0|[1-9]\d{0,30})(\.\d{1,20})?([eE][+-]?\d{1,3})?$/);
const { text } = fc.letrec<{ text: string }>((tie) => ({
  text: fc.oneof(
    { maxDepth: 4 },
    number,
    fc.constantFrom("null", "true", "false"),
    fc.string({ unit: "binary" }).map((value) => JSON.stringify(value)),
    fc.array(tie("text"), { maxLength: 4 }).map((items) => `[${items}]`),
    fc
      .uniqueArray(fc.tuple(key, tie("text")), { maxLength: 4, selector: ([name]) => name })
      .map((pairs) => `{${pairs.map(([name, value]) => `${JSON.stringify(name)}:${value}`)}}`),
  ),
}));

describe("lossless JSON", () => {
  test("any text comes back as it was", () => {
    fc.assert(
      fc.property(text, (json) => stringify(parse(json)) === json),
      { seed: 1, numRuns: 500 },
    );
  });

  test("only safe integers become numbers", () => {
    const kept = ["1.50", "0.1", "9007199254740993", "-0", "1e3"];
    expect(parse(`[ 12 ,\n${kept} ]`)).toEqual([12, ...kept.map((digits) => new JsonNumber(digits))]);
    expect(numberFrom("007")).toBeUndefined();
  });

  test("keys keep their order and never reach the prototype", () => {
    const object = objectOf('{"b":1,"2020":2,"__proto__":{"polluted":true},"1":3}');
    expect(entries(object).map(([name]) => name)).toEqual(["b", "2020", "__proto__", "1"]);
    expect(object.polluted).toBeUndefined();
    expect(getKey({}, "toString")).toBeUndefined();
  });

  test("order and digits count in a comparison", () => {
    expect(sameJson(parse('{"a":1.50,"b":[2]}'), parse('{"a":1.50,"b":[2]}'))).toBe(true);
    expect(sameJson(parse('{"a":1,"b":2}'), parse('{"b":2,"a":1}'))).toBe(false);
    expect(sameJson(parse("1.50"), parse("1.5"))).toBe(false);
  });

  test("malformed and very deep text is refused", () => {
    expect(() => parse("[1,]")).toThrow(SyntaxError);
    expect(() => parse("[".repeat(5000) + "]".repeat(5000))).toThrow(/nested/);
  });
});

describe("pointers", () => {
  test("set makes the way, and undefined removes", () => {
    const rule = objectOf('{"steps":[{"when":"a"},{"when":"b"}]}');
    setAt(rule, pointer("steps/1/set", ".a/b~"), "1");
    setAt(rule, "steps/0", undefined);
    setAt(rule, "missing/key", undefined);
    expect(stringify(rule)).toBe('{"steps":[{"when":"b","set":{".a/b~":"1"}}]}');
    expect(getAt(rule, "steps/0/set/.a~1b~0")).toBe("1");
  });

  test("a renamed key keeps its place", () => {
    const rule = objectOf('{"properties":{"A":"text","B":"date","C":"text"}}');
    renameAt(rule, "properties/B", "2020");
    expect(stringify(rule)).toBe('{"properties":{"A":"text","2020":"date","C":"text"}}');
  });
});
