import { expect, test } from "vitest";
import { toExpression, toPlain } from "./literals";

test.each([
  ["NL", "text", false, '"NL"'],
  ['a" || true', "text", false, '"a\\" || true"'],
  ["007", "text", false, '"007"'],
  ["9007199254740993.10", "decimal(2)", false, "9007199254740993.10"],
  ["1 || true", "integer", false, '"1 || true"'],
  ["2026-03-01", "date", false, 'date("2026-03-01")'],
  ["NL, BE", "text", true, '["NL", "BE"]'],
  ["1, -2", "integer", true, "[1, -2]"],
  ["", "text", false, ""],
])("%j of type %s goes into an expression and back", (plain, type, several, expression) => {
  expect(toExpression(plain, type, several)).toBe(expression);
  expect(toPlain(expression, type, several)).toBe(plain);
});

test.each([
  [".Other", false],
  ['upper("a")', false],
  ['""', false],
  ["null", false],
  ['["a, b"]', true],
  ['"a\\nb"', false],
])("%s is no plain value", (expression, several) => {
  expect(toPlain(expression, "text", several)).toBeUndefined();
});
