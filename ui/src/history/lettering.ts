/** SVG has no text wrapping, so lines are measured and broken here. */

/** XML can't hold these, not even escaped. */
const NOT_IN_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

let ruler: CanvasRenderingContext2D | null | undefined;

export const printable = (text: string): string => text.replace(NOT_IN_XML, "\ufffd");

export function widthOf(text: string, font: string): number {
  ruler ??= document.createElement("canvas").getContext("2d");
  if (!ruler) throw new Error("This window can't draw pictures.");
  ruler.font = font;
  return ruler.measureText(text).width;
}

/** At most `most` lines, of which the last ends in an ellipsis if there is more. */
export function wrap(text: string, font: string, width: number, most: number): string[] {
  const lines: string[] = [];
  let line = "";
  for (const letter of printable(text)) {
    const fits = letter !== "\n" && widthOf(line + letter, font) <= width;
    if (fits) {
      line += letter;
    } else if (lines.length === most - 1) {
      const letters = [...line];
      while (letters.length > 0 && widthOf(`${letters.join("")}…`, font) > width) letters.pop();
      return [...lines, `${letters.join("")}…`];
    } else {
      const cut = /\s/.test(letter) ? line.length : line.lastIndexOf(" ") + 1 || line.length;
      lines.push(line.slice(0, cut));
      line = line.slice(cut) + letter.trim();
    }
  }
  return [...lines, line];
}
