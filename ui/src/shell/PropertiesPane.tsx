import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { ActionButton } from "../actions/ActionButton";
import { textOf } from "../api/json";
import { CANVAS_ACTIONS } from "../canvas/actions";
import { FlowProperties, ShapeProperties } from "../forms";
import { isNote } from "../graph/graph";
import { setField, useRule } from "../store/document";
import { iconOf, ruleKind, shapeKind, shapeTitle } from "../store/kinds";
import { type Shape, shapesOf, titleOf, typeOf } from "../store/rules";
import { useSession } from "../store/session";
import { EmptyState, focusCentre, Icon } from "../ui";
import { Guarded } from "./Guarded";
import { usePaneSize } from "./Splitter";

function NoteText({ ruleId, note }: { ruleId: string; note: Shape }): ReactNode {
  const field = useRef<HTMLTextAreaElement>(null);
  const wanted = useSession((state) => state.focusedField?.shapeId === note.id);
  useEffect(() => {
    if (!wanted) return;
    field.current?.focus();
    useSession.setState({ focusedField: null });
  }, [wanted]);
  return (
    <div className="note-text">
      <textarea
        ref={field}
        className="input"
        rows={8}
        aria-label="Note text"
        value={textOf(note.text)}
        onChange={(event) => setField(ruleId, note.id, "text", event.target.value)}
      />
    </div>
  );
}

function Head({
  icon,
  family,
  title,
  children,
}: {
  icon: string;
  family?: string;
  title: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="properties-head">
      <span className="tile" data-family={family}>
        <Icon name={icon} size={14} />
      </span>
      <h2 className="truncate">{title}</h2>
      {children}
    </div>
  );
}

function leaveOnEscape(event: KeyboardEvent): void {
  if (event.key !== "Escape" || event.defaultPrevented || !event.currentTarget.contains(event.target as Node)) return;
  event.preventDefault();
  focusCentre();
}

export function PropertiesPane({ ruleId }: { ruleId: string }): ReactNode {
  const rule = useRule(ruleId);
  const selection = useSession((state) => state.selection);
  const width = usePaneSize("right");
  const selected = selection.flatMap((id) => shapesOf(rule).find((shape) => shape.id === id) ?? []);
  const [shape] = selected;
  const kind = shapeKind(shape, rule);

  let head = (
    <Head icon={iconOf(rule)} title={titleOf(rule)}>
      <span className="muted">{ruleKind(typeOf(rule))?.label}</span>
    </Head>
  );
  let body = <FlowProperties ruleId={ruleId} />;
  if (selected.length > 1) {
    head = <Head icon="shapes" title={`${selected.length} shapes`} />;
    body = (
      <EmptyState title="Several shapes are selected">
        Move, copy or delete them together, or select one to see its properties.
      </EmptyState>
    );
  } else if (shape && isNote(shape)) {
    head = <Head icon="sticky-note" title="Note" />;
    body = <NoteText ruleId={ruleId} note={shape} />;
  } else if (shape) {
    head = (
      <Head
        icon={kind?.icon ?? "circle-question-mark"}
        family={kind?.family}
        title={kind?.label ?? shapeTitle(shape, rule)}
      >
        <ActionButton action={CANVAS_ACTIONS.preview} text="Preview" />
      </Head>
    );
    body = <ShapeProperties ruleId={ruleId} shapeId={shape.id} />;
  }
  return (
    <aside className="properties" style={{ width }} aria-label="Properties" onKeyDown={leaveOnEscape}>
      {head}
      <div className="properties-body" key={JSON.stringify([ruleId, selected.length, shape?.id])}>
        <Guarded>{body}</Guarded>
      </div>
    </aside>
  );
}
