import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { box, button, field, segment } from "./fields";
import { test as base, expect } from "./harness";
import { LEARNING, teach } from "./visitors";

const TABLES = `
  CREATE TABLE orders (id integer PRIMARY KEY, shop varchar(20), amount numeric(12, 2), placed date);
  INSERT INTO orders VALUES (2, 'Gent', 1234567890.10, '2026-03-01'), (1, 'Delft', 5, NULL)`;

const test = base.extend<{ postgres: { port: number; password: string; ca: string } }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  postgres: async ({}, use) => {
    const lender = spawn("python3", ["tests/services/lend_postgres.py", TABLES], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const [line] = await once(createInterface({ input: lender.stdout }), "line");
    await use(JSON.parse(line));
    lender.stdin.end();
    await once(lender, "exit");
  },
});

test("connect to PostgreSQL, pick a table, and see its records", async ({ designer, page, postgres }) => {
  await designer.open([{ type: "data_set", name: "Sales", kind: "table" }], { "ca.pem": postgres.ca });
  await designer.row("Sales").click();
  await button(page, "Fill in…").click();
  const dialog = page.getByRole("dialog", { name: "Connection" });
  await dialog.getByLabel("Host and port").fill(`localhost:${postgres.port}`);
  await dialog.getByLabel("Database").fill("postgres");
  await dialog.getByLabel("User").fill("owner");
  await dialog.getByLabel("Password").fill(postgres.password);
  await designer.expectAccessible();
  await button(dialog, "Use").click();
  const address = box(page, "Connection");
  await expect(address).toHaveValue(
    /^postgres:\/\/owner:\$\{secret\.\w+\}@localhost:\d+\/postgres\?sslmode=verify-full$/,
  );

  await button(page, "Test connection").click();
  await button(page.getByRole("dialog").filter({ hasText: `postgres://localhost:${postgres.port}` }), "Allow").click();
  const outcome = field(page, "connection").getByRole("status");
  await expect(outcome).toContainText("certificate");
  await address.fill(`${await address.inputValue()}&ca=ca.pem`);
  await button(page, "Test connection").click();
  await expect(outcome).toHaveText(/^Connected to PostgreSQL .*TLS.* The table is not there yet\.$/);

  await button(page, "Suggestions for Table").first().click();
  await page.getByRole("option", { name: "orders" }).click();
  await button(page, "Make the class").click();
  await expect
    .poll(() => designer.rule("Sales", "class"))
    .toMatchObject({ properties: { id: "integer", shop: "text", amount: "decimal(2)", placed: "date" } });
  expect(await designer.rule("Sales", "data_set")).toMatchObject({ class: "Sales", keys: ["id"] });
  await expect(page.getByRole("row").filter({ hasText: "Gent" })).toContainText("1234567890.10");
  expect(JSON.stringify(await designer.rules())).not.toMatch(/p(@|%40)ss/);
  await designer.expectAccessible();
});

test("the project keeps its models in PostgreSQL, and their report reads them there", async ({
  designer,
  page,
  postgres,
}) => {
  await designer.open(LEARNING);
  await designer.menu("File", "Project settings");
  const address = box(page, "Decision connection");
  await address.fill(`postgres://owner:${encodeURIComponent(postgres.password)}@localhost:${postgres.port}/postgres`);
  await address.blur();
  await expect(address).toHaveValue(/\$\{secret\./);
  await designer.row("Clicks").click();
  await segment(page, "Report").click();
  await button(page, "Review…").click();
  await button(page.getByRole("dialog"), "Allow").click();
  await expect(page.getByText("Nothing has been learned yet")).toBeVisible();
  await designer.menu("File", "Project settings");
  await button(page, "Test connection").click();
  await expect(field(page, "decision_connection").getByRole("status")).toContainText("Connected to PostgreSQL");
  await page.keyboard.press("ControlOrMeta+s");
  await expect.poll(() => designer.cli("export")).toContain("decision_connection");
  designer.env.FLOWLOOM_SECRET_PROJECT_PASSWORD = postgres.password;
  teach(designer, 20);
  await designer.row("Clicks").click();
  await segment(page, "Report").click();
  await expect(page.getByRole("region", { name: "Success rate by proposition" })).toContainText("18 responses");
});
