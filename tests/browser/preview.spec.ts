import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { box, button, column, line, preview, SHOP, segment } from "./fields";
import { expect, test } from "./harness";

test("the grid tells null from empty text, shows markup as text and lists failed records", async ({
  designer,
  page,
}) => {
  const set = {
    ".Ratio": "72 / .Age",
    ".Note": 'if(.ID == 1, "", if(.ID == 2, null, "<b>x</b>"))',
    ".Big": "9007199254740993",
  };
  await designer.open([...SHOP, line("Customers", [{ id: "set", kind: "set", set }])]);
  await preview(designer, "set");
  await expect(column(page, "Note")).toHaveText(["empty text", "null", "<b>x</b>"]);
  await expect(column(page, "Big").first()).toHaveText("9007199254740993");
  await segment(page, /Failed/).click();
  await expect(column(page, "Name", "Failed records")).toHaveText(["Di"]);
  await expect(page.getByRole("region", { name: "Failed records" })).toContainText("division by zero");

  await segment(page, /Output/).click();
  await box(page, "Value of .Big").fill(".Nope");
  await expect(page.getByTestId("preview").getByRole("status")).toContainText("out of date");
  await preview(designer, "out");
  await button(page, "Show me").click();
  await expect(box(page, "Value of .Big")).toBeFocused();
});

test("a rare filter shows its progress and can be cancelled, and more records come on demand", async ({
  designer,
  page,
}) => {
  const endless = { type: "data_set", name: "Many", class: "Order", kind: "monte_carlo", count: 100_000_000_000 };
  await designer.open([
    ...SHOP,
    endless,
    line("Many", [{ id: "keep", kind: "filter", condition: "row_number() == 2" }]),
  ]);
  await preview(designer, "keep");
  await expect(page.getByRole("progressbar", { name: "Preview" })).toBeVisible();
  await button(page, "Cancel").click();
  await expect(column(page, "ID")).toHaveCount(1);

  await preview(designer, "in");
  await button(page, "Show more").click();
  await expect(page.getByTestId("preview")).toContainText("First 1,000 records");
  expect(await column(page, "ID").count()).toBeLessThan(60);
  await page.getByRole("region", { name: "Output" }).evaluate((grid) => grid.scrollTo(0, grid.scrollHeight));
  await expect(page.getByRole("rowheader", { name: "1,000" })).toBeVisible();
});

test("a file outside the project is not read until the user allows it", async ({ designer, page }) => {
  const path = join(designer.folder, "outside.csv");
  writeFileSync(path, "ID,Amount\n8,1.50\n");
  await designer.open([
    ...SHOP,
    { type: "data_set", name: "Far", class: "Order", kind: "file", path },
    line("Far", []),
  ]);
  await preview(designer, "in");
  await expect(page.getByTestId("preview")).toContainText("outside.csv");
  await button(page, "Review…").click();
  await button(page, "Allow").click();
  await expect(column(page, "Amount")).toHaveText(["1.50"]);
});
