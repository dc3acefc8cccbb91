/** What differs between two versions of a rule: a picture of its graph, if it has one, and a list. */

import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import type { DiffMark, SettingDiff, VersionDiff } from "../api/generated";
import { portNamed, referenceTo } from "../graph/graph";
import { plural } from "../grid/columns";
import { isGraph, shapeTitle } from "../store/kinds";
import { humanise, type Rule, shapesOf } from "../store/rules";
import { EmptyState, IconButton } from "../ui";
import { drawingOfDiff } from "./drawing";
import { Picture } from "./Picture";

const MAX_SHOWN = 500;
const FONT = '"Inter Variable", system-ui, sans-serif';
/** A graph that would have to be smaller to fit scrolls instead. */
const LEAST_FIT = 0.6;
const ZOOM_STEP = 1.3;

const MarkBadge = ({ mark }: { mark: DiffMark }): ReactNode => (
  <span className="badge mark" data-mark={mark}>
    {humanise(mark)}
  </span>
);

/** Only the setting's own key is made a word. What follows may be a name of the user's. */
const placeText = (place: string): string => place.replace(/^[a-z_]+/, humanise);

function Settings({ settings }: { settings: SettingDiff[] }): ReactNode {
  return (
    <ul className="setting-diffs">
      {settings.slice(0, MAX_SHOWN).map(({ place, mark, before, after }) => (
        <li key={`${mark} ${place}`}>
          <span className="muted">{placeText(place)}</span>
          <span>
            {before !== null && <del data-mark="removed">{before}</del>}
            {mark === "changed" && <span className="muted"> → </span>}
            {after !== null && <ins data-mark="added">{after}</ins>}
          </span>
        </li>
      ))}
      {settings.length > MAX_SHOWN && (
        <li className="muted">And {plural(settings.length - MAX_SHOWN, "more change")}.</li>
      )}
    </ul>
  );
}

interface Choice {
  selected?: string;
  onSelect(shape: string): void;
}

function Graph({ versions, ...choice }: { versions: VersionDiff } & Choice): ReactNode {
  const drawing = useMemo(() => drawingOfDiff(versions), [versions]);
  const [frame, setFrame] = useState<HTMLElement | null>(null);
  const [zoom, setZoom] = useState(1);
  const fit = (width: number, height: number): number =>
    zoom *
    Math.max(
      LEAST_FIT,
      Math.min(1, ((frame?.offsetWidth ?? 0) - 2) / width, ((frame?.offsetHeight ?? 0) - 2) / height),
    );
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new choice or size is the reason to scroll
  useEffect(() => {
    const shape = frame?.querySelector(".chosen") ?? frame?.querySelector("[data-shape][data-mark]");
    shape?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [frame, drawing, zoom, choice.selected]);
  return (
    <div className="diff-graph">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll it */}
      <section ref={setFrame} tabIndex={0} aria-label="Graph">
        <Picture {...drawing} {...choice} label="The graph, with its changes marked" font={FONT} scale={fit} />
      </section>
      <div className="canvas-tools">
        <IconButton icon="zoom-out" label="Zoom out" onClick={() => setZoom(zoom / ZOOM_STEP)} />
        <IconButton icon="zoom-in" label="Zoom in" onClick={() => setZoom(zoom * ZOOM_STEP)} />
      </div>
    </div>
  );
}

function List({
  versions: { before, after, diff },
  selected,
  onSelect,
}: { versions: VersionDiff } & Choice): ReactNode {
  const list = useRef<HTMLElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new choice is the reason to scroll
  useEffect(() => list.current?.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" }), [selected]);
  if (!diff) return <EmptyState title="No differences">Moving shapes does not count as a change.</EmptyState>;
  const rule: Rule | undefined = (after ?? before)?.rule;
  const shapes = new Map([...shapesOf(before?.rule), ...shapesOf(after?.rule)].map((shape) => [shape.id, shape]));
  const title = (reference: string): string => {
    const port = portNamed(shapes, reference);
    return port ? referenceTo({ ...port, shape: shapeTitle(shapes.get(port.shape), rule) }) : reference;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll it
    <section ref={list} className="diff-list" tabIndex={0} aria-label="Changes">
      {(diff.settings.length > 0 || diff.mark !== "changed") && (
        <div>
          <h3>
            <MarkBadge mark={diff.mark} />
            {diff.rule.replace(/^./, humanise)}
          </h3>
          <Settings settings={diff.settings} />
        </div>
      )}
      {diff.shapes.map(({ id, mark, settings }) => (
        <div key={id} data-testid={`change-${id}`}>
          <h3>
            <button type="button" aria-pressed={id === selected} onClick={() => onSelect(id)}>
              <MarkBadge mark={mark} />
              {title(id)}
            </button>
          </h3>
          <Settings
            settings={settings.filter(({ place }) => mark === "changed" || !["kind", "label"].includes(place))}
          />
        </div>
      ))}
      {diff.connections.length > 0 && (
        <div>
          <h3>Connections</h3>
          <ul className="setting-diffs">
            {diff.connections.map(({ from, to, mark }) => (
              <li key={JSON.stringify([from, to])}>
                <span>
                  <MarkBadge mark={mark} />
                </span>
                {title(from)} → {title(to)}
              </li>
            ))}
          </ul>
        </div>
      )}
    </section>
  );
}

export function Changes({ versions }: { versions: VersionDiff }): ReactNode {
  const [selected, onSelect] = useState<string>();
  const props = { versions, selected, onSelect };
  return (
    <>
      {isGraph((versions.after ?? versions.before)?.rule) && <Graph {...props} />}
      <List {...props} />
    </>
  );
}
