/** Marks that a feature lays over a graph: shapes and connectors that are lit or dimmed, and badges on shapes. */

import { type ReactNode, useEffect, useId } from "react";
import { create } from "zustand";
import type { Link } from "../graph/graph";
import { useSession } from "../store/session";
import { Icon } from "../ui";
import "./overlay.css";

export type Tone = "accent" | "success" | "warning" | "danger";

interface Badge {
  text: string;
  tone: Tone;
  icon?: string;
  /** Its tooltip. */
  title?: string;
}

export interface ShapeMark {
  /** Lights the shape up. */
  tone?: Tone;
  badge?: Badge;
}

export interface Overlay {
  ruleId: string;
  shapes: Map<string, ShapeMark>;
  linkTone?(link: Link): Tone | undefined;
  /** Whether the shapes and connectors that it does not light are dimmed. */
  dimsOthers?: boolean;
}

const useOverlays = create<Record<string, Overlay | undefined>>(() => ({}));

/** Shows an overlay while the component is mounted. Memoise it, since each new one redraws the shapes. */
export function useOverlay(overlay: Overlay | undefined): void {
  const owner = useId();
  useEffect(() => {
    useOverlays.setState({ [owner]: overlay });
    return () => useOverlays.setState(({ [owner]: _, ...others }) => others, true);
  }, [owner, overlay]);
}

function useShownOverlays(): Overlay[] {
  const activeId = useSession((state) => state.activeId);
  return Object.values(useOverlays()).filter((overlay): overlay is Overlay => overlay?.ruleId === activeId);
}

/** The value of `data-lit`. The latest overlay that has a tone wins. */
function lighting(overlays: Overlay[], toneIn: (overlay: Overlay) => Tone | undefined): Tone | "dim" | undefined {
  return overlays.map(toneIn).findLast(Boolean) ?? (overlays.some(({ dimsOthers }) => dimsOthers) ? "dim" : undefined);
}

export const useShapeLighting = (id: string): string | undefined =>
  lighting(useShownOverlays(), ({ shapes }) => shapes.get(id)?.tone);

export const useLinkLighting = (link: Link | undefined): string | undefined =>
  lighting(useShownOverlays(), ({ linkTone }) => link && linkTone?.(link));

export function ShapeBadges({ id }: { id: string }): ReactNode {
  const badges = useShownOverlays().flatMap(({ shapes }) => shapes.get(id)?.badge ?? []);
  if (badges.length === 0) return null;
  return (
    <div className="shape-badges">
      {badges.map(({ text, tone, icon, title }) => (
        <span key={text} className="shape-badge" data-lit={tone} title={title}>
          {icon && <Icon name={icon} size={12} />}
          {text}
        </span>
      ))}
    </div>
  );
}
