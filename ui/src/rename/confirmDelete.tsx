import { plural } from "../grid/columns";
import { getRule } from "../store/document";
import { titleOf } from "../store/rules";
import { query } from "../store/sync";
import { Dialog, DialogButtons, showDialog } from "../ui";
import { UseList } from "./UseList";

/** Lists the users of a rule, if it has any, and gives whether to delete it. */
export async function confirmDelete(id: string): Promise<boolean> {
  const found = await query("find_uses", { subject: { kind: "rule", id } });
  const uses = found.uses.filter(({ kind, rule_id }) => kind !== "declares" && rule_id !== id);
  if (uses.length === 0) return true;
  const users = new Set(uses.map(({ rule_id }) => rule_id)).size;
  const hasOtherVersion = found.uses.some(({ kind, rule_id }) => kind === "declares" && rule_id !== id);
  const effect = hasOtherVersion ? "Its other version stays in use." : "Deleting it breaks these places.";
  const answer = await showDialog<true>((close) => (
    <Dialog
      title={`Delete ${titleOf(getRule(id))}?`}
      description={`It is used by ${plural(users, "rule")}. ${effect}`}
      width={600}
      onClose={() => close(null)}
      onSubmit={() => close(true)}
      footer={<DialogButtons action="Delete anyway" onCancel={() => close(null)} />}
    >
      <div className="rename-section">
        <UseList label="Users" uses={uses} onJump={() => close(null)} />
      </div>
    </Dialog>
  ));
  return answer === true;
}
