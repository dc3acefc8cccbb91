import { ToggleGroup } from "radix-ui";
import type { ReactNode } from "react";

interface SegmentsProps {
  label: string;
  value: string;
  options: { value: string; label: ReactNode }[];
  onChange(value: string): void;
}

/** A few choices, side by side. */
export function Segments({ label, value, options, onChange }: SegmentsProps): ReactNode {
  return (
    <ToggleGroup.Root
      type="single"
      role="radiogroup"
      className="segments"
      aria-label={label}
      value={value}
      onValueChange={(next) => next && onChange(next)}
    >
      {options.map((option) => (
        <ToggleGroup.Item key={option.value} value={option.value}>
          {option.label}
        </ToggleGroup.Item>
      ))}
    </ToggleGroup.Root>
  );
}

export function Counted({ label, count }: { label: string; count: string }): ReactNode {
  return (
    <>
      {label} <span className="count">{count}</span>
    </>
  );
}
