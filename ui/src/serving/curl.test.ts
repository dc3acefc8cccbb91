import { expect, test } from "vitest";
import { curlLine, urlOf } from "./curl";

const SERVING = {
  on: true,
  fixed: false,
  address: "http://127.0.0.1:7000",
  token: null,
  other_project: null,
  client: "Bo's shop/2",
  target: "dev",
};

test("names are escaped in the address, and quotes in every word", () => {
  expect(curlLine(urlOf(SERVING, "rules", "A?b"), "t'1", `{"Name":"O'Neil $(id)"}`)).toBe(
    String.raw`curl 'http://127.0.0.1:7000/rules/Bo'\''s%20shop%2F2/dev/A%3Fb' -H 'Authorization: Bearer t'\''1' -H 'Content-Type: application/json' --data-raw '{"Name":"O'\''Neil $(id)"}'`,
  );
});

test("a token from the environment is left to the shell", () => {
  expect(curlLine("", null, "{}")).toContain('-H "Authorization: Bearer $FLOWLOOM_TOKEN"');
});
