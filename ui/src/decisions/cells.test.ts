import fc from "fast-check";
import { expect, test } from "vitest";
import { likelyType, shown, storeCondition, storeValue } from "./cells";
import { fromClipboard, toClipboard } from "./sheet/clipboard";

const references = new Set([".Home", ".Income", "Param.Limit"]);

test.each([
  ["text", "NL", '"NL"'],
  ["text", "NL,BE", '"NL", "BE"'],
  ["text", "<> NL", '!= "NL"'],
  ["text", "=NL", '"NL"'],
  ["text", "<5 years", '"<5 years"'],
  ["text", '< "M"', '< "M"'],
  ["text", '"Korea, South", JP', '"Korea, South", "JP"'],
  ["text", "007, null, .Home, .NET", '"007", null, .Home, ".NET"'],
  ["text", '=upper("nl")', 'upper("nl")'],
  ["text", "-", ""],
  ["date", ">= 2026-01-31", '>= date("2026-01-31")'],
  ["date", "[2026-01-01..2026-02-01)", '[date("2026-01-01")..date("2026-02-01"))'],
  ["date", "< today()", "< today()"],
  ["integer", "18-65", "[18..65]"],
  ["integer", "-5..5, 65+", "[-5..5], >= 65"],
  ["integer", "≥1,500", ">= 1500"],
  ["integer", "2,000", "2000"],
  ["integer", "100,200", "100, 200"],
  ["integer", "> greatest(1,100)", "> greatest(1,100)"],
  ["boolean", "TRUE", "true"],
])("a %s condition typed as %s is %s", (type, typed, stored) => {
  const spelling = { type, references };
  expect(storeCondition(typed, spelling)).toBe(stored);
  expect(storeCondition(shown(stored, spelling, storeCondition), spelling)).toBe(stored);
});

test("any text is shown so that typing it again gives the same text", () => {
  const spelling = { type: "text", references };
  const unit = fc.constantFrom(...'a1 ,."=<!-\\()\n', ".Home", "null");
  const roundTrips = (text: string): void => {
    const literal = JSON.stringify(text);
    for (const store of [storeValue, storeCondition])
      expect(store(shown(literal, spelling, store), spelling)).toBe(literal);
  };
  fc.assert(fc.property(fc.string({ unit }), roundTrips), { seed: 1, numRuns: 500 });
});

test.each([
  [[], ["1", "2.5", ".Income * 2"], "double"],
  [[], ["1", "A"], "text"],
  [[], ["007"], "text"],
  [[], ["2026-01-31"], "date"],
  [['"A"'], ["1"], "text"],
  [['> date("2026-01-31")'], [], "date"],
])("a column with %j that is given %j is %s", (stored, typed, type) => {
  expect(likelyType(stored, typed, references)).toBe(type);
});

test("cells come back from the clipboard, and no text reaches a spreadsheet as a formula", () => {
  const lines = [
    ["=1+1", "-5", "@x"],
    ['"NL"', "two\nlines", ""],
  ];
  expect(toClipboard(lines)).toBe(`'=1+1\t-5\t'@x\n"""NL"""\t"two\nlines"\t`);
  expect(fromClipboard(toClipboard(lines))).toEqual(lines);
  expect(fromClipboard('"NL", "BE"\t5" disk\r\n\t\r\n')).toEqual([
    ['"NL", "BE"', '5" disk'],
    ["", ""],
  ]);
});
