import { box, button, column, field, line, list, pick, preview, SHOP, segment, select, shapeIn } from "./fields";
import { expect, test } from "./harness";

test("a condition is built from rows or typed, and the two stay in step", async ({ designer, page }) => {
  await designer.open([...SHOP, line("Customers", [{ id: "keep", kind: "filter", condition: "" }])]);
  await preview(designer, "keep");
  await pick(button(page, "Add condition"), "Country");
  await page.keyboard.type("NL");
  await expect(box(page, "Condition")).toHaveText('.Country == "NL"');
  await expect(column(page, "Name")).toHaveText(["Ada", "Cy"]);

  await pick(button(page, "Add condition"), "Joined");
  await select(list(page, "Operator 2"), "is after");
  await box(page, "Value 2").fill("2025-01-01");
  await expect(column(page, "Name")).toHaveText(["Cy"]);
  await segment(page, "Any of these").click();
  await expect(box(page, "Condition")).toHaveText('.Country == "NL" || .Joined > date("2025-01-01")');
  await segment(page, /Otherwise/).click();
  await expect(column(page, "Name")).toHaveText(["Di"]);
  await designer.expectAccessible();

  await box(page, "Condition").fill('.Country in ["BE", "DE"]');
  await expect(list(page, "Operator 1")).toHaveText("is one of");
  await expect(box(page, "Value 1")).toHaveValue("BE, DE");
  await expect(column(page, "Name")).toHaveText(["Ada", "Cy"]);
});

test("a mistyped property is underlined, found from Problems and fixed in one click", async ({ designer, page }) => {
  await designer.open([
    ...SHOP,
    line("Customers", [{ id: "keep", kind: "filter", condition: ".Agee >= 18", colour: "red" }]),
  ]);
  await page.getByRole("tab", { name: /Problems/ }).click();
  await page.getByRole("list", { name: "Problems" }).getByText(/Agee/).click();
  await expect(box(page, "Condition")).toBeFocused();
  await expect(box(page, "Condition").locator(".underline")).toContainText("Agee");
  await expect(field(page, "condition").getByRole("button", { name: /Change to/ })).toBeVisible();
  await page.keyboard.press("ControlOrMeta+.");
  await expect.poll(() => shapeIn(designer, "keep")).toMatchObject({ condition: ".Age >= 18", colour: "red" });
  await button(field(page, "colour"), "Remove colour").click();
  await box(page, "Label").pressSequentially("Adults");
  await expect.poll(() => shapeIn(designer, "keep")).toMatchObject({ label: "Adults" });
  await page.keyboard.press("ControlOrMeta+z");
  await expect
    .poll(() => shapeIn(designer, "keep"))
    .toEqual({ id: "keep", kind: "filter", from: "in", condition: ".Age >= 18" });
});

test("Set completes names, shows values, and keeps its rows in order", async ({ designer, page }) => {
  await designer.open([...SHOP, line("Customers", [{ id: "set", kind: "set", set: {} }])]);
  await preview(designer, "set");
  await pick(button(page, "Add property"), "Next");
  await expect(box(page, "Value of .Next")).toBeFocused();
  await page.keyboard.type(".Ag");
  await page.getByRole("option", { name: /Age.*integer/ }).click();
  await page.keyboard.type(" + 1");
  await expect(column(page, "Next")).toHaveText(["37", "18", "53", "1"]);
  await expect(page.getByRole("img", { name: "Changed here" })).toHaveCount(1);
  await column(page, "Name").nth(2).click();
  await expect(field(page, "set/.Next").locator("output")).toHaveText("53");

  await pick(button(page, "Add property"), "Age");
  await box(page, "Value of .Age").fill("100");
  await button(page, "Move .Age").press("ArrowUp");
  await expect(column(page, "Next")).toHaveText(["101", "101", "101", "101"]);
  await expect(field(page, "set/.Next").locator("output")).toHaveText("101");
  await pick(list(page, "Property 2"), "Later");
  await list(page, "Property 1").click();
  await page.keyboard.type("Later");
  await page.getByRole("option", { name: "Later already has a row" }).click();
  await expect
    .poll(async () => JSON.stringify((await shapeIn(designer, "set"))?.set))
    .toBe('{".Age":"100",".Later":".Age + 1"}');
  await designer.expectAccessible();
});

test("Merge and Compose match by name, and Merge counts its matches", async ({ designer, page }) => {
  const flow = line("Customers", [
    { id: "compose", kind: "compose", secondary: "orders", on: {}, into: "" },
    { id: "merge", kind: "merge", secondary: "orders", on: {} },
  ]);
  flow.shapes?.push({ id: "orders", kind: "source" });
  await designer.open([...SHOP, flow]);
  await designer.shape("orders").click();
  await expect(segment(page, "Abstract")).toHaveCount(0);
  await pick(list(page, "Data set"), "Orders");
  await preview(designer, "compose");
  await button(field(page, "on"), "Match by name").click();
  await pick(field(page, "into").getByRole("combobox"), "Orders");
  await expect(column(page, "Orders")).toHaveText(["2 items", "0 items", "1 item", "0 items"]);
  await column(page, "Orders").first().getByRole("button").click();
  await expect(page.getByRole("dialog", { name: "Orders" }).getByRole("cell", { name: "5.25" })).toBeVisible();
  await page.keyboard.press("Escape");

  await preview(designer, "merge");
  await pick(button(page, "Add key"), "ID");
  await expect(column(page, "Amount")).toHaveText(["20.00", "5.25", "null", "7.00", "null"]);
  await expect(page.getByTestId("preview")).toContainText("2 matched none, 1 matched several");
  await field(page, "exclude_unmatched").getByRole("switch").click();
  await segment(page, /Unmatched/).click();
  await expect(column(page, "Name")).toHaveText(["Bo", "Di"]);
  await designer.expectAccessible();
});

test("Convert, Sort and Summarize are set up from lists", async ({ designer, page }) => {
  const shapes = [
    { id: "sum", kind: "summarize" },
    { id: "sort", kind: "sort", by: [] },
    { id: "convert", kind: "convert", to: "" },
  ];
  await designer.open([...SHOP, line("Customers", shapes)]);
  await preview(designer, "sum");
  await pick(field(page, "group_by").getByRole("button", { name: /^Add/ }), "Country");
  await pick(button(page, "Add property"), "Name");
  await box(page, "Value of .Name").fill("max(.Name)");
  await expect(column(page, "Name")).toHaveText(["Cy", "Bo", "Di"]);
  await pick(button(page, "Add total"), "total age");
  await expect(column(page, "TotalAge")).toHaveText(["88", "17", "0"]);

  await preview(designer, "sort");
  await pick(field(page, "by").getByRole("button", { name: /^Add/ }), "Name");
  await page.getByRole("button", { name: /Reverse/ }).click();
  await field(page, "top").getByRole("textbox").fill("2");
  await expect(column(page, "Name")).toHaveText(["Di", "Cy"]);
  await field(page, "top").getByRole("textbox").fill("");
  await expect
    .poll(() => shapeIn(designer, "sort"))
    .toEqual({ id: "sort", kind: "sort", from: "sum", by: [{ value: ".Name", descending: true }] });

  await preview(designer, "convert");
  await pick(field(page, "to").getByRole("combobox"), "Contact");
  await button(page, "Match by name").click();
  await expect(column(page, "name")).toHaveText(["Di", "Cy", "Bo"]);
  await button(page, "Show input beside output").click();
  await expect(column(page, "Country", "Input")).toHaveText(["DE", "NL", "BE"]);
});

test("shapes call a transform and a flow, and a destination gets its file in one go", async ({ designer, page }) => {
  const shout = {
    type: "data_transform",
    name: "Sign",
    class: "Customer",
    parameters: { Mark: { type: "text", default: "" } },
    steps: [{ set: { ".Name": "concat(.Name, Param.Mark)" } }],
  };
  const adults = {
    type: "data_flow",
    name: "OnlyAdults",
    class: "Customer",
    shapes: [
      { id: "a", kind: "source" },
      { id: "b", kind: "filter", from: "a", condition: ".Age >= 18" },
      { id: "c", kind: "destination", from: "b" },
    ],
  };
  await designer.open([
    ...SHOP,
    shout,
    adults,
    line("Customers", [
      { id: "change", kind: "data_transform", rule: "" },
      { id: "call", kind: "sub_flow", rule: "" },
    ]),
  ]);
  await preview(designer, "change");
  await pick(field(page, "rule").getByRole("combobox"), "Sign");
  await pick(button(page, "Add argument"), "Mark");
  await box(page, "Value of Mark").fill('"!"');
  await preview(designer, "call");
  await pick(field(page, "rule").getByRole("combobox"), "OnlyAdults");
  await expect(column(page, "Name")).toHaveText(["Ada!", "Cy!"]);

  await designer.shape("out").click();
  await button(page, "Save to a new file").click();
  await expect(list(page, "Data set")).toHaveText("MainOutput");
  await button(page, "Open data set").click();
  await expect(box(page, "Path")).toHaveValue("output/MainOutput.csv");
});

test("an abstract source takes pasted and typed sample records", async ({ designer, page }) => {
  await designer.open([...SHOP, line("Customers", [])]);
  await preview(designer, "in");
  await segment(page, "Abstract").click();
  await page
    .getByRole("complementary")
    .getByRole("button", { name: /sample records/ })
    .click();
  await button(page, "Paste records…").click();
  await box(page, "Cells").fill("Code\tSize\n007\t3\n");
  await button(page, "Add records").click();
  await button(page, "Add record").click();
  await box(page, "Size of record 2").fill("9007199254740993");
  await designer.expectAccessible();
  await button(page, "Done").click();
  await expect(column(page, "Code")).toHaveText(["007", "null"]);
  await expect(column(page, "Size")).toHaveText(["3", "9007199254740993"]);
});
