/** A small project for the canvas's tests, and ways to read a flow back. */

import { type Designer, expect, type RuleJson, type ShapeJson } from "./harness";

export const CUSTOMERS = "ID,Name,Age,Country\nc1,Ada,36,NL\nc2,Bo,17,BE\nc3,Cy,52,NL\n";
export const COUNTRIES = "Code,Capital\nNL,Amsterdam\nBE,Brussels\n";
export const FILES = { "customers.csv": CUSTOMERS };

export const SOURCE = { id: "in", kind: "source", data_set: "Customers" };
export const ADULTS = { id: "adults", kind: "filter", from: "in", condition: ".Age >= 18" };
export const endAfter = (from: string): ShapeJson => ({ id: "out", kind: "destination", from });

export function shop(shapes: ShapeJson[] = [SOURCE, ADULTS, endAfter("adults")]): RuleJson[] {
  return [
    { type: "class", name: "Customer", properties: { ID: "text", Name: "text", Age: "integer", Country: "text" } },
    { type: "data_set", name: "Customers", class: "Customer", kind: "file", path: "customers.csv" },
    { type: "data_flow", name: "Adults", class: "Customer", shapes },
  ];
}

/** Links are written as `in>adults`, and those into a secondary input as `zones>>merge`. */
export async function expectLinks(designer: Designer, links: string[], flow = "Adults"): Promise<void> {
  const linksOf = ({ id, from = [], secondary }: ShapeJson): string[] => [
    ...[from].flat().map((input) => `${input}>${id}`),
    ...(secondary ? [`${secondary}>>${id}`] : []),
  ];
  await expect.poll(async () => (await designer.rule(flow))?.shapes?.flatMap(linksOf).sort()).toEqual(links.toSorted());
  await expect(designer.page.locator(".react-flow__edge")).toHaveCount(links.length);
}

export async function expectShape(
  designer: Designer,
  id: string,
  settings: Record<string, unknown>,
  flow = "Adults",
): Promise<void> {
  await expect
    .poll(async () => (await designer.rule(flow))?.shapes?.find((shape) => shape.id === id))
    .toMatchObject(settings);
}

/** A point on the canvas, as a share of its width and height. */
export async function onCanvas({ page }: Designer, across: number, down: number): Promise<{ x: number; y: number }> {
  const { x, y, width, height } = await page
    .getByTestId("canvas")
    .evaluate((canvas) => canvas.getBoundingClientRect().toJSON());
  return { x: x + width * across, y: y + height * down };
}

export async function dropFile(designer: Designer, name: string, text: string): Promise<void> {
  await designer.page.evaluate(
    (file) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([file.text], file.name));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    },
    { name, text },
  );
}
