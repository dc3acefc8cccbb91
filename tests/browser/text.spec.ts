import { box, button, field, segment } from "./fields";
import { expect, test } from "./harness";
import { expectSetting } from "./sheets";

const EXAMPLES = [
  ...["refund me", "a refund please", "refund the fee", "I want a refund"].map((Text) => ({ Text, Intent: "Refund" })),
  ...["cancel it", "cancel today", "please cancel", "I want to cancel"].map((Text) => ({ Text, Intent: "Cancel" })),
];

test("an analyzer is edited without JSON, and marks a text as it is typed", async ({ designer, page }) => {
  await designer.open([
    { type: "class", name: "Example", properties: { Text: "text", Intent: "text" } },
    { type: "data_set", name: "Examples", class: "Example", kind: "inline", records: EXAMPLES },
    { type: "text_analyzer", name: "Mail", intents: { data_set: "Examples", text: ".Text", label: ".Intent" } },
  ]);
  await designer.row("Mail").click();
  await button(page, "Add topic").click();
  await box(field(page, "topics/0"), "Name").fill("Billing");
  await box(page, "Any of").fill("bill, direct debit");
  await expectSetting(designer, "Mail", "topics", [{ name: "Billing", should: ["bill", "direct debit"] }]);

  const trial = page.getByRole("region", { name: "Try it" });
  await box(trial, "Text to try").fill("😡 Awful <b>bill</b>. Refund €20 on AC-123456");
  await expect(trial.locator("mark")).toHaveText(["bill Billing", "€20 Money"]);
  await expect(trial.getByRole("definition")).toHaveText([/^negative/, "Billing", /^Refund/, /./]);
  await designer.expectAccessible();

  await segment(page, /^Entities/).click();
  await button(page, "Add entity").click();
  await box(page, "Pattern").fill("AC-[0-9");
  await expect(field(page, "entities/0/pattern")).toContainText("unclosed character class");
  await box(page, "Pattern").fill("AC-[0-9]{6}");
  await expect(trial.locator("mark").last()).toHaveText("AC-123456 Entity 1");

  await segment(page, "Intents").click();
  await expect(page.getByRole("region", { name: "Accuracy" })).toContainText("100% right on 2 held-out examples");
  await page.emulateMedia({ colorScheme: "dark" });
  await designer.expectAccessible();
});
