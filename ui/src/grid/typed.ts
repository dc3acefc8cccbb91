import { useState } from "react";
import { type Json, numberFrom } from "../api/json";
import { isNumeric } from "./columns";

/** How a value of each type of time is typed. */
export const TIME_EXAMPLES: Record<string, string> = { date: "2026-03-01", datetime: "2026-03-01T09:30:00Z" };

/** What typed text stands for in a property of this type. Text that doesn't fit stays text, for checking to mark. */
export function valueFrom(text: string, type: string): Json | undefined {
  if (text === "") return undefined;
  if (isNumeric(type)) return numberFrom(text.trim()) ?? text;
  return type === "boolean" ? (truthOf(text) ?? text) : text;
}

export function truthOf(text: string): boolean | undefined {
  const word = text.trim().toLowerCase();
  return ["true", "yes"].includes(word) ? true : ["false", "no"].includes(word) ? false : undefined;
}

interface TypingProps {
  value: string;
  onChange(event: { target: { value: string } }): void;
  onBlur(): void;
}

/**
 * Props for an input whose text is stored in another spelling, or not at all while it is unfit. It shows what was
 * typed until it is left, or until something else (such as undo) changes `stored`. `store` gives the text that
 * `stored` will become.
 */
export function useTyping(stored: string, store: (typed: string) => string): TypingProps {
  const [typing, setTyping] = useState<{ typed: string; stored: string } | null>(null);
  return {
    value: typing?.stored === stored ? typing.typed : stored,
    onChange: ({ target: { value: typed } }) => setTyping({ typed, stored: store(typed) }),
    onBlur: () => setTyping(null),
  };
}
