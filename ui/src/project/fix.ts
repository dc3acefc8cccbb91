import type { Diagnostic } from "../api/generated";
import { getAt, matching, pointer, renameAt, setAt } from "../api/pointer";
import { editRule, editSettings, useDocument } from "../store/document";
import { query } from "../store/sync";
import { confirm, showError, toast } from "../ui";
import { saveAll } from "./save";

/** Lists what would change in a data set's stored data and, if the user agrees, changes it. */
export async function migrate(id: string): Promise<void> {
  const { changes } = await query("migrate", { id, confirm: false });
  const agreed = await confirm({
    title: "Migrate the stored data?",
    description: "This saves your edits and changes the stored records to fit their class. It can't be undone.",
    items: changes,
    action: "Migrate",
  });
  if (!agreed || !(await saveAll())) return;
  await query("migrate", { id, confirm: true });
  useDocument.setState(({ revision }) => ({ revision: revision + 1 }));
  toast("The stored data now fits its class.");
}

export async function applyFix({ fix, rule_id, shape }: Diagnostic): Promise<void> {
  if (!fix) return;
  const { label, edit } = fix;
  switch (edit.op) {
    case "set":
      editSettings(rule_id, shape, label, (settings) => setAt(settings, edit.field, edit.value));
      break;
    case "remove":
      editSettings(rule_id, shape, label, (settings) => {
        for (const field of matching(settings, edit.field)) setAt(settings, field, undefined);
      });
      break;
    case "rename_key":
      editSettings(rule_id, shape, label, (settings) => {
        // A record in which the key is null may have a value under the new one.
        const present = matching(settings, edit.field).filter(
          (field) => field === edit.field || getAt(settings, field) != null,
        );
        for (const field of present) renameAt(settings, field, edit.to);
      });
      break;
    case "add_properties":
      editRule(edit.class_id, label, (rule) => {
        for (const [name, type] of edit.properties) setAt(rule, pointer("properties", name), type);
      });
      break;
    case "migrate":
      await migrate(rule_id).catch(showError);
  }
}
