import { box, button, list, pick, segment, select } from "./fields";
import { expect, test } from "./harness";
import { expectSetting } from "./sheets";
import { LEARNING, teach } from "./visitors";

test("a new model leaves identifiers and contact details unticked", async ({ designer, page }) => {
  await designer.open(LEARNING.filter(({ name }) => name === "Visitor"));
  await designer.menu("File", "Create…");
  await select(list(page.getByRole("dialog"), "Type"), "Adaptive model");
  await select(list(page.getByRole("dialog"), "Apply to"), "Visitor");
  await box(page, "Label").fill("Taste");
  await page.keyboard.press("Enter");
  await expectSetting(designer, "Taste", "predictors", [".Age", ".Country", ".Visits"]);
  await expect(page.getByRole("checkbox", { name: "Email contact detail" })).not.toBeChecked();
  await page.getByRole("checkbox", { name: "Country" }).uncheck();
  await pick(button(page, "Add to Outcomes that are a success"), "Bought");
  await expectSetting(designer, "Taste", "predictors", [".Age", ".Visits"]);
  await expectSetting(designer, "Taste", "positive", ["Clicked", "Bought"]);
  await designer.expectAccessible();
  await segment(page, "Report").click();
  await expect(page.getByText("Nothing has been learned yet")).toBeVisible();
});

test("the report shows what the responses taught", async ({ designer, page }) => {
  await designer.open(LEARNING);
  teach(designer, 300);
  await designer.row("Clicks").click();
  await segment(page, "Report").click();
  const rates = page.getByRole("region", { name: "Success rate by proposition" }).getByRole("button");
  await expect(rates).toHaveText([/^Gold.*270 responses/, /^<b>Student<\/b>.*270 responses/]);
  const model = page.getByRole("region", { name: "Model of Gold" });
  await expect(model).toContainText("Viewed 30");
  await expect(model.getByRole("img", { name: /^AUC over time: 0\.\d+ after/ })).toBeVisible();
  await expect(model.getByRole("img", { name: /^Calibration: .* observed/ })).toBeVisible();
  await expect(model.getByRole("button").first()).toContainText("Age");
  await model.getByRole("button", { name: /^Country/ }).click();
  await expect(model.getByRole("table", { name: "Bins of Country" })).toContainText("NL");
  await designer.expectAccessible();
  await rates.last().click();
  await expect(page.getByRole("region", { name: "Model of <b>Student</b>" })).toBeVisible();
  await page.emulateMedia({ colorScheme: "dark" });
  await designer.expectAccessible();
});
