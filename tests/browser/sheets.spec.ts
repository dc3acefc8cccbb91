import { box, button, column, field, pick, preview, SHOP, segment, select } from "./fields";
import { type Designer, expect, test } from "./harness";
import { cell, expectSetting, openUsed, paste, press, sheet, typeCells } from "./sheets";

const row = (when: string[], ...then: string[]) => ({ when, then });
const BLANK = { type: "decision_table", name: "Band", inputs: [""], outputs: [""], rows: [row([""], "")] };
const MINOR = row(["< 18", ""], '"minor"');
const CORE = row(["[18..50)", '"NL", "BE"'], '"core"');
const SENIOR = row([">= 50", ""], '"senior"');
const BAND = { ...BLANK, inputs: [".Age", ".Country"], outputs: [".Band"], rows: [MINOR, CORE, SENIOR] };

const expectRows = (designer: Designer, ...rows: object[]) => expectSetting(designer, "Band", "rows", rows);

test("a table is typed without quotes, and edited by keyboard", async ({ designer, page }) => {
  await openUsed(designer, BLANK);
  const rows = sheet(page);
  await pick(button(page, "Condition 1: Choose"), "Country");
  await button(page, "Add condition").click();
  await pick(button(page, "Condition 2: Choose"), "Joined");
  await pick(button(page, "Result 1: Choose"), "Band");
  await cell(rows, 0, 0).click();
  await typeCells(page, "NL,BE", ">= 2026-01-01", "new", "DE", "", "far");
  const [fresh, far] = [row(['"NL", "BE"', '>= date("2026-01-01")'], '"new"'), row(['"DE"', ""], '"far"')];
  await expectRows(designer, fresh, far);
  await expect(cell(rows, 0, 1)).toHaveText(">= 2026-01-01");
  await press(page, "ArrowDown", "End");
  await typeCells(page, "=upper(.Name)");
  await expectSetting(designer, "Band", "otherwise", ["upper(.Name)"]);
  await expect(column(page, "Band")).toHaveText(["ADA", "BO", "new", "far"]);

  await cell(rows, 0, 2).click();
  await press(page, "F2", "e", "r", "Escape", "Enter", "!", "Enter");
  await expect(cell(rows, 0, 2)).toHaveText("new!");
  await press(page, "ControlOrMeta+D", "Alt+ArrowUp");
  await expectRows(designer, row(far.when, '"new!"'), row(fresh.when, '"new!"'));
  await press(page, "ControlOrMeta+Z", "ControlOrMeta+Z", "ControlOrMeta+Z");
  await expectRows(designer, fresh, far);

  await press(page, "ControlOrMeta+Home", "Shift+ArrowRight", "ControlOrMeta+X", "ArrowDown", "ControlOrMeta+V");
  await expectRows(designer, row(["", ""], '"new"'), row(fresh.when, '"far"'));
  await press(page, "ArrowUp", "ControlOrMeta+-", "Alt+ArrowRight");
  await expectRows(designer, row(fresh.when.toReversed(), '"far"'));
  await expectSetting(designer, "Band", "inputs", [".Joined", ".Country"]);
  await designer.rightClick(cell(rows, 0, 0), "Delete condition");
  await designer.rightClick(cell(rows, 0, 0), "Insert row above");
  await expectRows(designer, row([""], ""), row(['"NL", "BE"'], '"far"'));
  await segment(page, "Every matching row").click();
  await expectSetting(designer, "Band", "hit", "all");
});

test("5,000 pasted rows and their headings make a table", async ({ designer, page }) => {
  await designer.open([...SHOP, { ...BLANK, class: "Customer" }]);
  await designer.row("Band").click();
  await expect(page.getByText("Nothing uses this rule yet")).toBeVisible();
  await button(page, "Condition 1: Choose").click();
  await page.getByRole("option", { name: /Age/ }).press("Escape");
  const rows = sheet(page);
  await cell(rows, 0, 0).click();
  const lines = Array.from({ length: 5000 }, (_, age) => [age, "NL", `00${age % 7}`, age / 4]);
  await paste(page, [["age", "Country", "Code", "Rate"], ...lines]);
  await expect(page.getByText("5,000 rows")).toBeVisible();
  await press(page, "ControlOrMeta+End");
  await expect(cell(rows, 4999, 3)).toBeInViewport();
  expect(await rows.getByRole("row").count()).toBeLessThan(60);
  await expectSetting(designer, "Band", "inputs", [".Age", ".Country"]);
  const table = await designer.rule("Band");
  expect(table?.outputs).toEqual([".Code", ".Rate"]);
  expect((table?.rows as object[] | undefined)?.[1]).toEqual(row(["1", '"NL"'], '"001"', "0.25"));
  await press(page, "ControlOrMeta+Z");
  await expectRows(designer, row([""], ""));
});

test("faults show at their cells and rows, and the selected record lights its row", async ({ designer, page }) => {
  await openUsed(designer, { ...BAND, rows: [...BAND.rows, row(["60", ""], '"late"')] });
  const rows = sheet(page);
  const lit = rows.locator("tr[aria-current]");
  await expect(rows.locator('tr[data-line="3"]')).toContainText("Row 4 is unreachable");
  await expect(field(page, "rows")).toContainText("There is a gap");
  await expect(lit).toContainText("core");
  await expect(column(page, "Matched at")).toHaveText(["Row 2", "Row 1", "Row 3", "Row 1"]);
  await designer.expectAccessible();
  await designer.drag(rows.locator('tr[data-line="3"] th'), rows.locator('tr[data-line="3"] th'));
  await designer.drag(rows.locator('tr[data-line="3"] th'), rows.locator('tr[data-line="2"] th'));
  await expect(rows).not.toContainText("unreachable");

  await designer.row("Main").click();
  await preview(designer, "rule");
  await column(page, "Name").nth(2).click();
  await designer.rightClick(designer.shape("rule"), "Open rule");
  await expect(lit).toContainText(/senior.*Record 3/);

  await cell(rows, 1, 0).click();
  await typeCells(page, "> 1 +");
  await expect(cell(rows, 1, 0)).toHaveClass(/error/);
  await page.getByRole("tab", { name: /Problems/ }).click();
  await page
    .getByRole("list", { name: "Problems" })
    .getByRole("button", { name: /^Error: A value is missing/ })
    .click();
  await expect(box(page, "Rows: Age, row 2")).toBeFocused();
  await page.emulateMedia({ colorScheme: "dark" });
  await designer.expectAccessible();
});

test("propositions take pasted cells with their headings", async ({ designer, page }) => {
  await designer.open([{ type: "propositions", name: "Cards", issue: "Sales", group: "Cards", items: [] }]);
  await designer.row("Cards").click();
  const items = sheet(page, "Propositions");
  await cell(items, 0, 0).click();
  await paste(page, [
    ["Name", "Value", "End", "Code"],
    ["Gold", 120.5, "2026-12-31", "007"],
    ["Silver", 40, "soon", "8"],
  ]);
  await expectSetting(designer, "Cards", "properties", { Value: "double", Code: "text" });
  await expect(cell(items, 1, 3)).toHaveClass(/error/);
  await designer.expectAccessible();
  await cell(items, 1, 3).click();
  await press(page, "Delete", "ArrowLeft", "ArrowLeft", "Space");
  await button(items, "Code , text").click();
  await box(page, "Name of the property").fill("Tier");
  await page.keyboard.press("Enter");
  await expectSetting(designer, "Cards", "items", [
    { name: "Gold", end: "2026-12-31", values: { Value: 120.5, Tier: "007" } },
    { name: "Silver", active: false, values: { Value: 40, Tier: "8" } },
  ]);
  await select(page.getByRole("combobox", { name: "Type" }), "integer: a whole number");
  await expect(cell(items, 1, 5)).toHaveClass(/numeric/);
  await expectSetting(designer, "Cards", "properties", { Value: "double", Tier: "integer" });
  await button(page, "Add property").click();
  await expect(box(page, "Name of the property")).toHaveValue("Property");
  await page.keyboard.type("Rate");
  await page.keyboard.press("Enter");
  await expectSetting(designer, "Cards", "properties", { Value: "double", Tier: "integer", Rate: "text" });
});
