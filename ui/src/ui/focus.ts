/** Where the focus goes when what had it is gone. */

export const focusIsLost = (): boolean => document.activeElement === document.body;

/** The open rule's canvas or editor. */
export const focusCentre = (): void =>
  document.querySelector<HTMLElement>("[data-centre]")?.focus({ preventScroll: true });

/** Gives the focus back to where it is now, unless something else has taken it by then. */
export function focusKeeper(): (event: Event) => void {
  const before = document.activeElement;
  return (event) => {
    event.preventDefault();
    if (focusIsLost() && before instanceof HTMLElement) before.focus({ preventScroll: true });
    if (focusIsLost()) focusCentre();
  };
}
