// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are placeholders in settings
import { expect, test } from "vitest";
import { addressOf, partsOf, SYSTEMS, type SystemForm } from "./address";

const [postgres, kafka] = [SYSTEMS.postgres, SYSTEMS.kafka] as [SystemForm, SystemForm];

test("an address comes back from its fields as it was", () => {
  for (const [address, form] of [
    ["postgres://ann:${secret.P}@db:5432/shop?sslmode=verify-full&ca=ca.pem", postgres],
    ["postgres://db/shop?sslmode=disable", postgres],
    ["kafkas://a%40b:p%2F%3F@one:1,two:2", kafka],
  ] as const) {
    expect(addressOf(partsOf(address, form), form)).toBe(address);
  }
});

test("a password can't change the host, and TLS replaces a weaker mode", () => {
  const parts = {
    ...partsOf("postgres://db/shop?sslmode=disable", postgres),
    user: "ann",
    password: "a@b/",
    secure: true,
  };
  expect(addressOf(parts, postgres)).toBe("postgres://ann:a%40b%2F@db/shop?sslmode=verify-full");
});
