import { type ReactNode, useCallback, useEffect, useMemo, useRef, useState } from "react";
import { useRule } from "../store/document";
import { shapeOf } from "../store/rules";
import { useDiagnostics, useLocked, useSession } from "../store/session";
import { useQuery } from "../store/sync";
import { FormContext, lineage } from "./context";
import { Messages } from "./Messages";
import "./forms.css";

/** From the most to the least likely place of a fault. */
const CONTROLS = [
  '[aria-invalid="true"]',
  ":scope > .row-cells > .expression .cm-content",
  '.cm-content, input:not([aria-hidden]), textarea, .input, [role="switch"]',
  "button:not(.handle)",
];

function focusField(form: HTMLElement, field: string): void {
  const places = [...form.querySelectorAll<HTMLElement>("[data-field]")];
  const nearest = lineage(field).map((wanted) => places.findLast((place) => place.dataset.field === wanted));
  const place = nearest.find(Boolean) ?? places.find(({ dataset }) => dataset.field !== "label") ?? form;
  for (const fold of form.querySelectorAll("details")) fold.open ||= fold.contains(place);
  place.scrollIntoView({ block: "nearest" });
  CONTROLS.map((selector) => place.querySelector<HTMLElement>(selector))
    .find(Boolean)
    ?.focus();
}

interface FormProps {
  ruleId: string;
  shapeId: string | null;
  className: string;
  /** Keeps the controls of a locked rule working, to look around with. Its edits are still turned down. */
  browsable?: boolean;
  children: ReactNode;
}

/** Gives the fields inside it their shape or rule, with what the backend knows about it. */
export function Form({ ruleId, shapeId, className, browsable, children }: FormProps): ReactNode {
  const element = useRef<HTMLFieldSetElement>(null);
  const rule = useRule(ruleId);
  const settings = shapeId === null ? rule : shapeOf(rule, shapeId);
  const locked = useLocked(ruleId);
  const inspection = useQuery("inspect", { id: ruleId, shape: shapeId }).data;
  const all = useDiagnostics(ruleId);
  const diagnostics = useMemo(() => all.filter(({ shape }) => shape === shapeId), [all, shapeId]);

  const [fields, setFields] = useState<string[]>([]);
  const outlets = useMemo(() => new Set(fields), [fields]);
  const addOutlet = useCallback((field: string) => {
    setFields((known) => [...known, field]);
    return () => setFields((known) => known.toSpliced(known.indexOf(field), 1));
  }, []);

  const request = useSession((state) => state.focusedField);
  useEffect(() => {
    if (request?.ruleId !== ruleId || request.shapeId !== shapeId) return;
    // The click that asked for this takes the focus itself, so this comes after it.
    const timer = setTimeout(() => {
      if (element.current) focusField(element.current, request.field);
      useSession.setState({ focusedField: null });
    });
    return () => clearTimeout(timer);
  }, [request, ruleId, shapeId]);

  if (!rule || !settings) return null;
  return (
    <FormContext value={{ ruleId, shapeId, rule, settings, inspection, diagnostics, locked, outlets, addOutlet }}>
      <fieldset ref={element} className={`form ${className}`} disabled={locked && !browsable}>
        <Messages field="" />
        {children}
      </fieldset>
    </FormContext>
  );
}
