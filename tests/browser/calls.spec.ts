import { readFileSync } from "node:fs";
import { box, button, column, field, list, pick, preview, segment } from "./fields";
import { type Designer, expect, type ShapeJson, test } from "./harness";

const example = (name: string): object[] => JSON.parse(readFileSync(`flows/${name}/${name}.flow.json`, "utf8")).rules;

async function shapeIn(designer: Designer, id: string): Promise<ShapeJson | undefined> {
  return (await designer.rules()).flatMap(({ shapes }) => shapes ?? []).find((shape) => shape.id === id);
}

test("a retry draws its way back and offers only eligible targets", async ({ designer, page }) => {
  await designer.open(example("unreliable-post"));
  await expect(page.getByTestId("way-back")).toHaveCount(2);
  await expect(designer.shape("badStatus").getByText("Fail")).toBeVisible();
  await designer.shape("badStatus").click();
  await list(page, "Go back to").click();
  await expect(page.getByRole("option")).toHaveText(["Status 200?", "Post order"]);
  await page.getByRole("option", { name: "Status 200?" }).click();
  await expect.poll(async () => (await shapeIn(designer, "badStatus"))?.target).toBe("answered");
  await designer.expectAccessible();
});

test("a preview calls only once it is turned on and allowed, and stops when the URL changes", async ({
  designer,
  page,
}) => {
  await designer.open(example("unreliable-post"));
  await button(page, "Start stand-in").click();
  await expect(button(page, "Stop stand-in")).toBeVisible();
  await preview(designer, "post");
  await expect(column(page, "Status").first()).toHaveText("null");
  await button(page, "Calls are off").click();
  await page.getByRole("switch", { name: "Make the calls of Post order" }).click();
  await page.keyboard.press("Escape");
  await expect(page.getByTestId("preview")).toContainText("http://127.0.0.1:4748");
  await button(page, "Review…").click();
  await button(page.getByRole("dialog"), "Allow").click();
  await expect(column(page, "Status").first()).toHaveText("200");
  await box(page, "URL").fill("http://127.0.0.1:4748/order");
  await expect(button(page, "Calls are off")).toBeVisible();
  await expect(column(page, "Status").first()).toHaveText("null");
  await segment(page, "Whole record").click();
  await expect.poll(async () => await shapeIn(designer, "post")).not.toHaveProperty("fields");
});

test("Call rule shows the callee's URL, suggests its names and can manage a store", async ({ designer, page }) => {
  const ends = (source: object) => [
    { id: "in", kind: "source", ...source },
    { id: "out", kind: "destination", from: "call" },
  ];
  await designer.open([
    { type: "class", name: "Person", properties: { ID: "text", Name: "text", Age: "integer" } },
    { type: "class", name: "Entry", properties: { id: "text", name: "text" } },
    { type: "data_set", name: "People", class: "Person", kind: "inline", records: [{ ID: "p1", Name: "Ada" }] },
    {
      type: "data_flow",
      name: "Load",
      shapes: [...ends({ data_set: "People" }), { id: "call", kind: "call_rule", from: "in", rule: "" }],
    },
    {
      type: "data_flow",
      name: "Put",
      class: "Entry",
      shapes: [...ends({}), { id: "call", kind: "set", from: "in", set: {} }],
    },
  ]);
  await designer.shape("call").click();
  await pick(list(page, "Flow"), "Put");
  await expect(page.getByTestId("callee-url")).toHaveText(/^http:.*\/rules\/.+\/dev\/Put$/);
  await segment(page, "Fields").click();
  await button(field(page, "fields"), "Match by name").click();
  await expect.poll(async () => (await shapeIn(designer, "call"))?.fields).toEqual({ id: ".ID", name: ".Name" });

  await page.getByRole("tab", { name: "Rule management" }).click();
  await page.getByRole("switch", { name: "Manage the called rule" }).click();
  await expect(box(page, "Store")).toHaveValue("PersonCache");
  await designer.menu("File", "Save");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  designer.cli("run", "Load");
  await button(field(page, "manage/store"), "Browse").click();
  await expect(column(page, "name")).toHaveText(["Ada"]);
  await designer.expectAccessible();
});
