import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "./harness";

const RULES = [
  { type: "class", name: "Order", properties: { Customer: "text", Amount: "decimal(2)", Note: "text" } },
  {
    type: "data_set",
    name: "Orders",
    class: "Order",
    kind: "inline",
    records: [
      { Customer: "Ada", Amount: 950.5, Note: "Arrived broken" },
      { Customer: "Bo", Amount: 720, Note: "Wrong colour" },
      { Customer: "Cy", Amount: 12, Note: "Late" },
    ],
  },
  { type: "data_set", name: "Seen", class: "Order", kind: "table", keys: ["Customer"] },
  { type: "case_type", name: "Complaint", class: "Order", stages: ["New", "Review", "Resolved"] },
  { type: "activity", name: "Remember", class: "Order", steps: [{ log: ".Customer" }] },
  {
    type: "data_flow",
    name: "Triage",
    parameters: { Least: { type: "integer", default: 10 } },
    shapes: [
      { id: "in", kind: "source", data_set: "Orders" },
      { id: "large", kind: "filter", from: "in", condition: ".Amount >= Param.Least" },
      { id: "open", kind: "destination", from: "large", case: "Complaint" },
      { id: "note", kind: "destination", from: "large", activity: "Remember" },
    ],
  },
];

test("a flow is promoted, gets a value of its own there, and runs there", async ({ designer, page }) => {
  await designer.open(RULES);
  const dialog = page.getByRole("dialog");
  await designer.shape("large").click();
  await page.getByRole("complementary", { name: "Properties" }).getByLabel("Label").fill("Worth a look");
  await designer.menu("File", "Promote…");
  await expect(dialog.getByRole("list", { name: "Changes" })).toBeVisible();
  await dialog.getByRole("button", { name: "Cancel" }).click();
  expect(designer.cli("export", "Triage")).not.toContain("Worth a look");
  await designer.menu("File", "Promote…");
  await expect(dialog.getByRole("list", { name: "Changes" }).getByRole("listitem")).toHaveCount(5);
  expect(designer.cli("targets").trim().split("\n")).toHaveLength(1);
  await designer.expectAccessible();
  await dialog.getByRole("button", { name: "Save and promote to test" }).click();
  await expect(dialog).toBeHidden();
  expect(designer.cli("--target", "test", "export", "Triage")).toContain("Worth a look");

  await page.getByRole("button", { name: "Target: dev" }).click();
  await designer.choose("Values and secrets…");
  await dialog.getByRole("radio", { name: "test" }).click();
  await dialog.getByRole("textbox", { name: "Least" }).fill("lots");
  await page.keyboard.press("Enter");
  await expect(dialog).toContainText("does not fit");
  await dialog.getByRole("textbox", { name: "Least" }).fill("900");
  await dialog.getByRole("button", { name: "Done" }).click();

  await designer.menu("Flow", "Run…");
  await dialog.getByRole("combobox", { name: "Target" }).click();
  await page.getByRole("option", { name: "test" }).click();
  await expect(dialog.getByRole("textbox", { name: "Least" })).toHaveAttribute("placeholder", "900");
  await dialog.getByRole("button", { name: "Run", exact: true }).click();
  await page.getByTestId("run").getByRole("radio", { name: "Log" }).click();
  await expect(page.getByRole("textbox", { name: "Log" })).toHaveValue("Remember: Ada");
  await expect(page.getByRole("button", { name: "Target: test" })).toBeVisible();
  expect(designer.cli("browse", "Complaint")).toBe("");
});

test("a typed password becomes a secret before it is written", async ({ designer, page }) => {
  await designer.open(RULES);
  await designer.row("Seen").click();
  const connection = page.getByRole("textbox", { name: "Connection" });
  await connection.pressSequentially("postgres://ann:tr0ubador@db/shop");
  await expect.poll(async () => (await designer.rule("Seen"))?.connection).toMatch(/SEEN_PASSWORD.@db\/shop$/);
  await connection.blur();
  await expect(connection).toHaveValue(/secret\.SEEN_PASSWORD/);
  await page.keyboard.press("ControlOrMeta+s");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  for (const file of readdirSync(designer.project))
    expect(readFileSync(join(designer.project, file), "latin1")).not.toContain("tr0ub");
  await designer.menu("File", "Values and secrets…");
  const forget = page.getByRole("button", { name: "Forget SEEN_PASSWORD" });
  await expect(forget).toBeVisible();
  await designer.expectAccessible();
  await forget.click();
  await expect(page.getByRole("region", { name: "Secrets" })).toContainText("Not set");
});

test("an activity gets a step that saves", async ({ designer, page }) => {
  await designer.open(RULES);
  await designer.row("Remember").click();
  await page.getByRole("button", { name: "Add step" }).click();
  await designer.choose("Save");
  await page.getByRole("combobox", { name: "To data set" }).click();
  await page.getByRole("option", { name: "Seen" }).click();
  await expect
    .poll(async () => (await designer.rule("Remember"))?.steps)
    .toEqual([{ log: ".Customer" }, { save: "Seen" }]);
  await designer.expectAccessible();
});

test("a case is found, edited, moved on and resolved beside another person", async ({ designer, page }) => {
  await designer.open(RULES);
  designer.cli("run", "Triage");
  await designer.row("Complaint").click();
  const cases = page.getByRole("list", { name: "Cases" }).getByRole("listitem");
  await expect(cases).toHaveCount(3);
  await page.getByRole("searchbox", { name: "Search cases" }).fill("colour");
  await expect(cases).toHaveCount(1);
  await cases.click();
  await page.getByRole("searchbox", { name: "Search cases" }).clear();
  const form = page.getByRole("form", { name: "Case C-2" });
  await form.getByLabel("Amount").fill("700.25");
  await designer.expectAccessible();

  const id = await designer.call("resolve", { rule_type: "case_type", name: "Complaint" });
  const seen = await designer.call("get_case", { id, case: "C-2" });
  await designer.call("change_case", { id, seen, changes: { Amount: 1, Note: "Called back" } });
  await form.getByRole("button", { name: "Move to Review" }).click();
  await expect(form.getByRole("alert")).toContainText("in the meantime");
  await expect(form.getByLabel("Note")).toHaveValue("Called back");
  await form.getByRole("button", { name: "Move to Review" }).click();
  await expect(cases.filter({ hasText: "C-2" })).toContainText("Review");
  await form.getByRole("button", { name: "Resolve" }).click();
  await expect(cases).toHaveCount(2);
  const stored = JSON.parse(designer.cli("browse", "Complaint").split("\n")[1] ?? "");
  expect(stored).toMatchObject({ Stage: "Resolved", Amount: 700.25, Note: "Called back" });
  await page.getByRole("radio", { name: "Settings" }).click();
  await designer.expectAccessible();
});

test("a list in a case is edited in the inbox", async ({ designer, page }) => {
  const [, orders, ...others] = RULES;
  const properties = { Customer: "text", Amount: "decimal(2)", Note: "text", Tags: "list(text)" };
  await designer.open([{ type: "class", name: "Order", properties }, { ...orders }, ...others]);
  designer.cli("run", "Triage");
  await designer.row("Complaint").click();
  await page.getByRole("list", { name: "Cases" }).getByRole("listitem").filter({ hasText: "C-1" }).click();
  const form = page.getByRole("form", { name: "Case C-1" });
  await form.getByRole("button", { name: /0 items/ }).click();
  await page.getByRole("button", { name: "Add record" }).click();
  await page.getByRole("textbox", { name: "Item of record 1" }).fill("urgent");
  await page.keyboard.press("Escape");
  await form.getByRole("button", { name: "Save case" }).click();
  await expect(page.getByTestId("toasts")).toContainText("Saved C-1");
  expect(JSON.parse(designer.cli("browse", "Complaint").split("\n")[0] ?? "").Tags).toEqual(["urgent"]);
});
