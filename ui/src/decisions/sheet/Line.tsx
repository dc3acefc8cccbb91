import type { ReactNode } from "react";
import type { Diagnostic } from "../../api/generated";
import { severityIcon } from "../../forms/Messages";
import { formatCount } from "../../grid/columns";
import { classes, Icon } from "../../ui";
import type { Commands } from "./commands";
import { faultAt } from "./faults";
import type { SheetColumn } from "./model";

interface LineProps {
  sheet: Commands;
  line: number;
  faults: Diagnostic[];
  /** Says why the line is lit. */
  lit?: string;
  cursorId: string;
}

function content({ ticks, placeholder }: SheetColumn, text: string): ReactNode {
  if (ticks && (text === "true" || text === "false")) {
    return (
      <span className="sheet-tick" role="img" aria-label={text === "true" ? "Yes" : "No"} data-on={text}>
        <Icon name="check" size={11} />
      </span>
    );
  }
  return text === "" ? <span className="sheet-empty">{placeholder}</span> : text;
}

export function Line({ sheet, line, faults, lit, cursorId }: LineProps): ReactNode {
  const { count, top, bottom, left, right, selection } = sheet;
  const chosen = line >= top && line <= bottom;
  const [fault] = faults;
  const cell = (column: SheetColumn, index: number): ReactNode => {
    const spot = { line, column: index };
    const [text, own, exists] = [sheet.textAt(spot), faultAt(sheet, faults, spot), sheet.fieldAt(spot) !== undefined];
    const isCursor = line === selection.cursor.line && index === selection.cursor.column;
    const selected = chosen && index >= left && index <= right;
    return (
      <td
        key={index}
        id={isCursor ? cursorId : undefined}
        className={classes(
          column.numeric && "numeric",
          column.result && "result",
          !exists && "void",
          selected && "selected",
          isCursor && "current",
          own?.severity,
        )}
        data-index={index}
        title={own?.message ?? (text.length > 24 ? text : undefined)}
      >
        {line === count && index === 0 && <span className="sheet-empty">New {sheet.model.noun}</span>}
        {line !== count && exists && content(column, text)}
        {!exists && index === 0 && "Otherwise"}
      </td>
    );
  };
  return (
    <tr
      className={classes(line === count && "sheet-new", line > count && "sheet-otherwise", chosen && "chosen")}
      aria-rowindex={line + 2}
      aria-current={lit !== undefined || undefined}
      data-line={line}
    >
      <th className="grid-number">
        {fault && <Icon name={severityIcon(fault)} size={12} className={`sheet-fault ${fault.severity}-text`} />}
        {line < count ? (
          formatCount(line + 1)
        ) : (
          <Icon name={line === count ? "plus" : "corner-down-right"} size={12} className="sheet-mark" />
        )}
        {line >= count && <span className="visually-hidden">{line === count ? "New" : "Otherwise"}</span>}
      </th>
      {sheet.columns.map(cell)}
      <td className="sheet-note" title={fault?.message}>
        {lit && <span className="badge success">{lit}</span>}
        {fault && line < count && <span className={`${fault.severity}-text`}>{fault.message}</span>}
      </td>
    </tr>
  );
}
