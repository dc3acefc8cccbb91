/** Saves the whole graph as an SVG or PNG file that needs nothing else. */

import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { backend, call } from "../api";
import { getRule } from "../store/document";
import { nameOf, titleOf } from "../store/rules";
import { query } from "../store/sync";
import { toast } from "../ui";
import { drawingOf } from "./drawing";
import { type Drawing, Picture } from "./Picture";

/** Every system has one of these, and they are equally wide, so text stays inside its shape. */
const FONT = 'Arial, Helvetica, "Liberation Sans", sans-serif';
const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray"];
const LETTERING = ["fill", "font-size", "font-weight"];
/** Twice the size, for sharp text, within what a browser's canvas can hold. */
const PNG = { scale: 2, side: 16_000, area: 64_000_000 };

/** Writes what the style sheets say into the elements themselves. */
function standAlone(svg: SVGSVGElement): void {
  const painted = [...svg.querySelectorAll("rect, path, circle, ellipse, line, polygon, polyline, text")].map(
    (element) => {
      const style = getComputedStyle(element);
      const value = (name: string): string =>
        style
          .getPropertyValue(name)
          .replace(/currentcolor/i, style.color)
          .replaceAll("px", "");
      return {
        element,
        values: (element.tagName === "text" ? LETTERING : PAINT).map((name) => [name, value(name)] as const),
      };
    },
  );
  const { x, y, width, height } = svg.viewBox.baseVal;
  const ground = document.createElementNS(svg.namespaceURI, "rect");
  for (const [name, value] of Object.entries({ x, y, width, height, fill: getComputedStyle(svg).backgroundColor }))
    ground.setAttribute(name, String(value));
  for (const { element, values } of painted) for (const [name, value] of values) element.setAttribute(name, value);
  for (const element of [svg, ...svg.querySelectorAll("*")]) {
    for (const name of element.getAttributeNames())
      if (/^(class|data-|aria-hidden)/.test(name)) element.removeAttribute(name);
  }
  svg.prepend(ground);
}

function svgOf(drawing: Drawing, label: string): string {
  // Styles and sizes are known only for what is in the document.
  const holder = document.body.appendChild(document.createElement("div"));
  holder.style.cssText = "position: fixed; visibility: hidden";
  const root = createRoot(holder);
  try {
    flushSync(() => root.render(<Picture {...drawing} label={label} font={FONT} />));
    const svg = holder.firstElementChild as SVGSVGElement;
    standAlone(svg);
    return `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(svg)}\n`;
  } finally {
    root.unmount();
    holder.remove();
  }
}

async function pngOf(svg: string): Promise<Blob> {
  const image = new Image();
  // The CSP allows images from data: addresses, and none from blob: ones.
  image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}`;
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const scale = Math.min(PNG.scale, PNG.side / Math.max(width, height), Math.sqrt(PNG.area / (width * height)));
  const canvas = Object.assign(document.createElement("canvas"), { width: width * scale, height: height * scale });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  const png = await new Promise<Blob | null>((resolve) => canvas.toBlob(resolve));
  if (!png) throw new Error("This graph is too large for a PNG. Export it as SVG.");
  return png;
}

const base64Of = (file: Blob): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export async function exportPicture(id: string, format: "svg" | "png"): Promise<void> {
  const analysis = await query("check", { id });
  const rule = getRule(id);
  const svg = svgOf(drawingOf(rule, analysis), titleOf(rule));
  const file = format === "svg" ? new Blob([svg]) : await pngOf(svg);
  await backend.saveFile("Export a picture", `${nameOf(rule).replace(/[\\/:*?"<>|]/g, "_")}.${format}`, async (to) => {
    if (to === null) return file;
    await call("save_picture", { to, base64: await base64Of(file) });
    toast(`Exported to ${to}.`);
    return null;
  });
}
