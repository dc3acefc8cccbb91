/** A project with business rules, and ways to work their sheets. */

import type { Locator, Page } from "@playwright/test";
import { line, SHOP } from "./fields";
import { type Designer, expect, type RuleJson } from "./harness";

/** Opens a rule that the flow Main runs on the shop's customers, at its shape `rule`. */
export async function openUsed(designer: Designer, rule: RuleJson, files: Record<string, string> = {}): Promise<void> {
  await designer.open([...SHOP, rule, line("Customers", [{ id: "rule", kind: rule.type, rule: rule.name }])], files);
  await designer.row(rule.name).click();
}

export const sheet = (page: Page, name = "Rows"): Locator => page.getByRole("table", { name, exact: true });
export const cell = (table: Locator, row: number, column: number): Locator =>
  table.locator(`tr[data-line="${row}"] td[data-index="${column}"]`);

export async function press(page: Page, ...keys: string[]): Promise<void> {
  for (const key of keys) await page.keyboard.press(key);
}

/** Types cells from the cursor on, with Tab after each. */
export async function typeCells(page: Page, ...texts: string[]): Promise<void> {
  for (const text of texts) {
    await page.keyboard.type(text);
    await page.keyboard.press("Tab");
  }
}

/** Pastes lines as a spreadsheet copies them. */
export async function paste(page: Page, lines: (string | number)[][]): Promise<void> {
  const text = lines.map((cells) => `${cells.join("\t")}\r\n`).join("");
  await page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
  await page.keyboard.press("ControlOrMeta+V");
}

export async function expectSetting(designer: Designer, rule: string, key: string, value: unknown): Promise<void> {
  await expect.poll(async () => (await designer.rule(rule))?.[key]).toEqual(value);
}
