import { type ClipboardEvent, type ReactNode, useState } from "react";
import { messageOf } from "../../api";
import { getAt, setAt } from "../../api/pointer";
import { EditableGrid } from "../../grid/EditableGrid";
import { addCells } from "../../project/addData";
import { editRule, getRule } from "../../store/document";
import { classOf } from "../../store/rules";
import { query } from "../../store/sync";
import { Button, Dialog, DialogButtons, showDialog, showError } from "../../ui";
import { useForm, type WidgetProps } from "../context";
import { listOf } from "../schema";

/** Adds pasted cells or JSON to a rule's records. A rule without a class gets the one that they suggest. */
async function addRecords(ruleId: string, field: string, text: string): Promise<void> {
  const className = classOf(getRule(ruleId));
  if (className !== "") {
    const records = await query("read_cells", { text, class: className });
    editRule(ruleId, "Paste records", (rule) => setAt(rule, field, [...listOf(getAt(rule, field)), ...records]));
    return;
  }
  await addCells(text, (rules, added) => {
    const rule = rules[ruleId];
    if (!rule) return;
    rule.class = added.class;
    setAt(rule, field, [...listOf(getAt(rule, field)), ...listOf(rules[added.id]?.records)]);
    delete rules[added.id];
  });
}

function PasteDialog({ add, close }: { add(text: string): Promise<void>; close(): void }): ReactNode {
  const [text, setText] = useState("");
  const [error, setError] = useState<string>();
  return (
    <Dialog
      title="Paste records"
      description="Copy cells from a spreadsheet, with their header row. CSV and JSON work too."
      width={560}
      onClose={close}
      onSubmit={() => add(text).then(close, (refusal) => setError(messageOf(refusal)))}
      footer={<DialogButtons action="Add records" disabled={text.trim() === ""} onCancel={close} />}
    >
      <textarea
        className="input paste-box"
        aria-label="Cells"
        rows={10}
        spellCheck={false}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      {error && (
        <p className="error-text" role="alert">
          {error}
        </p>
      )}
    </Dialog>
  );
}

export function RecordsWidget({
  field,
  label,
  value,
  onChange,
}: Pick<WidgetProps, "field" | "label" | "value" | "onChange">): ReactNode {
  const { ruleId, rule, inspection, locked } = useForm();
  const columns = (inspection?.input ?? inspection?.output)?.properties;
  const add = (text: string): Promise<void> => addRecords(ruleId, field, text);
  const onPaste = (event: ClipboardEvent): void => {
    const text = event.clipboardData.getData("text/plain");
    if (locked || !/[\t\n]/.test(text.trim())) return;
    event.preventDefault();
    event.stopPropagation();
    add(text).catch(showError);
  };
  const paste = (
    <Button
      small
      variant="ghost"
      icon="clipboard-paste"
      onClick={() => showDialog((close) => <PasteDialog add={add} close={() => close(null)} />)}
    >
      Paste records…
    </Button>
  );
  if (classOf(rule) === "" && listOf(value).length === 0) {
    return (
      <div className="records-start" onPaste={onPaste}>
        <p className="muted">Paste cells from a spreadsheet, or choose a class and type the records.</p>
        {paste}
      </div>
    );
  }
  return (
    <div onPaste={onPaste}>
      <EditableGrid
        label={label}
        columns={columns ?? []}
        records={listOf(value)}
        onChange={(records, cell) => onChange(records, cell && `${field}/${cell}`)}
        tools={paste}
      />
    </div>
  );
}
