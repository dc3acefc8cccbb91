import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Locator } from "@playwright/test";
import { type Designer, expect, type RuleJson, test } from "./harness";
import { ADULTS, endAfter, expectLinks, expectShape, FILES, SOURCE, shop } from "./shop";

const SORT = { id: "sort", kind: "sort", from: "adults", by: [{ value: ".Name" }] };
const GREET = { id: "greet", kind: "set", from: "adults", label: "Greet", set: { ".Hello": ".Name" } };
const definition = (rules: RuleJson[]): string => JSON.stringify({ flowloom: 1, rules });
const dialog = ({ page }: Designer): Locator => page.getByRole("dialog");

async function deleteShape(designer: Designer, id: string): Promise<void> {
  await designer.shape(id).click();
  await designer.page.keyboard.press("Delete");
}

test("see what yesterday's edit changed, and go back to before it", async ({ designer, page }) => {
  const later = shop([SOURCE, { ...ADULTS, condition: ".Age >= 21" }, GREET, endAfter("greet")]);
  designer.cli(
    "import",
    designer.write("../old.flow.json", definition(shop([SOURCE, ADULTS, SORT, endAfter("sort")]))),
  );
  await designer.open(later, FILES);
  await designer.menu("File", "History…");
  const marked = (mark: string, what: string): Locator => dialog(designer).locator(`[data-mark=${mark}][data-${what}]`);
  await expect(marked("changed", "shape")).toHaveAttribute("data-shape", "adults");
  await expect(marked("added", "shape")).toHaveAttribute("data-shape", "greet");
  await expect(marked("removed", "shape")).toHaveAttribute("data-shape", "sort");
  await expect(marked("added", "link")).toHaveCount(2);
  await expect(marked("removed", "link")).toHaveCount(2);
  await expect(page.getByTestId("change-adults")).toContainText("Condition.Age >= 18 → .Age >= 21");
  await designer.expectAccessible();

  await page.getByRole("button", { name: "What changes?" }).click();
  const records = page.getByRole("dialog", { name: "What changes in Adults?" });
  await expect(records).toContainText("Hello");
  await records.getByRole("button", { name: "Close" }).click();

  await page.getByRole("radio", { name: /^Revision 1/ }).check();
  await page.getByRole("button", { name: "Restore revision 1" }).click();
  await expectLinks(designer, ["in>adults", "adults>sort", "sort>out"]);
  await page.getByRole("button", { name: "1 unsaved" }).click();
  await expect(marked("added", "shape")).toHaveAttribute("data-shape", "sort");
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Undo" }).click();
  await expect(page.getByTestId("save-state")).toHaveText("All saved");

  await designer.drag(designer.shape("greet"), { x: 600, y: 420 });
  await page.getByRole("button", { name: "1 unsaved" }).click();
  await expect(dialog(designer)).toContainText("No differences");

  await page.keyboard.press("Escape");
  await designer.shape("adults").click();
  await page.getByRole("textbox", { name: "Label" }).fill("Grown up");
  await expect.poll(async () => JSON.stringify(await designer.rule("Adults"))).toContain("Grown up");
  designer.cli("import", join(designer.folder, "old.flow.json"));
  await page.reload();
  await designer.menu("File", "History…");
  await expect(dialog(designer)).toContainText("Unsaved edits replaced by an import");
});

test("find which row of a deleted decision table had changed, and bring the table back", async ({ designer, page }) => {
  const table = (band: string): RuleJson => ({
    type: "decision_table",
    name: "Bands",
    inputs: [".Age"],
    outputs: [".Band"],
    rows: JSON.parse(`[{"when": ["< 18"], "then": ["1"]}, {"when": [">= 18"], "then": ["${band}"]}]`),
  });
  designer.cli("import", designer.write("../old.flow.json", definition([table("2")])));
  await designer.open([...shop(), table("3")], FILES);
  await designer.rightClick(designer.row("Bands"), "Delete");
  await expect(designer.row("Bands")).toHaveCount(0);
  await page.keyboard.press("Control+s");
  await expect(page.getByTestId("save-state")).toHaveText("All saved");
  await designer.menu("File", "Deleted rules…");
  await page.getByRole("option", { name: /Bands/ }).click();
  await expect(page.getByRole("region", { name: "Changes" })).toContainText("Row 2 › then › .Band2 → 3");
  await page.getByRole("button", { name: "Restore revision 2" }).click();
  await expect.poll(() => designer.rule("Bands")).toEqual(table("3"));
});

test("keep a project in git: saves go out, and a colleague's merge comes in under my edits", async ({
  designer,
  page,
}) => {
  await designer.open(shop([SOURCE, ADULTS, SORT, endAfter("sort")]), FILES);
  await designer.menu("File", "Sync with a folder…");
  await page.getByRole("button", { name: "Link" }).click();
  await expect(page.getByRole("button", { name: "Done" })).toBeFocused();
  await page.getByRole("button", { name: "Set up git" }).click();
  await expect(dialog(designer)).toContainText("Git merges these rules");
  await page.getByRole("button", { name: "Done" }).click();

  const folder = join(designer.project, "rules");
  const file = `rules/${readdirSync(folder).find((name) => name.startsWith("data_flow"))}`;
  const git = (...args: string[]): unknown =>
    execFileSync("git", ["-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com", ...args], {
      stdio: "pipe",
    });
  const replace = (old: string, text: string): string => designer.write(file, designer.read(file).replace(old, text));
  git("add", ".");
  git("commit", "-m", "Start");
  git("worktree", "add", "-b", "colleague", "../theirs");
  designer.write(file.replace("rules", "theirs"), designer.read(file).replace(">= 18", ">= 21"));
  git("-C", "../theirs", "commit", "-am", "Raise the age");

  await deleteShape(designer, "sort");
  git("merge", "colleague");
  await expect(designer.shape("adults")).toContainText("21");
  await expectLinks(designer, ["in>adults", "adults>out"]);
  await page.keyboard.press("Control+s");
  await expect.poll(() => designer.read(file)).not.toContain('"kind": "sort"');
  expect(designer.read(file)).toContain(">= 21");

  await designer.stop();
  designer.cli("restore", "Adults@1", "--save");
  replace(">= 21", ">= 30");
  await designer.serve("-p", designer.project);
  await page.getByRole("button", { name: "1 file not in step" }).click();
  await expect(dialog(designer)).toContainText("shape adults › conditionThe project's.Age >= 18The folder's.Age >= 30");
  await designer.expectAccessible();
  await page.getByRole("button", { name: "Keep the folder's" }).click();
  await expect(dialog(designer)).toContainText("are in step");
  await expectShape(designer, "adults", { condition: ".Age >= 30" });
  await expectLinks(designer, ["in>adults", "adults>sort", "sort>out"]);
});

test("put the whole flow in a slide, as SVG and as PNG", async ({ designer, page }) => {
  const note = { id: "note", kind: "note", text: "<script>alert(1)</script> & \u0007" };
  const layout = { in: [0, 0], adults: [176, 0], out: [2000, 0], note: [0, -120] };
  const rules = shop([SOURCE, ADULTS, endAfter("adults"), note]);
  await designer.open([...rules.slice(0, 2), { ...rules[2], layout }], FILES);
  const exported = async (format: string): Promise<Buffer> => {
    const download = page.waitForEvent("download");
    await designer.menu("File", `Export as ${format}…`);
    expect((await download).suggestedFilename()).toBe(`Adults.${format.toLowerCase()}`);
    return readFileSync(await (await download).path());
  };
  const [svg, png] = [String(await exported("SVG")), await exported("PNG")];
  expect(svg).not.toMatch(/foreignObject|<script|var\(|class=/);
  const { texts, width } = await page.evaluate((text) => {
    const root = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    return {
      texts: [...root.querySelectorAll("text")].map((it) => it.textContent),
      width: Number(root.getAttribute("width")),
    };
  }, svg);
  expect(texts).toEqual(expect.arrayContaining(["Filter", "Age ≥ 18", "<script>alert(1)</script> & \ufffd"]));
  expect(width).toBeGreaterThan(2136);
  expect([png.toString("latin1", 1, 4), png.readUInt32BE(16)]).toEqual(["PNG", 2 * width]);
});
