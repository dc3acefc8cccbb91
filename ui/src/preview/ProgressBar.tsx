import type { ReactNode } from "react";

/** Without a fraction, it is only known that work is going on. */
export function ProgressBar({ label, fraction }: { label: string; fraction: number | null }): ReactNode {
  const percent = fraction === null ? undefined : Math.round(fraction * 100);
  return (
    <span className="progress" role="progressbar" aria-label={label} aria-valuenow={percent}>
      <span style={{ width: `${percent ?? 100}%`, opacity: percent === undefined ? 0.35 : 1 }} />
    </span>
  );
}
