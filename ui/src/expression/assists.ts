/** Completion, function help and underlines for the expression editor. */

import { autocompletion, type Completion, type CompletionSource, insertCompletionText } from "@codemirror/autocomplete";
import { type Extension, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, hoverTooltip } from "@codemirror/view";
import { call } from "../api";
import type { Completions, Diagnostic, FunctionHelp } from "../api/generated";
import { toCharacters, toUnits } from "./offsets";

let functions: Promise<FunctionHelp[]> | undefined;

export function functionHelp(): Promise<FunctionHelp[]> {
  functions ??= call("functions", {}).catch(() => {
    functions = undefined;
    return [];
  });
  return functions;
}

function helpCard({ signature, description, example }: Omit<FunctionHelp, "name">): HTMLElement {
  const card = document.createElement("div");
  card.className = "function-help";
  for (const [tag, textContent] of [
    ["strong", signature],
    ["p", description],
    ["code", example],
  ] as const) {
    if (textContent) card.append(Object.assign(document.createElement(tag), { textContent }));
  }
  return card;
}

/** Puts text in place of a range. The cursor goes inside a call's brackets. */
export function insertText(view: EditorView, text: string, from: number, to: number): void {
  const closed = text.endsWith("(") ? `${text})` : text;
  const anchor = from + closed.length - Number(closed.endsWith("()"));
  view.dispatch({ ...insertCompletionText(view.state, closed, from, to), selection: { anchor } });
}

export type Complete = (text: string, cursor: number) => Promise<Completions>;

export function completion(complete: Complete): Extension {
  const source: CompletionSource = async (context) => {
    if (!context.explicit && !context.matchBefore(/[\p{L}_.`"][\p{L}\p{N}_]*/u)) return null;
    const text = context.state.doc.toString();
    const found = await complete(text, toCharacters(text, context.pos)).catch(() => null);
    if (!found) return null;
    const [from, to] = [toUnits(text, found.from), toUnits(text, found.to)];
    // A list of just what is typed would only swallow the next Tab or Escape.
    if (!context.explicit && found.items.every(({ insert }) => insert === text.slice(from, to))) return null;
    const help = await functionHelp();
    // Nothing would close a list that opens after the focus has left.
    if (!context.view?.hasFocus) return null;
    const options = found.items.map(({ label, insert, kind, detail, help: description }): Completion => {
      const about = kind === "function" ? help.find(({ name }) => name === label) : undefined;
      return {
        label,
        type: kind,
        detail: about ? undefined : detail,
        info: about || description ? () => helpCard(about ?? { signature: "", description, example: "" }) : undefined,
        apply: (view, _option, start, end) => insertText(view, insert, start, end),
      };
    });
    return { from, to, options, filter: false };
  };
  return autocompletion({ override: [source], icons: false, activateOnTypingDelay: 30 });
}

export const helpOnHover: Extension = hoverTooltip(async (view, position) => {
  const word = view.state.wordAt(position);
  if (!word || view.state.sliceDoc(word.to, word.to + 1) !== "(") return null;
  const name = view.state.sliceDoc(word.from, word.to);
  const about = (await functionHelp()).find((candidate) => candidate.name === name);
  return about ? { pos: word.from, end: word.to, above: true, create: () => ({ dom: helpCard(about) }) } : null;
});

export const setFaults = StateEffect.define<Diagnostic[]>();

function underlinesOf(text: string, faults: Diagnostic[]): DecorationSet {
  const ranges = faults.flatMap(({ span, severity, message }) => {
    if (!span || text === "") return [];
    // A fault at the very end, such as a missing operand, underlines the last character.
    const from = Math.min(toUnits(text, span[0]), text.length - 1);
    const to = Math.max(toUnits(text, span[1]), from + 1);
    return [Decoration.mark({ class: `underline ${severity}`, attributes: { title: message } }).range(from, to)];
  });
  return Decoration.set(ranges, true);
}

export const underlines: Extension = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, transaction) {
    const faults = transaction.effects.find((effect) => effect.is(setFaults));
    return faults ? underlinesOf(transaction.newDoc.toString(), faults.value) : marks.map(transaction.changes);
  },
  provide: (field) => EditorView.decorations.from(field),
});
