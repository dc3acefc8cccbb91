import type { Locator } from "@playwright/test";
import { box, button, column, list } from "./fields";
import { expect, test } from "./harness";
import { press } from "./sheets";
import { CUSTOMERS, FILES, shop } from "./shop";

const MOST_TABS = 12;

async function tabTo(target: Locator): Promise<void> {
  const isThere = (): Promise<boolean> => target.evaluate((element) => element === document.activeElement);
  for (let tabs = 0; tabs < MOST_TABS && !(await isThere()); tabs++) await press(target.page(), "Tab");
  await expect(target).toBeFocused();
}

test("a file is added, filtered and written to another by keyboard alone", async ({ designer, page }) => {
  const search = async (text: string): Promise<void> => {
    await expect(page.getByRole("dialog").getByRole("combobox")).toBeFocused();
    await page.keyboard.type(text);
    await press(page, "Enter");
  };
  const canvas = page.getByTestId("canvas");
  await designer.serve();
  await tabTo(page.getByRole("button", { name: "New project" }));
  await press(page, "Enter");
  await expect(canvas).toBeFocused();
  await press(page, "Control+k");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), search("data file")]);
  await chooser.setFiles({ name: "people.csv", mimeType: "text/csv", buffer: Buffer.from(CUSTOMERS) });
  await expect(column(page, "Name")).toHaveText(["Ada", "Bo", "Cy"]);
  await expect(canvas).toBeFocused();

  await press(page, "a");
  await search("filter");
  await expect(designer.shape("filter")).toBeVisible();
  await press(page, "F6");
  await expect(box(page, "Label")).toBeFocused();
  await tabTo(button(page, "Add condition"));
  await press(page, "Enter");
  await search("Country");
  await expect(box(page, "Value 1")).toBeFocused();
  await page.keyboard.type("NL");
  await expect(column(page, "Name")).toHaveText(["Ada", "Cy"]);

  await press(page, "Escape", "ArrowRight", "F6");
  await tabTo(button(page, "Save to a new file"));
  await press(page, "Enter");
  await expect(list(page, "Data set")).toHaveText("MyFlowOutput");
  await press(page, "Control+Enter");
  await expect(button(page.getByRole("dialog"), "Run")).toBeFocused();
  await press(page, "Enter");
  await expect(page.getByTestId("run")).toContainText("Completed");
  await expect(page.getByRole("region", { name: "Counts" })).toContainText(/Source.*Filter.*Destination/);
  await expect(canvas).toBeFocused();
  expect(designer.read("../projects/New project/output/MyFlowOutput.csv").trim().split(/\r?\n/)).toEqual([
    "ID,Name,Age,Country",
    "c1,Ada,36,NL",
    "c3,Cy,52,NL",
  ]);
});

test("F6 goes round the panes, and a dialog gives the focus back", async ({ designer, page }) => {
  await designer.open(shop(), FILES);
  await designer.shape("in").waitFor();
  const row = designer.row("Adults");
  const stops = [
    box(page, "Label"),
    page.getByRole("tab", { name: "Preview" }),
    page.getByRole("menuitem", { name: "File" }),
    row,
    page.getByRole("searchbox", { name: "Search shapes" }),
  ];
  for (const stop of stops) {
    await press(page, "F6");
    await expect(stop).toBeFocused();
  }
  await press(page, "Shift+F6", "Control+e");
  await expect(box(page.getByRole("dialog"), "Label")).toBeFocused();
  await press(page, "Escape");
  await expect(row).toBeFocused();

  await press(page, "Control+e");
  await page.keyboard.type("Other");
  await tabTo(list(page.getByRole("dialog"), "Apply to"));
  await press(page, "Control+Enter");
  await expect(page.getByTestId("canvas")).toBeFocused();
});
