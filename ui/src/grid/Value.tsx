import type { ReactNode } from "react";
import { entries, getKey, isObject, type Json, type JsonObject } from "../api/json";
import { Icon, Popover } from "../ui";
import { cellText, columnsOf, plural } from "./columns";

const MAX_ITEMS_SHOWN = 500;

const isComposite = (value: Json | undefined): value is Json[] | JsonObject => isObject(value) || Array.isArray(value);

export function sizeOf(value: Json | undefined): string {
  if (Array.isArray(value)) return plural(value.length, "item");
  return isObject(value) ? plural(entries(value).length, "value") : "null";
}

export function Scalar({ value }: { value: Json | undefined }): ReactNode {
  if (value == null) return <span className="value-null">null</span>;
  if (value === "") return <span className="value-empty">empty text</span>;
  return cellText(value);
}

function Expanded({ value }: { value: Json | undefined }): ReactNode {
  if (!isComposite(value)) return <Scalar value={value} />;
  if (Array.isArray(value) && value.length === 0) return <span className="value-empty">no items</span>;
  const items = Array.isArray(value) ? value.slice(0, MAX_ITEMS_SHOWN) : [];
  const columns = columnsOf(items);
  const rows = Array.isArray(value) ? items.map((item, index) => [String(index + 1), item] as const) : entries(value);
  return (
    <table className="nested">
      {items.length < (Array.isArray(value) ? value.length : 0) && (
        <caption>
          The first {MAX_ITEMS_SHOWN} of {sizeOf(value)}
        </caption>
      )}
      {columns.length > 0 && (
        <thead>
          <tr>
            <td />
            {columns.map(({ name }) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
      )}
      <tbody>
        {rows.map(([heading, item]) => (
          <tr key={heading}>
            <th>{heading}</th>
            {(columns.length > 0 ? columns : [null]).map((column) => (
              <td key={column?.name ?? ""}>
                <Expanded value={column ? getKey(item, column.name) : item} />
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A chip that opens a page or a list. */
export function Expander({ name, value, children }: { name: string; value?: Json; children: ReactNode }): ReactNode {
  const chip = (
    <button type="button" className="value-chip" aria-label={`${name}: ${sizeOf(value)}`}>
      {sizeOf(value)}
      <Icon name="chevron-down" size={12} />
    </button>
  );
  return (
    <Popover trigger={chip} className="value-popup" aria-label={name}>
      {children}
    </Popover>
  );
}

export function Value({ name, value }: { name: string; value: Json | undefined }): ReactNode {
  if (!isComposite(value)) return <Scalar value={value} />;
  return (
    <Expander name={name} value={value}>
      <Expanded value={value} />
    </Expander>
  );
}
