import type { ReactNode } from "react";
import { create } from "zustand";
import type { NameSubject } from "../api/generated";
import { plural } from "../grid/columns";
import { placeOf, showBottom, useSession } from "../store/session";
import { useQuery } from "../store/sync";
import { Button, EmptyState, IconButton } from "../ui";
import { rename } from "./RenameDialog";
import { Concerns, UseList } from "./UseList";

/** What the Uses tab lists, and in which project and target. */
const useSought = create<{ subject: NameSubject | null; place?: string }>(() => ({ subject: null }));

export function findUses(subject: NameSubject): void {
  useSought.setState({ subject, place: placeOf(useSession.getState()) });
  showBottom("uses");
}

export function closeUses(): void {
  useSought.setState({ subject: null });
  useSession.setState(({ bottomTab }) => ({ bottomTab: bottomTab === "uses" ? "preview" : bottomTab }));
}

function useSubject(): NameSubject | null {
  const { subject, place } = useSought();
  return useSession(placeOf) === place ? subject : null;
}

/** The tab is there only while it has something to list, or is chosen. */
export function useHasUses(): boolean {
  const isChosen = useSession((state) => state.bottomTab === "uses");
  return useSubject() !== null || isChosen;
}

export function UsesPane(): ReactNode {
  const subject = useSubject();
  const { data, error } = useQuery("find_uses", subject && { subject });
  if (subject === null || error) {
    return (
      <EmptyState icon="search" title={error ?? "Nothing to list"}>
        Right-click a rule, a property or a column, and choose Find uses.
      </EmptyState>
    );
  }
  if (!data) return null;
  const rules = new Set(data.uses.map(({ rule_id }) => rule_id)).size;
  return (
    <div className="uses-pane">
      <div className="uses-head">
        <strong className="truncate">Uses of {data.what}</strong>
        <span className="muted spacer">
          {plural(data.uses.length, "place")} in {plural(rules, "rule")}
        </span>
        <Button small icon="pencil-line" onClick={() => rename(subject)}>
          Rename…
        </Button>
        <IconButton small icon="x" label="Close the list of uses" onClick={closeUses} />
      </div>
      <div className="uses-body">
        <UseList label="Uses" uses={data.uses} onJump={() => {}} />
        <Concerns concerns={data.doubts} />
      </div>
    </div>
  );
}
