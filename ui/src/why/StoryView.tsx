/** What became of one record: where it ended and why, each step on the way, and its path on the canvas. */

import { type ReactNode, useEffect, useMemo, useState } from "react";
import type { Story } from "../api/generated";
import { useOverlay } from "../canvas/overlay";
import { useSession } from "../store/session";
import { Icon } from "../ui";
import { goToShape } from "./goToShape";
import { keyed, Offers } from "./Offers";
import { pathOf, pathsOf } from "./path";
import { Steps } from "./Steps";
import { useWhy } from "./store";
import { Values } from "./Values";
import { FATES, placeAt } from "./words";

const ENDS_SHOWN = 3;

function Ends({ story, onChoose }: { story: Story; onChoose(index: number): void }): ReactNode {
  const lines = new Map<string, ReactNode>();
  for (const index of story.ends) {
    const step = story.steps[index];
    if (!step) continue;
    const { word, tone, icon } = FATES[step.outcome];
    const [verdict, reasons] = [`${word} at ${placeAt(step, 0)}`, step.reasons.join("; ")];
    const key = JSON.stringify([step.rule_id, step.shape, verdict, reasons]);
    const choose = (): void => {
      onChoose(index);
      goToShape(step.rule_id, step.shape);
    };
    if (lines.has(key)) continue;
    lines.set(
      key,
      <button key={key} type="button" className="why-end" data-lit={tone} title={reasons} onClick={choose}>
        <Icon name={icon} size={14} />
        <span className="truncate">
          <strong>{verdict}</strong>
          {reasons && `: ${reasons}`}
        </span>
      </button>,
    );
  }
  return (
    <div className="why-ends" role="status" aria-label="Outcome">
      {[...lines.values()].slice(0, ENDS_SHOWN)}
      {lines.size > ENDS_SHOWN && (
        <p className="why-note">And {lines.size - ENDS_SHOWN} more ends, in the steps below.</p>
      )}
    </div>
  );
}

export function StoryView({ story }: { story: Story }): ReactNode {
  const { steps, ends } = story;
  const activeId = useSession((state) => state.activeId) ?? "";
  const [wanted, setWanted] = useState<number>();
  const [opened, setOpened] = useState<string>();
  const deciding = steps.findIndex(({ decision }) => decision);
  const chosen = wanted !== undefined && steps[wanted] ? wanted : deciding >= 0 ? deciding : (ends[0] ?? 0);
  const step = steps[chosen];
  const offers = (step?.decision ?? steps[deciding]?.decision)?.offers;
  const choose = (index: number): void => {
    setWanted(index);
    setOpened(undefined);
  };

  useOverlay(
    useMemo(() => {
      const offer = keyed(offers ?? []).get(opened ?? "");
      return pathOf(activeId, steps) ?? (offer ? pathOf(activeId, offer.steps) : pathsOf(activeId, offers ?? []));
    }, [activeId, steps, offers, opened]),
  );
  useEffect(() => {
    const all = steps.flatMap((own) => [own, ...(own.decision?.offers.flatMap((offer) => offer.steps) ?? [])]);
    useWhy.setState({ through: [...new Set(all.map(({ rule_id }) => rule_id))] });
  }, [steps]);

  // A strategy that is asked about by itself has nothing but its offers to show.
  const isBare = steps.length === 1 && step?.decision;
  return (
    <>
      {(!isBare || step.outcome === "failed") && <Ends story={story} onChoose={choose} />}
      <div className="why-columns">
        {!isBare && (
          <div className="why-column">
            <Steps label="Steps" steps={steps} chosen={chosen} onChoose={choose} />
            {story.shortened && <p className="why-note">It became more records than these, which are not followed.</p>}
          </div>
        )}
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
        <section key={chosen} className="why-column" aria-label="The chosen step" tabIndex={0}>
          {step?.decision ? (
            <Offers decision={step.decision} opened={opened} onOpen={setOpened} />
          ) : (
            step && <Values story={story} step={step} />
          )}
        </section>
      </div>
    </>
  );
}
