/** Working the panels, and reading the grids. */

import type { Locator, Page } from "@playwright/test";
import { type Designer, expect, type RuleJson, type ShapeJson } from "./harness";

export const SHOP: object[] = [
  { type: "class", name: "Account", properties: { Kind: "text", Balance: "decimal(2)" } },
  {
    type: "class",
    name: "Customer",
    properties: {
      ID: "integer",
      Name: "text",
      Age: "integer",
      Country: "text",
      Joined: "date",
      Accounts: "list(Account)",
    },
  },
  { type: "class", name: "Order", properties: { ID: "integer", Amount: "decimal(2)" } },
  { type: "class", name: "Contact", properties: { name: "text", Greeting: "text" } },
  {
    type: "data_set",
    name: "Customers",
    class: "Customer",
    kind: "inline",
    records: [
      {
        ID: 1,
        Name: "Ada",
        Age: 36,
        Country: "NL",
        Joined: "2024-05-01",
        Accounts: [
          { Kind: "savings", Balance: 10.5 },
          { Kind: "loan", Balance: -200 },
        ],
      },
      { ID: 2, Name: "Bo", Age: 17, Country: "BE", Joined: "2025-02-11" },
      { ID: 3, Name: "Cy", Age: 52, Country: "NL", Joined: "2026-01-20", Accounts: [{ Kind: "card", Balance: 3 }] },
      { ID: 4, Name: "Di", Age: 0, Country: "DE", Joined: "2023-09-09" },
    ],
  },
  {
    type: "data_set",
    name: "Orders",
    class: "Order",
    kind: "inline",
    records: [
      { ID: 1, Amount: 20 },
      { ID: 1, Amount: 5.25 },
      { ID: 3, Amount: 7 },
    ],
  },
];

/** A flow from a data set through these shapes to a destination called `out`. */
export function line(dataSet: string, shapes: Omit<ShapeJson, "from">[], destination: object = {}): RuleJson {
  const all = [
    { id: "in", kind: "source", data_set: dataSet },
    ...shapes,
    { id: "out", kind: "destination", ...destination },
  ];
  const joined = all.map((shape, index) => ({ ...shape, from: all[index - 1]?.id }) as ShapeJson);
  return { type: "data_flow", name: "Main", shapes: joined };
}

export const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole("button", { name, exact: true });
export const box = (within: Page | Locator, name: string): Locator =>
  within.getByRole("textbox", { name, exact: true });
export const list = (within: Page | Locator, name: string): Locator =>
  within.getByRole("combobox", { name, exact: true });
export const segment = (page: Page, name: string | RegExp): Locator => page.getByRole("radio", { name, exact: true });
export const field = (page: Page, pointer: string): Locator => page.locator(`[data-field="${pointer}"]`);

/** Opens a searchable list and takes the first choice for this text. */
export async function pick(opener: Locator, text: string): Promise<void> {
  const page = opener.page();
  await opener.click();
  await page
    .getByPlaceholder(/^Search(,|$)/)
    .last()
    .fill(text);
  await page.getByRole("option").filter({ hasText: text }).first().click();
  await expect(page.getByRole("listbox")).toHaveCount(0);
}

export async function select(opener: Locator, option: string): Promise<void> {
  await opener.click();
  await opener.page().getByRole("option", { name: option, exact: true }).click();
}

export function column(page: Page, name: string, grid = "Output"): Locator {
  return page.getByRole("region", { name: grid, exact: true }).locator(`td[data-column="${name}"]`);
}

export async function preview(designer: Designer, shape: string): Promise<void> {
  await designer.rightClick(designer.shape(shape), "Preview");
}

export async function shapeIn(designer: Designer, id: string): Promise<ShapeJson | undefined> {
  return (await designer.rule("Main"))?.shapes?.find((shape) => shape.id === id);
}
