/** What a strategy did with each offer for one customer. */

import { type ReactNode, useState } from "react";
import type { Decision, Offer } from "../api/generated";
import { plural } from "../grid/columns";
import { Icon, Input } from "../ui";
import { Factors, Reasons, Steps } from "./Steps";
import { FATES, isStop, offerName, placeAt, shortNumber } from "./words";

/** With more offers than this, they can be searched. */
const FEW = 8;
const MOST_SHOWN = 200;

function Summary({ offer: { rank, priority, steps } }: { offer: Offer }): ReactNode {
  const top = steps.reduce((least, { depth }) => Math.min(least, depth), Infinity);
  const telling = steps.filter(rank === null ? isStop : ({ factors }) => factors.length > 0);
  return (
    <>
      {priority !== null && <span className="muted">Priority {shortNumber(priority)}</span>}
      {[...telling.entries()].map(([place, step]) => (
        <span key={place} className="why-lines">
          <span className="muted">
            {rank === null ? `${step.outcome === "failed" ? "Failed" : "Removed"} at` : "What counted most in"}{" "}
            {placeAt(step, top)}
          </span>
          {rank === null ? <Reasons reasons={step.reasons} /> : <Factors factors={step.factors.slice(0, 3)} />}
        </span>
      ))}
    </>
  );
}

/** By keys that last when an edit changes their order. */
export function keyed(offers: Offer[]): Map<string, Offer> {
  const namesakes = new Map<string, number>();
  return new Map(
    offers.map((offer) => {
      const name = JSON.stringify([offer.group, offer.name]);
      namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
      return [`${name} ${namesakes.get(name)}`, offer];
    }),
  );
}

interface OffersProps {
  decision: Decision;
  /** The key of the offer whose steps are shown. */
  opened: string | undefined;
  onOpen(key: string | undefined): void;
}

export function Offers({ decision: { subject, offers }, opened, onOpen }: OffersProps): ReactNode {
  const [search, setSearch] = useState("");
  const fits = (offer: Offer): boolean => offerName(offer).toLowerCase().includes(search.trim().toLowerCase());
  const found = [...keyed(offers)].filter(([, offer]) => fits(offer));
  const hasNamesake = (offer: Offer): boolean =>
    offers.some((it) => it.name === offer.name && it.group !== offer.group);
  const made = offers.filter(({ rank }) => rank !== null).length;
  return (
    <>
      <h3 className="why-title">
        {subject === null ? "The customer" : `Customer ${subject}`} gets {made} of {plural(offers.length, "offer")}
        {offers.length > FEW && (
          <Input
            aria-label="Find an offer"
            placeholder="Find an offer"
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
        )}
      </h3>
      <ul className="why-offers" aria-label="Offers">
        {found.slice(0, MOST_SHOWN).map(([key, offer]) => {
          const isOpen = key === opened;
          const { tone, icon } = FATES[offer.rank === null ? "dropped" : "delivered"];
          return (
            <li key={key}>
              <button
                type="button"
                className="why-row why-offer"
                aria-expanded={isOpen}
                onClick={() => onOpen(isOpen ? undefined : key)}
              >
                <Icon name={isOpen ? "chevron-down" : "chevron-right"} size={14} />
                <span className="why-head">
                  <strong className="truncate" title={offer.group ?? undefined}>
                    {offer.group !== null && hasNamesake(offer) && `${offer.group} › `}
                    {offerName(offer)}
                  </strong>
                  <span className={`badge ${tone}`}>
                    <Icon name={icon} size={11} />
                    {offer.rank === null ? "Not made" : `Rank ${offer.rank}`}
                  </span>
                </span>
                <span className="why-lines">{!isOpen && <Summary offer={offer} />}</span>
              </button>
              {isOpen && <Steps label={`Steps of ${offerName(offer)}`} steps={offer.steps} />}
            </li>
          );
        })}
        {found.length > MOST_SHOWN && (
          <li className="why-note">And {found.length - MOST_SHOWN} more. Search by name.</li>
        )}
      </ul>
    </>
  );
}
