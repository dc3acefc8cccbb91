/** Finding things on the canvas and in its palette. */

import type { Locator } from "@playwright/test";
import type { Designer } from "./harness";

export const entry = ({ page }: Designer, name: string): Locator =>
  page.getByRole("region", { name: "Palette" }).getByRole("listitem").getByRole("button", { name, exact: true });
export const connector = ({ page }: Designer, name: string): Locator => page.getByLabel(name, { exact: true });
export const port = (designer: Designer, shape: string, type: "source" | "target", name = "from"): Locator =>
  designer.shape(shape).locator(`.port.${type}[data-handleid="${name}"]`);

/** Adds a shape with the + of another. */
export async function addAfter(designer: Designer, shape: string, label: string): Promise<void> {
  await designer.shape(shape).hover();
  await designer
    .shape(shape)
    .getByRole("button", { name: /^Add after/ })
    .first()
    .click();
  await designer.page.getByRole("option", { name: label, exact: true }).click();
}
