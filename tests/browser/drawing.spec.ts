import { connector, entry, port } from "./canvas";
import { centreOf, type Designer, expect, test } from "./harness";
import { ADULTS, endAfter, expectLinks, expectShape, FILES, onCanvas, SOURCE, shop } from "./shop";

const LINE = ["in>adults", "adults>out"];

const layoutOf = async (designer: Designer): Promise<Record<string, number[]>> =>
  (await designer.rule("Adults"))?.layout ?? {};

test("the palette, + and Add branch grow a flow, Delete heals it, and all of it can be undone", async ({
  designer,
  page,
}) => {
  await designer.open(shop(), FILES);
  await expect(designer.shape("adults")).toContainText("Age ≥ 18");
  await designer.drag(entry(designer, "Set"), connector(designer, "Filter to Destination"));
  await expectLinks(designer, ["in>adults", "adults>set", "set>out"]);

  await designer.shape("set").getByRole("button", { name: "Add after Set" }).click();
  await expect(page.getByRole("option", { name: /^Source/ })).toHaveCount(0);
  await page.getByRole("option", { name: /^Merge/ }).click();
  await expectLinks(designer, ["in>adults", "adults>set", "set>merge", "source>>merge", "merge>out"]);
  await expect(designer.shape("merge")).toContainText("secondary");
  await expect(designer.shape("out")).toBeInViewport({ ratio: 0.99 });
  expect((await centreOf(designer.shape("source"))).y).toBeGreaterThan(
    (await centreOf(designer.shape("merge"))).y + 40,
  );

  await designer.shape("out").hover();
  await designer.shape("out").getByRole("button", { name: "Add branch" }).click();
  await expectShape(designer, "destination", { from: "merge" });
  await designer.rightClick(designer.shape("merge"), "Delete");
  const healed = ["in>adults", "adults>set", "set>out", "set>destination"];
  await expectLinks(designer, healed);
  await expect(designer.shape("source")).toHaveCount(0);

  for (let step = 0; step < 4; step++) await page.keyboard.press("Control+z");
  await expectLinks(designer, LINE);
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  for (let step = 0; step < 4; step++) await page.keyboard.press("Control+Shift+z");
  await expectLinks(designer, healed);
});

test("ports connect, and refuse a cycle and a second primary source", async ({ designer, page }) => {
  await designer.open(shop(), FILES);
  await designer.drag(entry(designer, "Set"), await onCanvas(designer, 0.68, 0.68));
  await expect(designer.shape("adults")).toContainText("otherwise");
  await designer.drag(port(designer, "adults", "source", "otherwise"), port(designer, "set", "target"));
  await expectLinks(designer, [...LINE, "adults.otherwise>set"]);

  await designer.drag(port(designer, "set", "source"), port(designer, "adults", "target"));
  await expect(page.getByRole("alert").last()).toContainText("circle");
  await designer.drag(entry(designer, "Source"), await onCanvas(designer, 0.2, 0.15));
  await designer.drag(port(designer, "source", "source"), designer.shape("out"));
  await expect(page.getByRole("alert").last()).toContainText("one primary source");

  await designer.drag(port(designer, "set", "source"), await onCanvas(designer, 0.85, 0.12));
  await page.getByRole("option", { name: /^Destination/ }).click();
  await expectLinks(designer, [...LINE, "adults.otherwise>set", "set>destination"]);

  const { x, y } = await centreOf(connector(designer, "Source to Filter"));
  await page.mouse.click(x, y, { button: "right" });
  await designer.choose("Delete");
  await expectLinks(designer, ["adults>out", "adults.otherwise>set", "set>destination"]);
});

test("a mistyped property gets a marker that explains, leads to the field and fixes it", async ({ designer, page }) => {
  await designer.open(shop([SOURCE, { ...ADULTS, condition: ".Agee >= 18" }, endAfter("adults")]), FILES);
  const marker = designer.shape("adults").getByTestId("marker-error");
  const focusedField = page
    .getByRole("complementary", { name: "Properties" })
    .locator("[data-field=condition]:focus-within");
  await expect(designer.row("Adults").getByLabel("Has errors")).toBeVisible();
  await marker.click();
  await expect(focusedField).toBeVisible();

  await designer.shape("in").click();
  await page.getByRole("tab", { name: /Problems/ }).click();
  await page
    .getByRole("list", { name: "Problems" })
    .getByRole("button", { name: /Did you mean/ })
    .click();
  await expect(focusedField).toBeVisible();

  await marker.hover();
  await expect(page.getByTestId("marker-card")).toContainText("Did you mean .Age?");
  await page
    .getByTestId("marker-card")
    .getByRole("button", { name: /^Change to/ })
    .click();
  await expect(marker).toHaveCount(0);
  await expectShape(designer, "adults", { condition: ".Age >= 18" });
  await expect(page.getByText("No problems")).toBeVisible();
});

test("shapes are moved, boxed, copied, duplicated and tidied", async ({ designer, page }) => {
  await designer.open(shop(), FILES);
  await expect(designer.shape("adults")).toContainText("Age");
  const checks: string[] = [];
  page.on("request", (request) => request.url().endsWith("/check") && checks.push(request.url()));
  await designer.drag(designer.shape("out"), await onCanvas(designer, 0.85, 0.2));
  await expect.poll(async () => (await layoutOf(designer)).out?.[1]).toBeLessThan(-40);
  expect(checks).toEqual([]);

  await page.keyboard.down("Shift");
  await designer.drag(await onCanvas(designer, 0.03, 0.3), await onCanvas(designer, 0.55, 0.7));
  await page.keyboard.up("Shift");
  await expect(page.getByRole("heading", { name: "2 shapes" })).toBeVisible();
  await page.keyboard.press("Control+c");
  const copied = async () => JSON.parse((await page.evaluate(() => navigator.clipboard.readText())) || "{}");
  await expect.poll(copied).toMatchObject({ flowloom: 1, rules: [{ type: "data_flow", shapes: [SOURCE, ADULTS] }] });
  await page.keyboard.press("Control+v");
  await expectLinks(designer, [...LINE, "in2>adults2"]);
  await page.keyboard.press("Control+x");
  await expectLinks(designer, LINE);

  await designer.rightClick(designer.shape("adults"), "Duplicate");
  await expectShape(designer, "adults2", { condition: ADULTS.condition });
  await page.getByRole("button", { name: "Tidy layout" }).click();
  await expect.poll(async () => (await layoutOf(designer)).out?.[1]).toBe((await layoutOf(designer)).in?.[1]);

  await designer.drag(await onCanvas(designer, 0.9, 0.05), await onCanvas(designer, 0.02, 0.05));
  await expect(designer.shape("in")).not.toBeInViewport();
  await page.getByRole("button", { name: "Zoom to fit" }).click();
  await expect(designer.shape("in")).toBeInViewport({ ratio: 0.99 });
  await expect(page.getByRole("img", { name: "Minimap" })).toBeVisible();
});

test("a flow is drawn with the keyboard alone", async ({ designer, page }) => {
  await designer.open(shop(), FILES);
  const press = async (...keys: string[]): Promise<void> => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const pick = async (key: string, search: string): Promise<void> => {
    await press(key);
    await expect(page.getByRole("dialog").getByRole("combobox")).toBeFocused();
    await page.keyboard.type(search);
    await press("Enter");
  };
  await press("ArrowRight", "ArrowRight");
  await pick("a", "sort");
  await expectLinks(designer, ["in>adults", "adults>sort", "sort>out"]);
  await pick("Control+k", "add set");
  await expectLinks(designer, ["in>adults", "adults>sort", "sort>set", "set>out"]);
  await press("Delete", "ArrowRight", "ArrowRight");
  await pick("c", "otherwise destination");
  await expectLinks(designer, ["in>adults", "adults>sort", "sort>out", "adults.otherwise>out"]);
  await pick("d", "otherwise");
  await expectLinks(designer, ["in>adults", "adults>sort", "sort>out"]);

  await press("Shift+ArrowDown");
  await expect.poll(async () => (await layoutOf(designer)).adults?.[1]).toBe(16);
  await press("Shift+F10");
  await expect(page.getByRole("menuitem", { name: "Preview" })).toBeFocused();
  await press("Enter");
  await expect(page.getByRole("region", { name: "Output" }).locator("td[data-column=Name]")).toHaveText(["Ada", "Cy"]);

  await press("n");
  await expect(page.getByLabel("Note text")).toBeFocused();
  await page.keyboard.type("<b>Adults</b> only");
  await expect(designer.shape("note")).toHaveText("<b>Adults</b> only");
  await press("Escape", "Control+s");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  expect(designer.cli("export", "Adults")).toContain("<b>Adults</b> only");
});

test("a double-click opens properties, Open rule the called rule, and an unknown shape survives", async ({
  designer,
  page,
}) => {
  const steps = [{ set: { ".Name": "upper(.Name)" } }];
  const unknown = { id: "odd", kind: "teleport", from: "loud", speed: 3 };
  const rules = shop([
    SOURCE,
    { id: "loud", kind: "data_transform", from: "in", rule: "Shout" },
    unknown,
    endAfter("odd"),
  ]);
  await designer.open([...rules, { type: "data_transform", name: "Shout", class: "Customer", steps }], FILES);
  await expect(designer.shape("odd").getByTestId("marker-error")).toBeVisible();
  await designer.shape("in").dblclick();
  await expect(page.getByRole("complementary", { name: "Properties" }).locator(":focus")).toBeVisible();
  await entry(designer, "Filter").click();
  await expectShape(designer, "filter", { from: "in" });
  await expectShape(designer, "odd", unknown);

  await designer.shape("loud").dblclick();
  await expect(page.getByRole("complementary", { name: "Properties" }).locator(":focus")).toBeVisible();
  await designer.rightClick(designer.shape("loud"), "Open rule");
  await expect(designer.row("Shout")).toHaveAttribute("aria-current", "true");
  await page.getByRole("button", { name: "Close Shout" }).click();
  await designer.rightClick(designer.shape("in"), "Open rule");
  await expect(designer.row("Customers")).toHaveAttribute("aria-current", "true");
});

test("a long flow opens whole, with titles that can be read", async ({ designer, page }) => {
  const steps = ["a", "b", "c", "d", "e", "f"].map((id, index, ids) => ({
    ...ADULTS,
    id,
    label: "Adult customers",
    from: ids[index - 1] ?? "in",
  }));
  await designer.open(shop([SOURCE, ...steps, { id: "out", kind: "destination", from: "f" }]), FILES);
  for (const id of ["in", "out"]) await expect(designer.shape(id)).toBeInViewport({ ratio: 0.99 });
  const title = await designer
    .shape("c")
    .getByText("Adult customers")
    .evaluate((text: HTMLElement) => ({
      size:
        (Number.parseFloat(getComputedStyle(text).fontSize) * text.getBoundingClientRect().width) / text.offsetWidth,
      hiddenLines: Math.round(text.scrollHeight / text.clientHeight - 1),
    }));
  expect(title.size).toBeGreaterThan(11);
  expect(title.hiddenLines).toBe(0);

  await page.setViewportSize({ width: 960, height: 600 });
  expect((await page.getByTestId("canvas").boundingBox())?.height).toBeGreaterThan(300);
});
