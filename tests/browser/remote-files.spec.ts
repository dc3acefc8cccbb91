import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { box, button, field } from "./fields";
import { expect, test } from "./harness";

const ORDERS = Buffer.from("Shop;Amount;Placed\nGent;1234567890,10;03/04/2026\nDelft;5,00;05/04/2026\n");

test("test the way to a file in S3, and make its class", async ({ designer, page }) => {
  const bucket = createServer((request, reply) => {
    const [start = 0, end = 0] = (request.headers.range?.match(/\d+/g) ?? []).map(Number);
    if (request.url !== "/sales/orders.csv") return reply.writeHead(404).end("<Error><Code>NoSuchKey</Code></Error>");
    const headers = { etag: '"1"', "content-range": `bytes ${start}-${end}/${ORDERS.length}` };
    return reply.writeHead(206, headers).end(ORDERS.subarray(start, end + 1));
  });
  await once(bucket.listen(0, "127.0.0.1").unref(), "listening");
  const connection = `http://127.0.0.1:${(bucket.address() as AddressInfo).port}?anonymous`;

  await designer.open([{ type: "data_set", name: "Sales", kind: "file", path: "orders.csv" }]);
  await designer.row("Sales").click();
  await expect(box(page, "Path")).toHaveValue("orders.csv");
  await expect(button(page, "Test connection")).toBeHidden();
  await box(page, "Path").fill("s3://sales/orders.csv");
  await box(page, "Connection").fill(connection);
  await button(page, "Test connection").click();
  await button(page.getByRole("dialog").filter({ hasText: "s3://sales" }), "Allow").click();
  await expect(field(page, "connection").getByRole("status")).toHaveText("Connected to S3.");

  await button(page, "Detect from file").click();
  const dialog = page.getByRole("dialog", { name: "Add orders.csv" });
  await dialog.getByRole("radio").first().check();
  await button(dialog, "Add").click();
  await expect(page.getByRole("row").filter({ hasText: "Gent" })).toContainText("1234567890.10");
  expect(await designer.rule("Sales", "data_set")).toMatchObject({ class: "Sales", connection, decimal: "," });
  await designer.expectAccessible();
  bucket.close();
});
