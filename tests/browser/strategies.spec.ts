import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { addAfter, connector, entry, port } from "./canvas";
import { box, button, column, list, pick, segment, select } from "./fields";
import { type Designer, expect, type RuleJson, test } from "./harness";
import { expectShape, onCanvas } from "./shop";

const EXAMPLE: RuleJson[] = JSON.parse(
  readFileSync("flows/headless-decisioning/headless-decisioning.flow.json", "utf8"),
).rules;

const offers = (name: string, ...items: string[]): RuleJson => ({
  type: "propositions",
  name,
  issue: "Sales",
  group: name,
  items: items.map((item) => ({ name: item })),
});

const OFFERS = [
  { type: "class", name: "Customer", properties: { ID: "text", Age: "integer" } },
  offers("Cards", "Basic", "Gold"),
  offers("Toys", "Kite"),
  {
    type: "strategy",
    name: "Best",
    class: "Customer",
    subject: ".ID",
    shapes: [
      { id: "toys", kind: "propositions", label: "Toys", rule: "Toys" },
      { id: "results", kind: "results", from: "toys" },
    ],
    samples: [
      { ID: "ada", Age: 36 },
      { ID: "bo", Age: 9 },
    ],
  },
];

async function openWithCards(designer: Designer, chooser: string): Promise<void> {
  await designer.open(OFFERS);
  await designer.row("Best").click();
  await addAfter(designer, "toys", chooser);
  await designer.drag(entry(designer, "Propositions"), await onCanvas(designer, 0.2, 0.72));
  await pick(list(designer.page, "Propositions"), "Cards");
}

test("a switch is wired by dragging, and previewed for a sample or one customer", async ({ designer, page }) => {
  await openWithCards(designer, "Switch");
  await designer.drag(port(designer, "propositions", "source"), port(designer, "switch", "target", "otherwise"));
  await expect(connector(designer, "Toys to Switch")).toHaveText("case 1");
  await designer.shape("switch").click();
  await box(page, "When").fill("Primary.Age < 18");
  await box(page, "Label").press("Control+Enter");
  await expect(column(page, "Name")).toHaveText(["Basic", "Gold", "Kite"]);
  await designer.expectAccessible();
  await pick(list(page, "Customer"), "ada");
  await expect(column(page, "Name")).toHaveText(["Basic", "Gold"]);

  await addAfter(designer, "propositions", "Proposition filter");
  await expectShape(designer, "switch", { cases: [{ from: "toys" }], otherwise: "proposition_filter" }, "Best");
  await pick(button(page, "Add proposition"), "Gold");
  await box(page, "Criterion of Gold").fill("Primary.Age > 40");
  await expect(column(page, "Name")).toHaveText(["Basic"]);

  await addAfter(designer, "proposition_filter", "Prioritize");
  await box(page, "By").fill("Primary.Age * 100 + length(.Name)");
  await expect(page.locator(".expression-result")).toHaveText("Record 13605");
});

test("shares are labelled connectors that the panel changes too", async ({ designer, page }) => {
  await openWithCards(designer, "Champion challenger");
  await designer.drag(port(designer, "propositions", "source"), designer.shape("champion_challenger"));
  await expect(connector(designer, "Toys to Champion challenger")).toHaveText("90%");
  await designer.shape("champion_challenger").click();
  await box(page, "Share of Toys").fill("75");
  await expect(connector(designer, "Propositions to Champion challenger")).toHaveText("25%");
  await designer.expectAccessible();
  await button(page, "Split evenly").click();
  await expectShape(designer, "champion_challenger", { shares: { toys: 50, propositions: 50 } }, "Best");
});

async function createFlow(page: Page, name: string, className: string): Promise<void> {
  await button(page, "Create a rule").click();
  await page.getByRole("dialog").getByLabel("Label").fill(name);
  await select(page.getByRole("dialog").getByLabel("Apply to"), className);
  await button(page.getByRole("dialog"), "Create").click();
}

async function sendTo(designer: Designer, shape: string, dataSet: string): Promise<void> {
  await designer.shape(shape).click();
  await segment(designer.page, "Data set").click();
  await pick(list(designer.page, "Data set"), dataSet);
}

interface Decision {
  InteractionID: string;
  DecisionResults: { Name: string }[];
}

test("both flows of headless decisioning are drawn, and learn from a loop over HTTP", async ({ designer, page }) => {
  await designer.open(EXAMPLE.filter(({ type }) => type !== "data_flow"));
  await createFlow(page, "DecisionFlow", "DecisionRequest");
  await entry(designer, "Convert").click();
  await pick(list(page, "To class"), "Customer");
  await entry(designer, "Merge").click();
  await designer.shape("source2").click();
  await pick(list(page, "Data set"), "CustomerTable");
  await designer.shape("merge").click();
  await pick(button(page, "Add key"), "CustomerID");
  await entry(designer, "Strategy").click();
  await pick(list(page, "Strategy"), "NextBestAction");
  await select(list(page, "Output"), "Embedded");
  await pick(list(page, "To class"), "DecisionResult");
  await button(page, "Match by name").click();
  await box(page, "Store decisions for").fill("1");
  await expectShape(
    designer,
    "strategy",
    { store_for: "1d", set: { ".DecisionResults": "Decision.Results" } },
    "DecisionFlow",
  );

  await page.getByRole("tab", { name: "Try it" }).click();
  await box(page, "CustomerID").fill("C-7");
  await button(page, "Send").click();
  await expect(column(page, "Rank", "DecisionResults")).toHaveText(["1", "2", "3"]);
  await button(page, "Copy the curl line").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(
    /^curl 'http:.*\/dev\/DecisionFlow' -H 'Authorization: Bearer \w+' .* '\{"CustomerID":"C-7"\}'$/,
  );
  await designer.expectAccessible();

  await createFlow(page, "ResponseFlow", "Response");
  await entry(designer, "Strategy").click();
  await pick(list(page, "Strategy"), "ResponseStrategy");
  await box(page, "Retrieve a decision by").fill(".InteractionID");
  await sendTo(designer, "destination", "InteractionHistory");
  await designer.rightClick(designer.shape("destination"), "Add branch");
  await sendTo(designer, "destination2", "AdaptiveAnalytics");
  await page.getByRole("tab", { name: "Try it" }).click();
  await button(page, "Take InteractionID from the last reply").click();
  await button(page, "Send").click();
  await expect(page.getByTestId("try-it")).toContainText("200");

  const shown: boolean[] = [];
  for (let visit = 1; visit <= 80; visit++) {
    const [decision] = (
      await designer.post<{ records: Decision[] }>("rules", "DecisionFlow", { CustomerID: `C-${visit}` })
    ).records;
    shown.push(decision?.DecisionResults.some(({ Name }) => Name === "Car loan") ?? false);
    await designer.post("rules", "ResponseFlow", { InteractionID: decision?.InteractionID, Clicked: "Car loan" });
  }
  // Chance would show it on 18 of these 60 visits.
  expect(shown.slice(20).filter(Boolean).length).toBeGreaterThan(33);

  await page.getByRole("tab", { name: "Runs" }).click();
  await expect(page.getByRole("list", { name: "Calls" }).getByRole("listitem")).toHaveCount(162);
  await expect(page.getByRole("region", { name: "Request" })).toContainText("Car loan");
  await designer.expectAccessible();
  await designer.row("InteractionHistory").click();
  await expect(column(page, "SubjectID").first()).toContainText("C-");
});

test("one click on the example shows the model's click rate above the control group's", async ({ designer, page }) => {
  await designer.serve();
  await page.getByRole("button", { name: "Headless decisioning" }).click();
  await button(page, "Start").click();
  await expect(segment(page, "Chart")).toBeChecked();
  const lead = async (): Promise<number> => {
    const [model, random] = await page.getByRole("list", { name: "Latest values" }).locator("strong").allTextContents();
    return Number(model) - Number(random);
  };
  await expect.poll(lead, { timeout: 45_000 }).toBeGreaterThan(20);
  await designer.expectAccessible();
});
