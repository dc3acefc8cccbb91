import { readFileSync } from "node:fs";
import { box, button, column, field, pick, segment } from "./fields";
import { expect, test } from "./harness";
import { cell, expectSetting, openUsed, paste, sheet, typeCells } from "./sheets";

test("a tree is built, reordered and lit", async ({ designer, page }) => {
  const minor = { when: ".Age < 18", set: { ".Offer": '"none"' } };
  await openUsed(designer, {
    type: "decision_tree",
    name: "Offer",
    branches: [minor, { set: { ".Offer": '"basic"' } }],
  });
  await button(page, "Split branch 2").click();
  await pick(button(page, "Add condition"), "Country");
  await page.keyboard.type("NL");
  await pick(button(page, "Add property"), "Offer");
  await box(page, "Value of .Offer").fill('"local"');
  const inner = [{ when: '.Country == "NL"', set: { ".Offer": '"local"' } }, { set: { ".Offer": '"basic"' } }];
  await expectSetting(designer, "Offer", "branches", [minor, { branches: inner }]);
  await expect(column(page, "Matched at")).toHaveText(["Branch 2.1", "Branch 1", "Branch 2.1", "Branch 1"]);
  await expect(field(page, "branches/1/branches/0")).toHaveAttribute("aria-current", "true");
  await designer.expectAccessible();
  await column(page, "Name").nth(1).click();
  await expect(field(page, "branches/0")).toContainText("Record 2");

  await button(page, "Move branch 1").press("ArrowDown");
  await expect(field(page, "branches/1")).toContainText("unreachable");
  await button(page, "Move branch 2").press("ArrowRight");
  await expectSetting(designer, "Offer", "branches", [{ branches: [...inner, minor] }]);
});

test("a scorecard shows its range and the selected record's score", async ({ designer, page }) => {
  await openUsed(designer, { type: "scorecard", name: "Risk", predictors: [] });
  await pick(button(page, "Add predictor"), "Age");
  const bins = sheet(page, "Bins of Age");
  await cell(bins, 0, 0).click();
  await paste(page, [
    ["0-24", -5],
    ["25+", 10],
    ["30", 1],
  ]);
  await expect(cell(bins, 2, 0)).toHaveAttribute("title", /unreachable/);
  await box(page, "Weight of Age").fill("1.5");
  await cell(sheet(page, "Segments"), 0, 0).click();
  await typeCells(page, ">= 10", "safe");
  const range = page.getByRole("region", { name: "Possible scores" });
  await expect(range).toContainText("-7.5 to 15");
  await expect(range).toContainText("Record 1 scores 15, which is safe.");
  await designer.expectAccessible();
  await segment(page, "Highest").click();
  await expectSetting(designer, "Risk", "combine", "max");
});

test("a predictive model lists the fields of its file", async ({ designer, page }) => {
  await openUsed(designer, { type: "predictive_model", name: "Churn", path: "" });
  const choose = async (opener: string, buffer: Buffer): Promise<void> => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, opener).click()]);
    await chooser.setFiles({ name: "churn.pmml", mimeType: "text/xml", buffer });
  };
  await choose("Choose a PMML file…", Buffer.from("<html/>"));
  await expect(field(page, "path").getByRole("alert")).toContainText("PMML");
  await choose("Choose another…", readFileSync("tests/fixtures/pmml/logistic.pmml"));
  await expect(field(page, "path")).toContainText("sets Propensity");
  await expect(field(page, "inputs/Age")).not.toContainText("needs a value");
  await expect(field(page, "inputs/Income")).toContainText("needs a value");
  await designer.expectAccessible();
  const values = { Income: ".Age * 1000", Visits: "2", Region: '"North"', Member: "true" };
  for (const [name, value] of Object.entries(values)) await box(page, `Value of ${name}`).fill(value);
  await expect(column(page, "Propensity").first()).toHaveText(/^0\.\d+/);

  const outside = designer.write("../far.pmml", designer.read("data/churn.pmml"));
  expect(await designer.call("place_file", { path: outside })).toBeNull();
  expect(await designer.call("place_file", { path: outside, copy_in: true })).toBe("data/far.pmml");
});
