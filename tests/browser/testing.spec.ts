import type { Locator, Page } from "@playwright/test";
import { box, button, column, preview, segment, select } from "./fields";
import { type Designer, expect, type RuleJson, test } from "./harness";
import { ADULTS, endAfter, FILES, SOURCE, shop } from "./shop";

const GREET = { id: "greet", kind: "set", from: "adults", set: { ".Senior": ".Age >= 50" } };
const RULES = shop([SOURCE, ADULTS, GREET, endAfter("greet")]);

const marked = (page: Page, grid: string): Locator => page.getByRole("region", { name: grid }).locator("del, ins");

async function lowerTheSeniorAge(designer: Designer): Promise<void> {
  await designer.shape("greet").click();
  await box(designer.page, "Value of .Senior").fill(".Age >= 30");
}

test("keep what a preview shows as a test, notice when an edit breaks it, and accept the change", async ({
  designer,
  page,
}) => {
  await designer.open(RULES, FILES);
  await preview(designer, "greet");
  await button(page, "Save as test").click();
  await expect(page.getByTestId("toasts")).toContainText("real records, and is exported and promoted with Adults");
  await expect(designer.shape("greet")).toContainText("1 test passes");

  await lowerTheSeniorAge(designer);
  await page.keyboard.press("Control+s");
  await expect(designer.shape("greet")).toContainText("1 test fails");
  await expect(designer.row("Adults", "Data flows").getByRole("img", { name: "1 test fails" })).toBeVisible();
  await designer.menu("File", "Promote…");
  await expect(page.getByRole("dialog")).toContainText("not all tests pass");
  await button(page, "Cancel").click();

  await page.getByRole("list", { name: "Tests" }).getByRole("button").click();
  await expect(marked(page, "Expected")).toHaveText(["false"]);
  await expect(marked(page, "Actual")).toHaveText(["true"]);
  await designer.expectAccessible();
  await button(page, "Accept the new result").click();
  await expect(page.getByText("2 records, as expected.")).toBeVisible();

  await segment(page, /Input/).click();
  await box(page, "Age of record 2").fill("18");
  await designer.expectAccessible();
  await segment(page, "Result").click();
  await expect(page.getByText("1 record is unexpected.")).toBeVisible();
  await button(page, "Accept the new result").click();
  await page.keyboard.press("Control+s");
  await expect
    .poll(async () =>
      (await designer.call<{ rules: { draft: unknown }[] }>("get_project")).rules.some((it) => it.draft),
    )
    .toBe(false);
  expect(designer.cli("test")).toContain("3 records, as expected.");
});

test("see which records an edit changes before saving it", async ({ designer, page }) => {
  await designer.open(RULES, FILES);
  await lowerTheSeniorAge(designer);
  await designer.menu("Flow", "What changes?");
  await expect(button(page, "1 Changed")).toBeVisible();
  await expect(button(page, "1 Same")).toBeVisible();
  await expect(page.getByRole("list", { name: "Changed properties" })).toHaveText("Senior 1");
  await expect(column(page, "Name", "After: Unsaved edits")).toHaveText(["Ada"]);
  await expect(marked(page, "Before: Saved")).toHaveText(["false"]);
  await designer.expectAccessible();

  await select(page.getByRole("combobox", { name: "After" }), "Revision 1");
  await expect(page.getByRole("dialog")).toContainText("Both versions give the same 2 records.");
});

test("see who loses the Gold offer when its age goes up, and cancel a comparison that is too large", async ({
  designer,
  page,
}) => {
  const cards = {
    type: "propositions",
    name: "Cards",
    issue: "Sales",
    group: "Cards",
    items: [{ name: "Gold" }, { name: "Plain" }],
  };
  const strategy = (age: number): RuleJson => ({
    type: "strategy",
    name: "Best",
    class: "Customer",
    subject: ".ID",
    shapes: [
      { id: "cards", kind: "propositions", rule: "Cards" },
      { id: "old", kind: "filter", from: "cards", condition: `.Name != "Gold" || Primary.Age >= ${age}` },
      { id: "results", kind: "results", from: "old" },
    ],
  });
  const crowd = { type: "data_set", name: "Crowd", class: "Customer", kind: "monte_carlo", count: 100_000_000_000 };
  await designer.open([...RULES, cards, crowd, strategy(18)], FILES);
  designer.cli("import", designer.write("../later.flow.json", JSON.stringify({ flowloom: 1, rules: [strategy(40)] })));
  await page.reload();
  await designer.rightClick(designer.row("Best"), "What changes?");
  await select(page.getByRole("combobox", { name: "Before" }), "Revision 1");
  const audience = async (name: string): Promise<void> => {
    await page.getByRole("combobox", { name: "Audience" }).click();
    await page.getByRole("option", { name, exact: true }).click();
  };
  await audience("Customers");
  const rows = page.getByRole("region", { name: "Winning offers" }).locator("tbody tr");
  await expect(rows).toHaveText(["Gold21−1", "Plain12+1", "GoldPlain1"]);
  await designer.expectAccessible();

  await audience("Crowd");
  await expect(page.getByRole("progressbar", { name: "Comparison" })).toBeVisible();
  await button(page, "Cancel").click();
  await expect(page.getByRole("dialog")).toContainText("The comparison was cancelled");
});

test("find out from the header how many ages are missing, beyond the rows shown", async ({ designer, page }) => {
  const rows = Array.from(
    { length: 400 },
    (_, row) => `c${row},N,${row % 4 ? 9007199254740000n + BigInt(row * 3) : ""},${row < 300 ? "NL" : "BE"}`,
  );
  await designer.open(shop(), { "customers.csv": `ID,Name,Age,Country\n${rows.join("\n")}\n` });
  await preview(designer, "in");
  await expect(page.getByTestId("preview")).toContainText("all 400");
  await expect(button(page, "Profile of Age")).toHaveText("25% null");
  await button(page, "Profile of Age").click();
  const age = page.getByRole("dialog", { name: "Profile of Age" });
  await expect(age.getByRole("definition")).toHaveText(["100 (25%)", "300", "9007199254740003", "9007199254741197"]);
  await expect(age).toContainText("in all 400 records");
  await designer.expectAccessible();
  await page.keyboard.press("Escape");
  await button(page, "Profile of Country").press("Enter");
  await expect(page.getByRole("dialog", { name: "Profile of Country" }).getByRole("row")).toHaveText([
    "NL300",
    "BE100",
  ]);
});
