import { readFileSync } from "node:fs";
import { expect, test } from "./harness";
import { COUNTRIES, CUSTOMERS, dropFile, expectLinks, expectShape, FILES, shop } from "./shop";

test("a first start leads from dropped files to a previewed flow", async ({ designer, page }) => {
  await designer.serve();
  await page.getByRole("button", { name: "New project" }).click();
  await expect(page.getByText("Start with your data.")).toBeVisible();
  await dropFile(designer, "customers.csv", CUSTOMERS);
  await expect(page.locator("td[data-column=Name]")).toHaveText(["Ada", "Bo", "Cy"]);
  expect(await designer.rule("MyFlow")).toMatchObject({ class: "customers", shapes: [{ data_set: "customers" }, {}] });

  await page.getByRole("region", { name: "Palette" }).getByRole("button", { name: "Compose" }).click();
  await dropFile(designer, "countries.csv", COUNTRIES);
  await expect(page.locator("td[data-column=Capital]")).toHaveText(["Amsterdam", "Brussels"]);
  const flow = await designer.rule("MyFlow");
  const secondary = flow?.shapes?.find(({ id }) => id === "compose")?.secondary as string;
  await expectShape(designer, secondary, { data_set: "countries" }, "MyFlow");
  expect([flow?.class, flow?.shapes?.length]).toEqual(["customers", 4]);

  await page.keyboard.press("Control+z");
  await expect(designer.row("countries")).toHaveCount(0);
});

test("an ambiguous file is asked about, and pasted cells become a source", async ({ designer, page }) => {
  await designer.open();
  const chooser = page.waitForEvent("filechooser");
  await page.getByRole("button", { name: "Choose a file" }).click();
  await (await chooser).setFiles({
    name: "visits.csv",
    mimeType: "text/csv",
    buffer: Buffer.from("Day,N\n03/04/2026,1\n"),
  });
  const dialog = page.getByRole("dialog", { name: "Add visits.csv" });
  await expect(dialog.getByRole("button", { name: "Add" })).toBeDisabled();
  await dialog.getByRole("radio", { name: /April/ }).check();
  await dialog.getByRole("button", { name: "Add" }).click();
  await expect(page.locator("td[data-column=Day]")).toHaveText(["2026-04-03"]);

  await page.getByRole("button", { name: "Create a rule" }).click();
  await page.getByRole("dialog").getByLabel("Label").fill("Price list");
  await expect(page.getByRole("dialog").getByLabel("Identifier")).toHaveValue("PriceList");
  await page.keyboard.press("Enter");
  await expect(designer.row("Price list")).toHaveAttribute("aria-current", "true");
  await page.evaluate(() => navigator.clipboard.writeText("stray words"));
  await page.keyboard.press("Control+v");
  await expect(page.getByRole("alert")).toContainText("no records");
  await page.evaluate(() => navigator.clipboard.writeText("Item\t2020\tPrice\nTea\t9007199254740993\t1.50\n"));
  await page.keyboard.press("Control+v");
  await expect(page.locator("td[data-column=Item]")).toHaveText(["Tea"]);
  await page.keyboard.press("Control+s");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  expect(designer.cli("run", "PriceList").trim()).toBe('{"Item":"Tea","2020":9007199254740993,"Price":1.50}');
});

test("a later start brings back the project, its tabs, its panes and unsaved edits", async ({ designer, page }) => {
  await designer.open(shop(), FILES);
  await designer.rightClick(designer.shape("adults"), "Delete");
  await designer.rightClick(designer.row("Customers"), "Delete");
  await page.getByRole("button", { name: "Delete anyway" }).click();
  await designer.row("Customer").click();
  await page
    .getByRole("navigation", { name: "Open rules" })
    .getByRole("button", { name: /^Adults/ })
    .click();
  const splitter = page.getByRole("separator", { name: "Explorer width" });
  await designer.drag(splitter, { x: 260, y: 400 });
  await expect.poll(() => designer.call("get_project")).toMatchObject({ workspace: { sizes: { left: 260 } } });

  await designer.serve();
  await page.getByRole("button", { name: "Restore Customers" }).click();
  await expectLinks(designer, ["in>out"]);
  await expect(splitter).toHaveAttribute("aria-valuenow", "260");
  await expect(page.getByRole("navigation", { name: "Open rules" }).getByRole("listitem")).toHaveText([
    "Adults",
    "Customer",
  ]);
  await expect(designer.row("Adults").getByLabel("Unsaved")).toBeVisible();
  expect(designer.cli("export", "Adults")).toContain(".Age >= 18");
  await designer.rightClick(designer.row("Adults"), "Save");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  expect(designer.cli("export", "Adults")).not.toContain(".Age >= 18");
});

test("a flow is exported with what it uses, and imported into a new project", async ({ designer, page }) => {
  await designer.open([...shop(), { type: "class", name: "Unused", properties: {} }], FILES);
  await designer.rightClick(designer.row("Adults"), "Export…");
  const download = page.waitForEvent("download");
  await page.getByRole("dialog").getByRole("button", { name: "Export" }).click();
  const path = await (await download).path();
  expect(readFileSync(path, "utf8")).toBe(designer.cli("export", "Adults"));

  await designer.menu("File", "New project");
  await expect(designer.row("My flow")).toBeVisible();
  await page.getByRole("button", { name: "Serve: on" }).click();
  await expect(page.getByRole("dialog")).toContainText("Another project, Shop, is being served.");
  await page.keyboard.press("Escape");
  await dropFile(designer, "broken.flow.json", "{");
  await expect(page.getByRole("alert")).toContainText("not valid JSON");
  const chooser = page.waitForEvent("filechooser");
  await designer.menu("File", "Import…");
  await (await chooser).setFiles(path);
  await expectLinks(designer, ["in>adults", "adults>out"]);
  await expect(designer.row("Unused")).toHaveCount(0);

  await designer.menu("File", "Examples and recent projects");
  await page.getByRole("region", { name: "Recent" }).getByRole("button", { name: /^Shop/ }).click();
  await expect(designer.row("Unused")).toBeVisible();
});

test("the explorer searches, groups, duplicates and deletes, and a locked rule gets a new version", async ({
  designer,
  page,
}) => {
  const settings = { type: "project", name: "Project", ruleset: "Setup:01-01-01", locked: ["Main:01-01-01"] };
  await designer.open([...shop(), settings], FILES);
  await expect(designer.row("Adults").getByLabel("Locked")).toBeVisible();
  await designer.rightClick(designer.shape("adults"), "Delete");
  await expect(page.getByRole("alert")).toContainText("locked");
  await expect(designer.shape("adults")).toBeVisible();

  await page.getByRole("button", { name: "Save as new version" }).click();
  await expect(designer.row("Adults").filter({ has: page.getByLabel("Picked by rule resolution") })).toContainText(
    "Main:01-01-02",
  );
  await expect(designer.row("Adults").first()).toContainText("Overridden by Main:01-01-02");
  await designer.rightClick(designer.shape("adults"), "Delete");
  await expect(designer.shape("adults")).toHaveCount(0);

  await designer.rightClick(designer.row("Customers"), "Duplicate");
  await page.getByRole("button", { name: "Group by class" }).click();
  await page.getByRole("searchbox", { name: "Search rules" }).fill("copy");
  await expect(page.getByRole("list", { name: "Customer" }).getByRole("listitem")).toHaveText(["CustomersCopy"]);
  await designer.rightClick(designer.row("CustomersCopy"), "Delete");
  await expect(page.getByText("Nothing matches")).toBeVisible();
  await designer.menu("File", "Project settings");
  await expect(page.getByRole("navigation", { name: "Open rules" })).toContainText("Project");
});

test("a path outside the project is read only once the user allows it", async ({ designer, page }) => {
  const path = designer.write("../outside.csv", CUSTOMERS);
  await designer.open(shop().map((rule) => (rule.type === "data_set" ? { ...rule, path } : rule)));
  await designer.rightClick(designer.shape("in"), "Preview");
  await page.getByRole("button", { name: "Review…" }).click();
  await expect(page.getByRole("dialog")).toContainText(path);
  await page.getByRole("button", { name: "Allow" }).click();
  await expect(page.locator("td[data-column=Name]")).toHaveText(["Ada", "Bo", "Cy"]);
});

for (const colorScheme of ["light", "dark"] as const) {
  test(`axe finds no serious fault in the ${colorScheme} theme`, async ({ designer, page }) => {
    await page.emulateMedia({ colorScheme });
    await designer.serve();
    await page.getByRole("region", { name: "Examples" }).waitFor();
    await designer.expectAccessible();
    await page.getByRole("region", { name: "Examples" }).getByRole("button").first().click();
    await page.getByRole("region", { name: "Palette" }).getByRole("button", { name: "Merge" }).click();
    await page.getByRole("tab", { name: /Problems/ }).click();
    await page.getByRole("list", { name: "Problems" }).waitFor();
    await page.keyboard.press("Control+k");
    await designer.expectAccessible();
    await page.keyboard.type("create");
    await page.keyboard.press("Enter");
    await page.getByRole("dialog", { name: "Create a rule" }).waitFor();
    await designer.expectAccessible();
  });
}
