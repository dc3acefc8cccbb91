// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are placeholders in settings
import { expect, test } from "vitest";
import { addressOf, partsOf, SYSTEMS, type SystemForm } from "./address";

const { postgres, kafka, elasticsearch } = SYSTEMS as Record<"postgres" | "kafka" | "elasticsearch", SystemForm>;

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

test("the switch shows the TLS that an address has, and only the switch changes it", () => {
  for (const [address, form, secure] of [
    ["postgresql://ann:p@db/shop", postgres, true],
    ["postgres://localhost/shop", postgres, false],
    ["postgres://db/shop?sslmode=require", postgres, false],
    ["SASL_SSL://ann:p@one", kafka, true],
    ["one:9093?security.protocol=SSL", kafka, true],
    ["one:9092", kafka, false],
    ["ann:p@search:9200", elasticsearch, true],
    ["http://search:9200", elasticsearch, false],
  ] as const) {
    const parts = partsOf(address, form);
    expect([parts.secure, addressOf(parts, form)]).toEqual([secure, address]);
    expect(partsOf(addressOf({ ...parts, secure: !secure }, form), form).secure).toBe(!secure);
  }
});
