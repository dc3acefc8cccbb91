import { HighlightStyle, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";

const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;

/** For colour only. What an expression means is the backend's business. */
const TOKENS: [RegExp, string][] = [
  [/^"(?:[^"\\]|\\.)*"?/, "string"],
  [/^\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/, "number"],
  [new RegExp(`^\\.(?:${NAME}|\`[^\`]*\`?)`, "u"), "propertyName"],
  [/^(?:true|false|null)\b/, "number"],
  [/^(?:in|Primary|Secondary|Param)\b/, "keyword"],
  [new RegExp(`^${NAME}(?=\\s*\\()`, "u"), "keyword"],
  [new RegExp(`^${NAME}`, "u"), "name"],
  [/^[-+*/%<>=!&|]+/, "operator"],
];

const language = StreamLanguage.define({
  token(stream) {
    const token = TOKENS.find(([pattern]) => stream.match(pattern));
    if (!token) stream.next();
    return token?.[1] ?? null;
  },
  languageData: { closeBrackets: { brackets: ["(", "[", '"'] } },
});

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--blue)" },
  { tag: tags.string, color: "var(--teal)" },
  { tag: tags.number, color: "var(--orange)" },
  { tag: tags.keyword, color: "var(--violet)" },
  { tag: tags.operator, color: "var(--text-muted)" },
]);

export const expressionLanguage: Extension = [language, syntaxHighlighting(colours)];
