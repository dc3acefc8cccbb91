import type { ReactNode } from "react";
import { IconButton } from "../../ui";
import { Messages } from "../Messages";
import { dropPlace, Handle, moved } from "../reorder";
import "./rows.css";

interface RowsProps<T> {
  field: string;
  items: T[];
  onChange(items: T[]): void;
  /** The row's field, and what to call it. */
  identify(item: T, index: number): { field: string; name: string };
  /** The CSS widths of the cells. */
  widths: string;
  headings?: string[];
  cells(item: T, index: number): ReactNode;
  /** Rows above these, which can't be changed. */
  fixed?: ReactNode;
  /** Add, and other buttons. */
  tools: ReactNode;
}

/** A table whose rows can be moved and removed. */
export function Rows<T>({
  field,
  items,
  onChange,
  identify,
  widths,
  headings,
  cells,
  fixed,
  tools,
}: RowsProps<T>): ReactNode {
  return (
    <div className="rows" style={{ "--widths": widths } as object}>
      {headings && (items.length > 0 || fixed) && (
        <div className="row-cells row-headings">
          <span />
          {headings.map((heading) => (
            <span key={heading} className="truncate">
              {heading}
            </span>
          ))}
        </div>
      )}
      {fixed}
      {items.map((item, index) => {
        const row = identify(item, index);
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: a row must keep the focus while its name is typed
          <div key={index} className="row" data-field={row.field} {...dropPlace(field, index)}>
            <div className="row-cells">
              <Handle
                label={row.name}
                list={field}
                index={index}
                count={items.length}
                onMove={(to) => void onChange(moved(items, index, to.index))}
              />
              {cells(item, index)}
              <IconButton
                small
                icon="x"
                label={`Remove ${row.name}`}
                onClick={() => onChange(items.toSpliced(index, 1))}
              />
            </div>
            <Messages field={row.field} />
          </div>
        );
      })}
      <div className="row-tools">{tools}</div>
    </div>
  );
}
