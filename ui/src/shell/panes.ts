/** Moving the focus from one pane of the window to the next. */

/** Each pane with the places in it that take the focus, the best first. */
const PANES: [pane: string, ...entries: string[]][] = [
  [".top-bar", "[role=menuitem]"],
  [".explorer", '[aria-current="true"]', "input"],
  [".palette", "input"],
  ["[data-centre]"],
  [".properties", ".properties-body :is(input, textarea, button):enabled", "button"],
  [".bottom-pane", '[role=tab][aria-selected="true"]'],
];

function entryOf([pane, ...entries]: (typeof PANES)[number]): HTMLElement | null | undefined {
  const element = document.querySelector<HTMLElement>(pane);
  if (entries.length === 0) return element;
  return entries.map((entry) => element?.querySelector<HTMLElement>(entry)).find(Boolean);
}

export function cyclePanes(by: 1 | -1): void {
  const present = PANES.filter(entryOf);
  const holding = (element: Element | null): number => present.findIndex(([pane]) => element?.closest(pane));
  const here = holding(document.activeElement);
  const from = here < 0 ? holding(document.querySelector("[data-centre]")) : here;
  const next = present.at((from + by) % present.length);
  if (next) entryOf(next)?.focus();
}
