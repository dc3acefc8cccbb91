import { box, button, column, field, line, list, pick, preview, SHOP, select } from "./fields";
import { expect, test } from "./harness";

test("a class inherits, and its properties are added, typed, renamed and moved", async ({ designer, page }) => {
  await designer.open([...SHOP, { type: "class", name: "Refund", properties: { Reason: "text" } }]);
  await designer.row("Refund").click();
  await pick(list(page, "Extends"), "Order");
  await expect(page.locator(".inherited")).toHaveText([/ID/, /Amount/]);
  await button(page, "Add property").click();
  await expect(box(page, "Name 2")).toBeFocused();
  await page.keyboard.type("2020");
  await pick(list(page, "Type of 2020"), "list(Account)");
  await box(page, "Name 1").fill("2020");
  await expect(page.getByText("Another row has this name.")).toBeVisible();
  await box(page, "Name 1").fill("Why");
  await page.keyboard.press("Enter");
  const exported = async () =>
    (await designer.call<string>("export", { folder: false, samples: false })).replace(/\s/g, "");
  await expect.poll(exported).toContain('{"Why":"text","2020":"list(Account)"}');
  await designer.drag(
    button(page, "Move 2020"),
    page.locator(".inherited").last().locator("xpath=following-sibling::*[1]"),
  );
  await expect.poll(exported).toContain('{"2020":"list(Account)","Why":"text"}');
  await designer.expectAccessible();
});

test("a data set is typed in, read from a file, or made up", async ({ designer, page }) => {
  await designer.open(SHOP, { "prices.csv": "Item;Price\nTea;2,50\nJam;1.200,10\n" });
  await designer.row("Orders").click();
  await box(page, "Amount of record 1").fill("12345678901234567.89");
  await button(page, "Remove record 2").click();
  await page.evaluate(() => navigator.clipboard.writeText("ID\tAmount\n9\t0.10\n"));
  await box(page, "ID of record 1").press("ControlOrMeta+v");
  await expect(column(page, "Amount")).toHaveText(["12345678901234567.89", "7.00", "0.10"]);
  await designer.expectAccessible();

  await select(list(page, "Kind"), "Monte Carlo");
  await button(page.getByRole("dialog"), "Change").click();
  await field(page, "count").getByRole("textbox").fill("150");
  await pick(button(page, "Add generator"), "ID");
  await expect(column(page, "ID").first()).toHaveText("1");
  await button(page, "Next page").click();
  await expect(column(page, "ID").first()).toHaveText("101");
  await expect(button(page, "Next page")).toBeDisabled();
  await designer.expectAccessible();
  await button(page, "Previous page").click();

  await select(list(field(page, "kind"), "Kind"), "File");
  await box(page, "Path").fill("prices.csv");
  await button(page, "Detect from file").click();
  await expect(column(page, "Price")).toHaveText(["2.50", "1200.10"]);
  const chooser = page.waitForEvent("filechooser");
  await button(page, "Choose…").click();
  await (await chooser).setFiles({
    name: "more.csv",
    mimeType: "text/csv",
    buffer: Buffer.from("Price,Item,Extra\n3.25,Rye,x\n"),
  });
  await expect(column(page, "Price")).toHaveText(["3.25"]);
  await expect(column(page, "Extra")).toHaveCount(0);
  expect(await designer.rules()).toHaveLength(SHOP.length + 1);
  await designer.expectAccessible();
});

test("a table is browsed and migrated, and a store gets keys and a time to live", async ({ designer, page }) => {
  const table = { type: "data_set", name: "Kept", class: "Order", kind: "table", keys: ["ID"] };
  const store = { type: "data_set", name: "Cache", class: "Contact", kind: "store" };
  await designer.open([...SHOP, table, store, line("Orders", [], { data_set: "Kept" })]);
  designer.cli("run", "Main");
  await designer.row("Order", "Classes").click();
  await pick(list(page, "Type of Amount"), "integer");

  await designer.row("Kept").click();
  await page
    .locator(".form")
    .getByRole("button", { name: /Migrate/ })
    .click();
  await expect(page.getByRole("dialog")).toContainText("Amount");
  await button(page.getByRole("dialog"), "Migrate").click();
  await expect(column(page, "Amount")).toHaveText(["20", "7"]);

  await designer.row("Cache").click();
  await pick(field(page, "keys").getByRole("button", { name: /^Add/ }), "name");
  await box(page, "Time to live").fill("12");
  await expect(list(page, "Unit of Time to live")).toHaveText("days");
  await box(page, "Time to live").fill("3h");
  await box(page, "Time to live").fill("");
  await box(page, "Time to live").fill("12");
  await expect.poll(() => designer.rule("Cache")).toMatchObject({ keys: ["name"], ttl: "12h" });
  await expect(page.getByTestId("preview")).toContainText("No records");
});

test("a report shows its result as it is built", async ({ designer, page }) => {
  await designer.open([...SHOP, { type: "report", name: "ByCountry", data_set: "" }]);
  await designer.row("ByCountry").click();
  await pick(list(page, "Data set"), "Customers");
  await pick(button(page, "Add condition"), "Age");
  await select(list(page, "Operator 1"), "is more than");
  await box(page, "Value 1").fill("0");
  await pick(field(page, "group_by").getByRole("button", { name: /^Add/ }), "Country");
  await pick(button(page, "Add property"), "Years");
  await box(page, "Value of .Years").fill("sum(.Age)");
  await pick(field(page, "sort").getByRole("button", { name: /^Add/ }), "Years");
  await expect(column(page, "Years")).toHaveText(["17", "88"]);
  await designer.expectAccessible();
});

test("a transform's seven steps nest and move, and a when rule takes a parameter", async ({ designer, page }) => {
  const rules = [
    { type: "when", name: "IsOld", class: "Customer", condition: "" },
    { type: "data_transform", name: "Tidy", class: "Customer", steps: [] },
    { type: "data_transform", name: "Shout", class: "Customer", steps: [{ set: { ".Name": "upper(.Name)" } }] },
  ];
  await designer.open([...SHOP, ...rules, line("Customers", [{ id: "tidy", kind: "data_transform", rule: "Tidy" }])]);
  await preview(designer, "tidy");
  await designer.row("IsOld").click();
  await button(page, "Add parameter").click();
  await box(page, "Name 1").fill("From");
  await pick(list(page, "Type of From"), "integer");
  await box(page, "Default of From").fill("50");
  await box(page, "Condition").fill(".Age >= Param.From");

  await designer.row("Tidy").click();
  const add = async (step: string, within = "steps"): Promise<void> => {
    await button(field(page, within), "Add step").last().click();
    await designer.choose(step);
  };
  await add("When");
  await box(page, "Condition").fill('when("IsOld")');
  await add("Apply a transform");
  await pick(list(page, "Transform"), "Shout");
  await expect(column(page, "Name")).toHaveText(["ADA", "BO", "CY", "DI"]);
  await button(page, "Move step 2").press("ArrowRight");
  await expect(column(page, "Name")).toHaveText(["Ada", "Bo", "CY", "Di"]);
  await expect(button(page, "Move step 1.1")).toBeFocused();
  // The condition's value takes a line, which can push the gap out of sight.
  await expect(field(page, "steps/0").getByText("Record 1")).toBeVisible();
  const gap = button(field(page, "steps/0/otherwise"), "Add step");
  await gap.scrollIntoViewIfNeeded();
  await designer.drag(button(page, "Move step 1.1"), gap);
  await expect(column(page, "Name")).toHaveText(["ADA", "BO", "Cy", "DI"]);

  await add("Append to a list");
  await pick(list(field(page, "steps/1"), "List"), "Accounts");
  await pick(button(field(page, "steps/1"), "Add property"), "Balance");
  await box(page, "Value of .Balance").fill("5");
  await add("Remove");
  await pick(list(field(page, "steps/2"), "Property"), "Accounts");
  await box(page, "Only the items where").fill(".Balance < 0");
  await add("Sort a list");
  await pick(list(field(page, "steps/3"), "List"), "Accounts");
  await pick(button(page, "Add to By"), "Balance");
  await add("For each");
  await pick(list(field(page, "steps/4"), "List"), "Accounts");
  await add("Set", "steps/4/do");
  await pick(button(field(page, "steps/4"), "Add property"), "Kind");
  await box(page, "Value of .Kind").fill("Primary.Country");
  await expect(page.getByTestId("preview").getByRole("status")).toHaveCount(0);
  await column(page, "Accounts").first().getByRole("button").click();
  await expect(page.getByRole("dialog").locator("tbody td")).toHaveText(["NL", "5.00", "NL", "10.50"]);
  await page.keyboard.press("Escape");
  await designer.expectAccessible();
});

test("the project orders its rulesets and locks a version, whose rules are then read-only", async ({
  designer,
  page,
}) => {
  const old = { type: "when", name: "Old", class: "Customer", ruleset: "Base:01-01-01", condition: ".Age > 1" };
  await designer.open([...SHOP, old, { type: "project", name: "Settings" }]);
  await designer.row("Settings").click();
  await box(page, "Client").fill("Acme");
  await pick(button(page, "Add to Ruleset order"), "Main");
  await pick(button(page, "Add to Ruleset order"), "Base");
  await button(page, "Move Ruleset order 2").press("ArrowUp");
  await pick(button(page, "Add to Locked versions"), "Base:01-01-01");
  await expect
    .poll(() => designer.rule("Settings"))
    .toMatchObject({ client: "Acme", rulesets: ["Base", "Main"], locked: ["Base:01-01-01"] });
  await designer.row("Old").click();
  await expect(box(page, "Value 1")).toBeDisabled();
  await expect(page.getByRole("main")).toContainText(/Base:01-01-01.*locked/);
});
