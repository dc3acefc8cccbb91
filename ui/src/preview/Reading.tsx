import type { ReactNode } from "react";
import { plural } from "../grid/columns";
import { Button } from "../ui";
import { ProgressBar } from "./ProgressBar";
import type { Previewing } from "./usePreview";

/** How far a long reading is, and the way to end it. */
export function Reading({
  label,
  progress,
  cancel,
}: { label: string } & Pick<Previewing, "progress" | "cancel">): ReactNode {
  if (!progress) return null;
  return (
    <>
      <span className="muted pane-note">{progress.loading?.what ?? `${plural(progress.read, "record")} read`}</span>
      <ProgressBar label={label} fraction={progress.loading?.fraction ?? progress.fraction} />
      <Button small onClick={cancel}>
        Cancel
      </Button>
    </>
  );
}
