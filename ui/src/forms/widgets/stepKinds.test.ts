import { expect, test } from "vitest";
import { moveStep } from "./stepKinds";

const [a, b] = [{ remove: ".A" }, { remove: ".B" }];

test("a step moves into a later step, whose number then goes down", () => {
  const [next, place] = moveStep(
    { steps: [a, { for_each: ".L" }] },
    { list: "steps", index: 0 },
    { list: "steps/1/do", index: 0 },
  );
  expect(next).toEqual({ steps: [{ for_each: ".L", do: [a] }] });
  expect(place).toEqual({ list: "steps/0/do", index: 0 });
});

test("a step moves out to before the step that held it", () => {
  const [next, place] = moveStep(
    { steps: [{ for_each: ".L", do: [a, b] }] },
    { list: "steps/0/do", index: 1 },
    { list: "steps", index: 0 },
  );
  expect(next).toEqual({ steps: [b, { for_each: ".L", do: [a] }] });
  expect(place).toEqual({ list: "steps", index: 0 });
});
