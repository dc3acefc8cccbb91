import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Page } from "@playwright/test";
import { box, button, column, line, list, SHOP, segment, select } from "./fields";
import { expect, test } from "./harness";

const status = (page: Page) => page.getByTestId("run").getByRole("status");
const dialog = (page: Page) => page.getByRole("dialog");

async function openRunDialog(page: Page): Promise<void> {
  await page.getByRole("banner").getByRole("button", { name: /^Run/ }).click();
}

test("a run takes parameters, lists its failed records and reprocesses them", async ({ designer, page }) => {
  const flow = line("Customers", [{ id: "set", kind: "set", label: "Share", set: { ".Share": "Param.Total / .Age" } }]);
  await designer.open([...SHOP, { ...flow, parameters: { Total: { type: "integer", default: 1 } } }]);
  await openRunDialog(page);
  await box(dialog(page), "Total").fill("72");
  await designer.expectAccessible();
  await button(dialog(page), "Run").click();
  await expect(status(page)).toHaveText("Completed with failures");
  await expect(page.getByRole("row", { name: /^Share 4 3 1/ })).toBeVisible();
  await designer.expectAccessible();
  await segment(page, "Output").click();
  await expect(column(page, "Share", "Run output").first()).toHaveText(/^2(\.0)?$/);
  await segment(page, /Failed/).click();
  await expect(column(page, "Name", "Failed records")).toHaveText(["Di"]);

  await designer.shape("set").click();
  await box(page, "Value of .Share").fill("Param.Total / (.Age + 1)");
  await button(page, "Reprocess failures").click();
  await expect(status(page)).toHaveText("Completed");
  await segment(page, "Output").click();
  await expect(column(page, "Name", "Run output")).toHaveText(["Di"]);
  await expect(page.getByRole("list", { name: "Run history" }).getByRole("listitem")).toHaveCount(2);
});

test("a run is stopped, continued from where it was, and restarted", async ({ designer, page }) => {
  const endless = { type: "data_set", name: "Many", class: "Order", kind: "monte_carlo", count: 100_000_000_000 };
  await designer.open([
    ...SHOP,
    endless,
    line("Many", [{ id: "keep", kind: "filter", condition: "row_number() <= 3" }]),
  ]);
  const runs = () => designer.call<{ read: number }[]>("list_runs");
  const read = async (): Promise<number> => (await runs())[0]?.read ?? 0;
  const stopPast = async (count: number): Promise<number> => {
    await expect(status(page)).toHaveText("Running");
    await expect.poll(read).toBeGreaterThan(count);
    await button(page, "Stop").click();
    await expect(status(page)).toHaveText("Stopped");
    return read();
  };
  await openRunDialog(page);
  await select(list(page, "Unit of Checkpoint every"), "minutes");
  await button(dialog(page), "Run").click();
  await expect(page.getByRole("progressbar", { name: "Run" })).toBeVisible();
  const first = await stopPast(3);
  await button(page, "Continue").click();
  await stopPast(first);
  await expect(page.getByRole("row", { name: /^Destination.* 3 3 0/ })).toBeVisible();

  await button(page, "Restart").click();
  await button(dialog(page), "Restart").click();
  await stopPast(0);
  expect(await runs()).toHaveLength(2);
});

test("a run that waits for its source shows as starting, and can be stopped", async ({ designer, page }) => {
  const silent = createServer((socket) => socket.resume().unref()).unref();
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const connection = `postgres://ann@127.0.0.1:${(silent.address() as AddressInfo).port}/shop?connect_timeout=300`;
  const far = { type: "data_set", name: "Far", class: "Order", kind: "table", connection, table: "orders" };
  await designer.open([...SHOP, far, line("Far", [])]);
  await openRunDialog(page);
  await button(dialog(page), "Run").click();
  await button(page, "Allow").click();
  await expect(status(page)).toHaveText("Starting");
  await button(page, "Stop").click();
  await expect(page.getByTestId("toasts")).toContainText("Stopped Main before it began.");
  await expect(page.getByText("No runs yet")).toBeVisible();

  const reached = once(silent, "connection");
  await openRunDialog(page);
  await button(dialog(page), "Run").click();
  const [socket] = await reached;
  await expect(status(page)).toHaveText("Starting");
  silent.close();
  socket.destroy();
  await expect(page.getByTestId("toasts")).toContainText("The table orders: the connection failed");
  await expect(page.getByText("No runs yet")).toBeVisible();
});
