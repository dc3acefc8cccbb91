/** Does every step of docs/tutorial.md. `npm run tutorial` also takes its pictures, and the README's. */

import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { entry } from "./canvas";
import { box, button, column, list, pick } from "./fields";
import { type Designer, expect, test } from "./harness";
import { cell, paste, sheet, typeCells } from "./sheets";

const PICTURES = process.env.FLOWLOOM_PICTURES;

async function picture(page: Page, name: string): Promise<void> {
  if (PICTURES === undefined) return;
  await page.mouse.move(420, 2);
  await expect(page.getByRole("progressbar")).toHaveCount(0);
  await page.waitForTimeout(1000);
  await page.screenshot({ path: join(PICTURES, `${name}.png`) });
}

/** The cells of the page's table of cards, which the reader copies. */
function cards(): string[][] {
  const [table = ""] = /^\| Name .*(\n\|.*)+/m.exec(readFileSync("docs/tutorial.md", "utf8")) ?? [];
  return table
    .split("\n")
    .toSpliced(1, 1)
    .map((line) => line.match(/\w+/g) ?? []);
}

async function create({ page }: Designer, opener: string, label: string): Promise<void> {
  await button(page, opener).click();
  await page.getByRole("dialog").getByLabel("Label").fill(label);
  await button(page.getByRole("dialog"), "Create").click();
}

test("the tutorial leads from a CSV file to a served decision", async ({ designer, page }) => {
  await test.step("add the file", async () => {
    await designer.serve();
    await page.getByRole("button", { name: "New project" }).click();
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Choose a file").click()]);
    await chooser.setFiles("docs/tutorial/customers.csv");
    await expect(column(page, "Name").first()).toHaveText("Ada Winter");
    await picture(page, "tutorial/file");
  });

  await test.step("keep those who agreed", async () => {
    await entry(designer, "Filter").click();
    await pick(button(page, "Add condition"), "Consent");
    await expect(page.getByRole("radiogroup", { name: "Records shown" })).toHaveText(/Output\s*8\s*Otherwise\s*2/);
    await picture(page, "tutorial/filter");
  });

  await test.step("list the offers", async () => {
    await entry(designer, "Strategy").click();
    await create(designer, "New strategy", "Best card");
    await box(page, "Subject").fill(".ID");
    await button(page, "Add Propositions").click();
    await create(designer, "New propositions", "Cards");
    await cell(sheet(page, "Propositions"), 0, 0).click();
    await paste(page, cards());
    await expect(cell(sheet(page, "Propositions"), 2, 0)).toHaveText("Basic");
    await picture(page, "tutorial/offers");
  });

  await test.step("choose the best", async () => {
    await designer.row("Best card").click();
    await entry(designer, "Filter").click();
    await box(page, "Label").fill("Qualifies");
    await box(page, "Condition").fill("Primary.Age >= .MinAge && Primary.Income >= .MinIncome");
    await entry(designer, "Prioritize").click();
    await box(page, "By").fill(".Value");
    await box(page, "Keep the top").fill("1");
    await button(page.getByRole("banner"), "Decide").click();
    await expect(column(page, "Name").first()).toHaveText("Gold");
    await picture(page, "tutorial/strategy");
  });

  await test.step("ask why", async () => {
    await page.getByRole("tab", { name: "Why?" }).click();
    await box(page, "Find a record").fill("Bo Lindgren");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("list", { name: "Offers" })).toContainText("Primary.Age (19) is not ≥ MinAge (25)");
    await picture(page, "tutorial/why");
  });

  await test.step("keep it as a test", async () => {
    await button(page.getByRole("banner"), "Decide").click();
    await button(page, "Save as test").click();
    await expect(designer.shape("results")).toContainText("1 test passes");
    await picture(page, "tutorial/test");
    await button(page, "Dismiss").click();
  });

  await test.step("serve it", async () => {
    await create(designer, "Create a rule", "Card offer");
    await entry(designer, "Strategy").click();
    await pick(list(page, "Strategy"), "BestCard");
    await page.getByRole("tab", { name: "Try it" }).click();
    for (const [name, value] of Object.entries({ ID: "c11", Age: "30", Income: "35000" })) {
      await box(page, name).fill(value);
    }
    await button(page, "Send").click();
    await expect(column(page, "Name", "Reply")).toHaveText(["Silver"]);
    await picture(page, "tutorial/serve");

    await button(page, "Copy the curl line").click();
    const line = await page.evaluate(() => navigator.clipboard.readText());
    expect(line).toContain("/rules/New%20project/dev/CardOffer");
    const reply = execSync(line, { encoding: "utf8", stdio: "pipe", env: { ...process.env, no_proxy: "*" } });
    expect(JSON.parse(reply)).toMatchObject({ records: [{ Name: "Silver", SubjectID: "c11", Rank: 1 }] });
  });

  await test.step("go on drawing for the file's customers", async () => {
    await designer.row("Best card", "Strategies").click();
    await button(page.getByRole("banner"), "Decide").click();
    await expect(column(page, "SubjectID")).toHaveText(["c1", "c2", "c4", "c6", "c8", "c9", "c10"]);
  });

  await test.step("see the test notice a changed card", async () => {
    await designer.row("Cards").click();
    await cell(sheet(page, "Propositions"), 0, 4).click();
    await typeCells(page, "1");
    await page.keyboard.press("Control+s");
    await expect(designer.row("Best card", "Strategies").getByRole("img", { name: "1 test fails" })).toBeVisible();
  });
});

test("the README's picture shows a flow that has run, and a Merge's records", async ({ designer, page }) => {
  test.skip(PICTURES === undefined, "It only takes a picture.");
  await designer.serve();
  await page.getByRole("button", { name: "Order desk" }).click();
  await button(page.getByRole("banner"), "Run").click();
  await button(page.getByRole("dialog"), "Run").click();
  await expect(page.getByTestId("counts").first()).toContainText("120");
  await designer.rightClick(page.getByTestId("canvas").getByText("Add customer"), "Preview");
  await expect(column(page, "Tier").first()).toBeVisible();
  await picture(page, "designer");
});
