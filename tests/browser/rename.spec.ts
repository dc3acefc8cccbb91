import type { Locator, Page } from "@playwright/test";
import { box, button } from "./fields";
import { type Designer, expect, type RuleJson, test } from "./harness";

const FILES = { "people.csv": "id,age,age_band\np1,70,high\np2,15,low\n" };

const RULES: RuleJson[] = [
  { type: "class", name: "Person", properties: { id: "text", age: "integer", age_band: "text" } },
  { type: "class", name: "Lead", properties: { id: "text", age: "integer", months: "integer" } },
  { type: "data_set", name: "People", class: "Person", kind: "file", path: "people.csv" },
  { type: "when", name: "IsAdult", class: "Person", condition: '.age >= 18 && .age_band != "age"' },
  {
    type: "data_flow",
    name: "Adults",
    shapes: [
      { id: "in", kind: "source", data_set: "People" },
      { id: "adults", kind: "filter", from: "in", condition: 'when("IsAdult")' },
      { id: "count", kind: "set", from: "adults", set: { ".span": ".age * 12" } },
      { id: "lead", kind: "convert", from: "count", to: "Lead", set: { ".months": ".span" } },
      { id: "out", kind: "destination", from: "lead" },
    ],
  },
];

const dialogOf = (page: Page): Locator => page.getByRole("dialog");
const column = (page: Page, name: string): Locator => page.getByRole("columnheader", { name: `${name} integer` });
const setOf = async (designer: Designer, id: string): Promise<unknown> =>
  (await designer.rule("Adults"))?.shapes?.find((shape) => shape.id === id)?.set;

test("a property is renamed from its column, after a look at what that breaks, and one undo takes it back", async ({
  designer,
  page,
}) => {
  await designer.open(RULES, FILES);
  const before = await designer.rules();
  await designer.rightClick(designer.shape("count"), "Preview");
  await designer.rightClick(column(page, "age"), "Rename…");
  const dialog = dialogOf(page);
  await box(page, "New name").fill("age_band");
  await expect(dialog.getByRole("alert")).toContainText("The name age_band is taken");
  await box(page, "New name").fill("Age in years");
  await expect(dialog.getByRole("list", { name: "Warnings" })).toContainText("no longer fill the property age of Lead");
  await expect(dialog.getByRole("list", { name: "Changes" }).getByRole("listitem")).toHaveCount(3);
  await expect(dialog).toContainText("People keeps its column age.");
  await designer.expectAccessible();
  await dialog.getByRole("switch", { name: "Rename the matches too" }).click();
  await expect(dialog.getByRole("list", { name: "Warnings" })).toBeHidden();
  await button(page, "Rename").click();

  await expect(column(page, "Age in years")).toBeVisible();
  await expect(page.locator('td[data-column="Age in years"]')).toHaveText(["70"]);
  expect((await designer.rule("IsAdult"))?.condition).toBe('.`Age in years` >= 18 && .age_band != "age"');
  await designer.menu("Edit", "Undo");
  await expect.poll(() => designer.rules()).toEqual(before);
  await expect(column(page, "age")).toBeVisible();

  // Saving one of its rules saves the whole rename.
  await designer.menu("Edit", "Redo");
  await designer.rightClick(designer.row("Lead"), "Save");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  expect(JSON.parse(designer.cli("run", "Adults"))).toEqual({ id: "p1", "Age in years": 70, months: 840 });
});

test("rules and properties are renamed where their names are, by keyboard", async ({ designer, page }) => {
  await designer.open(RULES, FILES);
  await designer.row("IsAdult").press("F2");
  await expect(box(page, "New name")).toBeFocused();
  await page.keyboard.type("IsGrown\n");
  await expect(designer.row("IsGrown")).toBeVisible();

  await designer.shape("count").click();
  await page.getByRole("combobox", { name: "Property 1" }).press("F2");
  await expect(box(page, "New name")).toBeFocused();
  await page.keyboard.type("lived\n");
  await expect.poll(() => setOf(designer, "lead")).toEqual({ ".months": ".lived" });

  await designer.row("Lead").click();
  await box(page, "Name 3").fill("length");
  await page.keyboard.press("Enter");
  await button(page, "Rename").click();
  await expect.poll(() => setOf(designer, "lead")).toEqual({ ".length": ".lived" });
  await box(page, "Identifier").fill("Prospect");
  await page.keyboard.press("Enter");
  await button(page, "Rename").click();
  await expect(designer.row("Prospect")).toBeVisible();

  // A copy of a renamed flow has runs of its own.
  await designer.rightClick(designer.row("Adults"), "Rename…");
  await box(page, "New name").fill("Grown");
  await page.keyboard.press("Enter");
  await designer.rightClick(designer.row("Grown"), "Duplicate");
  await expect(designer.row("GrownCopy")).toBeVisible();
  await designer.menu("File", "Save");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  expect((await designer.rule("GrownCopy"))?.stored_as).toBeUndefined();
  expect(JSON.parse(designer.cli("run", "Grown"))).toEqual({ id: "p1", age: 70, length: 840 });
});

test("Find uses leads to the field, and deleting a rule in use lists its users first", async ({ designer, page }) => {
  await designer.open(RULES, FILES);
  await designer.row("Person").click();
  await box(page, "Name 2").press("Shift+F2");
  const uses = page.getByRole("list", { name: "Uses" }).getByRole("button");
  await expect(uses).toHaveText([/Declared/, /\.age \* 12/, /\.age >= 18/, /Matched with the property age of Lead/]);
  await designer.expectAccessible();
  await uses.nth(1).click();
  await expect(page.locator('[data-field="set/.span"] .cm-content')).toBeFocused();

  await designer.rightClick(designer.row("IsAdult"), "Delete");
  await expect(dialogOf(page).getByRole("list", { name: "Users" })).toContainText('when("IsAdult")');
  await button(page, "Cancel").click();
  expect(await designer.rule("IsAdult")).toBeDefined();
  await designer.rightClick(designer.row("IsAdult"), "Delete");
  await button(page, "Delete anyway").click();
  await expect.poll(() => designer.rule("IsAdult")).toBeUndefined();
});
