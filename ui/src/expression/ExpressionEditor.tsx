import { acceptCompletion, closeBrackets, closeBracketsKeymap, startCompletion } from "@codemirror/autocomplete";
import { insertNewline, standardKeymap } from "@codemirror/commands";
import { Annotation, Compartment, EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, placeholder as placeholderOf, tooltips } from "@codemirror/view";
import { type ReactNode, type RefObject, useEffect, useLayoutEffect, useRef } from "react";
import type { Diagnostic } from "../api/generated";
import { type Complete, completion, helpOnHover, setFaults, underlines } from "./assists";
import { expressionLanguage } from "./language";
import "./expression.css";

interface ExpressionEditorProps {
  label: string;
  value: string;
  placeholder: string;
  readOnly: boolean;
  faults: Diagnostic[];
  complete: Complete;
  onChange(text: string): void;
  view: RefObject<EditorView | null>;
}

const fromDocument = Annotation.define<boolean>();
const settings = new Compartment();

/** Undo is left to the window, so that there is one history. Only Shift+Enter breaks a line. */
const KEYS: Extension = keymap.of([
  { key: "Tab", run: acceptCompletion },
  { key: "Enter", run: () => true, shift: insertNewline },
  ...closeBracketsKeymap,
  ...standardKeymap,
]);

/** One layer for the pop-ups of all editors, outside the panes that would clip them. */
const popups = document.body.appendChild(
  Object.assign(document.createElement("div"), { className: "expression-popups" }),
);

export function ExpressionEditor(props: ExpressionEditorProps): ReactNode {
  const { label, value, placeholder, readOnly, faults, view } = props;
  const host = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const invalid = faults.some(({ severity }) => severity === "error");

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: host.current ?? undefined,
      doc: latest.current.value,
      extensions: [
        settings.of([]),
        completion((text, cursor) => latest.current.complete(text, cursor)),
        KEYS,
        closeBrackets(),
        expressionLanguage,
        helpOnHover,
        underlines,
        tooltips({ parent: popups }),
        EditorView.lineWrapping,
        EditorView.domEventHandlers({
          click: (_event, clicked) => clicked.state.doc.length === 0 && startCompletion(clicked),
        }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((one) => one.annotation(fromDocument)))
            latest.current.onChange(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [view]);

  useLayoutEffect(() => {
    const effects = settings.reconfigure([
      placeholderOf(placeholder),
      EditorState.readOnly.of(readOnly),
      EditorView.contentAttributes.of({ "aria-label": label, "aria-invalid": String(invalid), tabindex: "0" }),
    ]);
    view.current?.dispatch({ effects });
  }, [view, label, placeholder, readOnly, invalid]);

  useLayoutEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.toString() === value) return;
    const insert = editor.state.toText(value);
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert },
      selection: { anchor: insert.length },
      annotations: fromDocument.of(true),
    });
  }, [view, value]);

  useEffect(() => view.current?.dispatch({ effects: setFaults.of(faults) }), [view, faults]);

  return <div ref={host} className="expression-editor" />;
}
