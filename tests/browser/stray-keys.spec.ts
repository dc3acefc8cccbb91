import { button } from "./fields";
import { expect, test } from "./harness";

test("inline records with a key that their class has lost are marked, and one click corrects them all", async ({
  designer,
  page,
}) => {
  const records = [
    { id: "a", years: 20 },
    { id: "b", years: 31 },
    { id: "c", years: null, age: 7 },
  ];
  await designer.open([
    { type: "class", name: "Person", properties: { id: "text", age: "integer" } },
    { type: "data_set", name: "People", class: "Person", kind: "inline", records },
  ]);
  await designer.row("People").click();
  await expect(page.getByText("years is not a property of Person, so its values in 2 records").first()).toBeVisible();
  await button(page, "Remove years").first().click();
  await expect
    .poll(async () => (await designer.rule("People"))?.records)
    .toEqual([{ id: "a" }, { id: "b" }, { id: "c", age: 7 }]);
  await page.keyboard.press("ControlOrMeta+z");
  await button(page, "Change to age").first().click();
  await expect
    .poll(async () => (await designer.rule("People"))?.records)
    .toEqual([{ id: "a", age: 20 }, { id: "b", age: 31 }, records[2]]);
  await expect(page.getByText("years is not a property")).toHaveCount(0);
});
