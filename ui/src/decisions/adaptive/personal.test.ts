import { expect, test } from "vitest";
import { reasonToSkip } from "./personal";

test.each([
  [".CustomerID", "identifier"],
  [".customer_id", "identifier"],
  [".AccountNumber", "identifier"],
  [".EmailAddress", "contact detail"],
  [".`Phone number`", "contact detail"],
  [".Address.Street", "contact detail"],
  [".Name", "contact detail"],
  [".Paid", undefined],
  [".NumberOfVisits", undefined],
  [".EmailOpens", undefined],
  [".PlanName", undefined],
])("%s starts as %s", (reference, reason) => {
  expect(reasonToSkip(reference, "text")).toBe(reason);
});
