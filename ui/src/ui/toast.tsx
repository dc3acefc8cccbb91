import type { ReactNode } from "react";
import { create } from "zustand";
import { messageOf } from "../api/backend";
import { IconButton } from "./controls";
import { Icon } from "./Icon";

const TONES = {
  done: { icon: "circle-check", ms: 2000 },
  note: { icon: "info", ms: 6000 },
  error: { icon: "circle-alert", ms: 8000 },
};

interface Toast {
  text: string;
  tone: keyof typeof TONES;
}

const useToasts = create<{ toasts: Toast[] }>(() => ({ toasts: [] }));

function dismiss(gone: Toast): void {
  useToasts.setState(({ toasts }) => ({ toasts: toasts.filter((shown) => shown !== gone) }));
}

export function toast(text: string, tone: Toast["tone"] = "done"): void {
  const added = { text, tone };
  useToasts.setState(({ toasts }) => ({ toasts: [...toasts.filter((shown) => shown.text !== text).slice(-2), added] }));
  setTimeout(() => dismiss(added), TONES[tone].ms + text.length * 40);
}

export const showError = (error: unknown): void => toast(messageOf(error), "error");

export function Toasts(): ReactNode {
  return (
    <div className="toasts" aria-live="polite" data-testid="toasts">
      {useToasts((state) => state.toasts).map((shown) => (
        <div
          key={shown.text}
          className={`popup toast ${shown.tone}`}
          role={shown.tone === "error" ? "alert" : undefined}
        >
          <Icon name={TONES[shown.tone].icon} />
          <p>{shown.text}</p>
          <IconButton icon="x" label="Dismiss" small onClick={() => dismiss(shown)} />
        </div>
      ))}
    </div>
  );
}
