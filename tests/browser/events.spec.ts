import type { Locator, Page } from "@playwright/test";
import { addAfter, entry } from "./canvas";
import { box, button, column, line, list, pick, preview, segment, select } from "./fields";
import { expect, type RuleJson, type ShapeJson, test } from "./harness";
import { expectLinks, expectShape } from "./shop";

const CALL = { type: "class", name: "Call", properties: { Customer: "text", At: "datetime", Dropped: "boolean" } };
const PLAN = { type: "class", name: "Plan", properties: { Customer: "text", Plan: "text" } };
const call = (time: string): object => ({ Customer: "Ada", At: `2026-03-02T${time}:00Z`, Dropped: true });
const CALLS = {
  type: "data_set",
  name: "Calls",
  class: "Call",
  kind: "inline",
  records: ["09:00", "09:30", "09:10"].map(call),
};
const WATCH = { id: "watch", kind: "event_strategy", rule: "Drops" };

function strategy(...shapes: ShapeJson[]): RuleJson {
  const all = [
    { id: "events", kind: "events", key: ".Customer", time: ".At" },
    ...shapes,
    { id: "emit", kind: "emit" },
  ];
  const joined = all.map((shape, index) => ({ ...shape, from: all[index - 1]?.id }));
  return { type: "event_strategy", name: "Drops", class: "Call", shapes: joined };
}

const COUNTING = strategy(
  { id: "window", kind: "window", window: "sliding", size: "1h" },
  { id: "count", kind: "aggregate", set: { ".Drops": "count()" } },
  { id: "many", kind: "filter", condition: ".Drops >= 2" },
);

const dots = (page: Page): Locator =>
  page.getByRole("region", { name: "Timeline" }).getByRole("button", { name: /^Event/ });
const story = (page: Page): Locator => page.getByRole("region", { name: "The chosen event" });
const expectFates = (page: Page, fates: string[]): Promise<void> =>
  expect
    .poll(() => dots(page).evaluateAll((all) => all.map((dot) => dot.ariaLabel).sort()))
    .toEqual(fates.map((fate, index) => `Event ${index + 1}: ${fate}`));

test("Split and Join adds both, a new path ends at Emit, and a Lookup brings Static Data", async ({
  designer,
  page,
}) => {
  await designer.open([CALL, PLAN, CALLS, strategy(), line("Calls", [WATCH])]);
  await expect(designer.shape("watch")).toContainText("Drops");
  await designer.rightClick(designer.shape("watch"), "Open rule");
  await expect(entry(designer, "Emit")).toHaveCount(0);
  await entry(designer, "Split and Join").click();
  await expectLinks(designer, ["events>split", "split>join", "split>>join", "join>emit"], "Drops");
  await addAfter(designer, "split", "Filter");
  await addAfter(designer, "split", "Window");
  await designer.rightClick(designer.shape("split"), "Add path…");
  await page.getByRole("option", { name: "Lookup" }).click();
  const paths = ["split>filter", "filter>join", "split>window", "window>>join", "split>lookup", "lookup>emit"];
  await expectLinks(designer, ["events>split", ...paths, "join>emit"], "Drops");
  await expectShape(designer, "watch", { static_data: { lookup: "convert" } }, "Main");
  await pick(list(page, "Class"), "Plan");
  await expectShape(designer, "convert", { from: "static", to: "Plan" }, "Main");
  await designer.expectAccessible();

  await designer.row("Main").click();
  await expect(designer.shape("static")).toContainText("Static Data");
  await expect(designer.shape("watch")).toContainText("lookup");
  await page.keyboard.press("Control+z");
  await page.keyboard.press("Control+z");
  await expectLinks(designer, ["in>watch", "watch>out"], "Main");
  expect((await designer.rule("Drops"))?.shapes?.map(({ kind }) => kind)).not.toContain("lookup");
});

test("the test bench draws pasted events with their windows, and follows edits", async ({ designer, page }) => {
  await designer.open([CALL, COUNTING]);
  await designer.row("Drops").click();
  await button(page, "Test").click();
  await button(page.getByTestId("bench"), "Add sample events…").first().click();
  await button(page, "Paste records…").click();
  const rows = ["Ada,09:00", "Bo,09:10", "Ada,09:40", "Bo,10:30"].map((row) => row.replace(",", ",true,2026-03-02T"));
  await box(page, "Cells").fill(`Customer,Dropped,At\n${rows.join(":00Z\n")}:00Z`);
  await button(page, "Add records").click();
  await button(page, "Done").click();
  await expectFates(page, ["Filtered out", "Filtered out", "Emitted", "Filtered out"]);
  await expect(story(page)).toContainText("From 08:40 to 09:40 it held events 1 and 3.");
  await dots(page).last().click();
  await expect(story(page)).toContainText("Drops ≥ 2");
  await page.keyboard.press("ArrowLeft");
  await expect(button(page, "Event 2: Filtered out")).toBeFocused();
  await designer.expectAccessible();

  await designer.shape("window").click();
  await select(list(page, "Unit of Size"), "events");
  await box(page, "Size").fill("2");
  await segment(page, "Tumbling").click();
  await expectShape(designer, "window", { window: "tumbling", size: 2 }, "Drops");
  await expectFates(page, ["Counted", "Counted", "Emitted", "Emitted"]);
  await segment(page, "Landmark").click();
  await expect(box(page, "Size")).toHaveCount(0);

  await designer.shape("many").click();
  await button(page, "Add alternative").click();
  await box(page, "Condition").last().fill('.Customer == "Bo"');
  await segment(page, "Emitted 3").click();
  await expect(column(page, "Customer", "Emitted events")).toHaveText(["Bo", "Ada", "Bo"]);
  await designer.expectAccessible();
});

test("a late event is cured by a Sort or by lateness", async ({ designer, page }) => {
  await designer.open([CALL, CALLS, COUNTING, line("Calls", [WATCH])]);
  await preview(designer, "watch");
  await button(page, "Sort by time first").click();
  await expectLinks(designer, ["in>sort", "sort>watch", "watch>out"], "Main");
  await expect(column(page, "Drops")).toHaveText(["2", "3"]);
  await page.keyboard.press("Control+z");

  await designer.row("Drops").click();
  await page.getByRole("tab", { name: "Test bench" }).click();
  await pick(button(page, "Take from a data set…"), "Calls");
  await expectFates(page, ["Filtered out", "Emitted", "Late"]);
  await page.emulateMedia({ colorScheme: "dark" });
  await designer.expectAccessible();
  await button(page, "Allow 20m of lateness").click();
  await expectFates(page, ["Filtered out", "Emitted", "Emitted"]);
});

test("a strategy's records come from a flow that has some, or from the chosen one", async ({ designer, page }) => {
  const feeds = Object.entries({
    Empty: [],
    Few: [call("09:00"), call("09:05")],
    Many: ["09:00", "09:05", "09:10"].map(call),
  });
  const flows = feeds.flatMap(([name, records]) => [
    { ...CALLS, name, records },
    { ...line(name, [WATCH]), name: `Watch${name}` },
  ]);
  await designer.open([CALL, COUNTING, ...flows]);
  await designer.row("Drops").click();
  await preview(designer, "emit");
  await expect(list(page, "Records from")).toHaveText("WatchFew");
  await expect(column(page, "Drops")).toHaveText(["2"]);
  await list(page, "Records from").click();
  await expect(page.getByRole("option", { selected: true })).toHaveText("WatchFew");
  await page.keyboard.press("Escape");
  await pick(list(page, "Records from"), "WatchMany");
  await expect(column(page, "Drops")).toHaveText(["2", "3"]);
  await designer.menu("Flow", "What changes?");
  await expect(page.getByRole("dialog")).toContainText("WatchMany over 3 records");
  await pick(list(page.getByRole("dialog"), "Records from"), "WatchFew");
  await expect(page.getByRole("dialog")).toContainText("WatchFew over 2 records");
});

test("a stream is fed, followed and run in real time", async ({ designer, page }) => {
  await designer.open([CALL, { ...CALLS, kind: "stream", records: undefined }, COUNTING, line("Calls", [WATCH])]);
  await designer.row("Calls").click();
  await button(page, "Send a record").click();
  await box(page, "Customer").fill("Ada");
  await box(page, "At").fill("2020-01-01T09:00:00Z");
  await button(page, "Send").click();
  await expect(page.getByText("Added to the stream")).toBeVisible();
  await button(page, "Serve: on").click();
  await expect(page.getByRole("switch", { name: "Serve this project" })).toBeChecked();
  await designer.expectAccessible();
  await page.keyboard.press("Escape");

  await designer.row("Main").click();
  await preview(designer, "in");
  await expect(column(page, "Customer")).toHaveText(["Ada"]);
  await designer.post("streams", "Calls", { Customer: "Bo", At: "2020-01-01T09:00:00Z" });
  await expect(column(page, "Customer")).toHaveText(["Ada", "Bo"]);

  await page.getByRole("banner").getByRole("button", { name: /^Run/ }).click();
  await segment(page, "Emit them").click();
  const started = page.waitForRequest(/start_run/);
  await button(page.getByRole("dialog"), "Run").click();
  expect((await started).postDataJSON()).toMatchObject({ windows: "flush" });
  await designer.post("streams", "Calls", { Customer: "Ada", At: "2020-01-01T09:05:00Z" });
  await expect(column(page, "Drops", "Run output")).toHaveText(["2"]);
  await expect(page.getByTestId("live")).toContainText(/a second · lag 0/);
  await expect(designer.shape("watch").getByTestId("counts")).toContainText("3 → 1");
  await designer.expectAccessible();
  await button(page.getByTestId("live"), "Stop").click();
  await expect(button(page.getByTestId("live"), "Continue")).toBeVisible();
});

for (const [title, property] of [
  ["Dropped calls", "Drops"],
  ["Card fraud", "Merchant"],
] as const) {
  test(`the example ${title} gives results after one click`, async ({ designer, page }) => {
    await designer.serve();
    await page.getByRole("button", { name: title }).click();
    await button(page, "Start").click();
    await page.getByRole("region", { name: "Run output" }).waitFor();
    await expect(column(page, property, "Run output").first()).not.toHaveText("null");
  });
}
