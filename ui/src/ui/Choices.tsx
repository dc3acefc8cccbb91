import { type ReactNode, useId } from "react";

interface ChoicesProps {
  legend: string;
  labels: string[];
  chosen: number | undefined;
  onChange(index: number): void;
}

export function Choices({ legend, labels, chosen, onChange }: ChoicesProps): ReactNode {
  const name = useId();
  return (
    <fieldset className="choices">
      <legend>{legend}</legend>
      {labels.map((label, index) => (
        <label key={label} className="choice">
          <input type="radio" name={name} checked={index === chosen} onChange={() => onChange(index)} />
          {label}
        </label>
      ))}
    </fieldset>
  );
}
