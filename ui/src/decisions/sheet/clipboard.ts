/** Cells as spreadsheets put them on the clipboard. */

/** A spreadsheet quotes only some cells, so a quote opens one only if its partner ends the cell. */
const CELL = /(?:"((?:[^"]|"")*)"|([^\t\r\n]*))(\t|\r\n?|\n|$)/y;
/** What a spreadsheet would run as a formula. */
const LIVE = /^'*(?:[=+@]|-(?![\d.]*$))/;

export function toClipboard(lines: string[][]): string {
  const spell = (text: string): string => {
    const inert = LIVE.test(text) ? `'${text}` : text;
    return /^"|[\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  };
  return lines.map((line) => line.map(spell).join("\t")).join("\n");
}

export function fromClipboard(text: string): string[][] {
  const lines: string[][] = [];
  let line: string[] = [];
  CELL.lastIndex = 0;
  do {
    const [, quoted, plain = "", end] = CELL.exec(text) ?? [];
    const cell = quoted?.replaceAll('""', '"') ?? plain;
    line.push(cell.startsWith("'") && LIVE.test(cell) ? cell.slice(1) : cell);
    if (end === "\t") continue;
    lines.push(line);
    line = [];
  } while (CELL.lastIndex < text.length || line.length > 0);
  return lines;
}
