import { line, SHOP } from "./fields";
import { expect, test } from "./harness";

test("a flow shows its guarantee before it is run", async ({ designer, page }) => {
  const clicks = { type: "data_set", name: "Clicks", class: "Customer", kind: "kinesis", connection: "eu-west-1" };
  const save = { id: "save", kind: "destination", from: "source", data_set: "Clicks" };
  const flow = line("Customers", []);
  await designer.open([
    ...SHOP,
    clicks,
    { ...flow, shapes: [{ id: "source", kind: "source", data_set: "Customers" }, save] },
  ]);
  await expect(page.getByTestId("guarantee")).toContainText("At least once into Kinesis");
  await page.getByRole("banner").getByRole("button", { name: /^Run/ }).click();
  await expect(page.getByRole("dialog").getByTestId("guarantee")).toContainText("At least once into Kinesis");
  await designer.expectAccessible();
});
