import type { Locator, Page } from "@playwright/test";
import { box, button, column, list, preview, segment, select } from "./fields";
import { expect, test } from "./harness";

const card = (name: string, Value: number, MinAge: number): object => ({ name, values: { Value, MinAge } });
const FILES = { "customers.csv": "ID,Name,Age,Country\nc1,Ada,36,NL\nc2,Bo,19,BE\nc3,Cy,17,NL\nc4,Di,52,\n" };
const BASE = [
  { type: "class", name: "Customer", properties: { ID: "text", Name: "text", Age: "integer", Country: "text" } },
  { type: "data_set", name: "Customers", class: "Customer", kind: "file", path: "customers.csv" },
];
const flow = (name: string, shape: object, dataSet?: string): object => ({
  type: "data_flow",
  name,
  class: "Customer",
  shapes: [
    { id: "in", kind: "source", data_set: dataSet },
    { id: "call", from: "in", ...shape },
    { id: "out", kind: "destination", from: "call" },
  ],
});
const OFFERS = [
  ...BASE,
  flow("Campaign", { kind: "strategy", rule: "Best" }, "Customers"),
  {
    type: "propositions",
    name: "Cards",
    properties: { Value: "integer", MinAge: "integer" },
    items: [card("Gold", 9, 21), card("Silver", 5, 18), card("Basic", 1, 18)],
  },
  {
    type: "scorecard",
    name: "Fit",
    predictors: [
      { value: "Primary.Age", bins: [{ when: "[18..30)", score: 12 }], otherwise: 20 },
      { value: "Primary.Country", bins: [{ when: '"BE"', score: -4 }] },
    ],
  },
  {
    type: "strategy",
    name: "Best",
    class: "Customer",
    subject: ".ID",
    shapes: [
      { id: "cards", kind: "propositions", rule: "Cards" },
      { id: "old", kind: "filter", label: "Old enough", from: "cards", condition: "Primary.Age >= .MinAge" },
      { id: "fit", kind: "scorecard", from: "old", rule: "Fit" },
      { id: "top", kind: "prioritize", from: "fit", by: ".Value * .Score", top: 1 },
      { id: "results", kind: "results", from: "top" },
    ],
  },
];

const tab = (page: Page, name: string): Locator => page.getByRole("tab", { name, exact: true });
const offer = (page: Page, name: string): Locator =>
  page.getByRole("list", { name: "Offers" }).getByRole("button", { name: new RegExp(`^${name}`) });

async function search(page: Page, text: string): Promise<void> {
  await box(page, "Find a record").fill(text);
  await page.keyboard.press("Enter");
}

test("find out why customer c2 got no Gold offer, and see it come back once the rule is mended", async ({
  designer,
  page,
}) => {
  await designer.open(OFFERS, FILES);
  await tab(page, "Why?").click();
  await search(page, "c2");
  await expect(offer(page, "Gold")).toContainText("Removed at Old enough");
  await expect(offer(page, "Gold")).toContainText("Primary.Age (19) is not ≥ MinAge (21)");
  await expect(offer(page, "Basic")).toContainText("It is number 2, and only the first is kept");
  await expect(offer(page, "Silver")).toContainText(/Rank 1.*\+12Primary.Age \(19\) fits \[18..30\)/);
  await designer.expectAccessible();

  await offer(page, "Gold").click();
  await page
    .getByRole("list", { name: "Steps of Gold" })
    .getByRole("button", { name: /Old enough/ })
    .click();
  await expect(designer.shape("old")).toHaveAttribute("data-lit", "danger");
  await expect(designer.shape("top")).toHaveAttribute("data-lit", "dim");
  await box(page, "Label").fill("Of age");
  await box(page, "Condition").fill("Primary.Age >= 18");
  await expect(offer(page, "Gold")).toContainText("Rank 1");
  await expect(designer.shape("results")).toHaveAttribute("data-lit", "success");
});

test("find out why a record of the preview was filtered inside a sub flow", async ({ designer, page }) => {
  const screen = {
    type: "data_flow",
    name: "Screen",
    class: "Customer",
    shapes: [
      { id: "enter", kind: "source" },
      { id: "next", kind: "set", from: "enter", set: { ".Age": ".Age + 1", ".Greeting": 'concat("Hi ", .Name)' } },
      { id: "keep", kind: "filter", from: "next", condition: '.Age > 18 && .Country in ["NL", "DE"]' },
      { id: "leave", kind: "destination", from: "keep" },
    ],
  };
  await designer.open([...BASE, flow("Mailing", { kind: "sub_flow", rule: "Screen" }, "Customers"), screen], FILES);
  await preview(designer, "in");
  await column(page, "Name").getByText("Cy").click();
  await button(page, "Why?").click();
  const outcome = page.getByRole("status", { name: "Outcome" });
  await expect(outcome).toHaveText("Dropped at Screen › Filter: Age (18) is not > 18");
  await expect(designer.shape("call")).toHaveAttribute("data-lit", "danger");
  await expect(page.locator('.react-flow__edge-path[data-lit="accent"]')).toHaveCount(1);

  await page
    .getByRole("list", { name: "Steps" })
    .getByRole("button", { name: /Screen › Set/ })
    .click();
  await expect(page.getByRole("table", { name: "Values" }).locator(".changed td")).toHaveText(["18was 17", "Hi Cynew"]);
  await expect(designer.shape("keep")).toContainText("Dropped");
  await designer.expectAccessible();

  await segment(page, "Condition").click();
  await search(page, ".Agee > 18");
  await expect(page.getByTestId("why")).toContainText(".Agee is not a property of Customer");
  await search(page, ".Age > 18");
  await expect(outcome).toHaveText("Delivered at Destination");
  await select(list(page, "Record"), "Record 4: c4, Di, 52");
  await expect(outcome).toContainText('Country (null) is not in ["NL", "DE"]');
});

test("a failed record of the preview is followed by keyboard to the shape that failed it", async ({
  designer,
  page,
}) => {
  await designer.open([...BASE, flow("Ratios", { kind: "set", set: { ".R": "1 / (.Age - 19)" } }, "Customers")], FILES);
  await preview(designer, "out");
  await segment(page, /Failed/).click();
  await page.keyboard.press("Control+Shift+Y");
  await expect(page.getByRole("status", { name: "Outcome" })).toContainText("Failed at Set: Division by zero");
  await expect(page.getByRole("table", { name: "Values" })).toContainText("Bo");
});

test("see how many offers pass each shape, which win, and why one customer gets none", async ({ designer, page }) => {
  const endless = { type: "data_set", name: "Many", class: "Customer", kind: "monte_carlo", count: 100_000_000_000 };
  await designer.open([...OFFERS, endless], FILES);
  await designer.shape("call").click();
  await designer.menu("Flow", "Funnel");
  await expect(designer.shape("old").locator(".shape-badge")).toHaveText("12 → 8");
  const winners = page.getByRole("region", { name: "Winning offers" }).getByRole("listitem");
  await expect(winners).toHaveText([/Gold2.*50%/, /Silver1.*25%/, /Basic0never made/]);
  await designer.expectAccessible();

  await page.getByRole("region", { name: "Customers without an offer" }).getByRole("button", { name: /c3/ }).click();
  await expect(offer(page, "Basic")).toContainText("Primary.Age (17) is not ≥ MinAge (18)");
  await expect(designer.shape("old").locator(".shape-badge")).toHaveText("3 offers");

  await tab(page, "Funnel").click();
  await select(list(page, "Audience"), "All of Many");
  await expect(page.getByTestId("funnel")).toContainText(/[1-9][\d,]* records read/);
  await button(page, "Cancel").click();
  await expect(page.getByTestId("funnel")).toContainText("Cancelled, so these are only the first");

  await tab(page, "Why?").click();
  await button(page, "Forget this record").click();
  await designer.row("Customer").click();
  await expect(tab(page, "Preview")).toHaveAttribute("aria-selected", "true");
});
