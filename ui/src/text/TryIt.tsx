import { type ReactNode, useState } from "react";
import type { Reading, TextTrial } from "../api/generated";
import { useForm } from "../forms/context";
import { usePreview } from "../preview/usePreview";
import { percent, Status } from "./Status";

const TONES: Record<string, string> = { positive: "success", negative: "danger" };
const LANGUAGES = new Intl.DisplayNames("en", { type: "language" });

/** Places count characters, not UTF-16 units. An entity hides the keywords that it overlaps. */
function Marked({ trial: { text, reading, keywords } }: { trial: TextTrial }): ReactNode {
  const characters = [...text];
  const entities = reading.entities.map(({ kind, start, end }) => ({ start, end, label: kind, look: "entity" }));
  const words = keywords
    .filter(({ start, end }) => !entities.some((entity) => entity.start < end && start < entity.end))
    .map(({ topic, rules_out, start, end }) => ({
      start,
      end,
      label: rules_out ? `not ${topic}` : topic,
      look: rules_out ? "against" : "keyword",
    }));
  const parts: ReactNode[] = [];
  let done = 0;
  for (const { start, end, label, look } of [...entities, ...words].sort(
    (a, b) => a.start - b.start || b.end - a.end,
  )) {
    if (start < done) continue;
    parts.push(
      characters.slice(done, start).join(""),
      <mark key={start} className={look}>
        {characters.slice(start, end).join("")} <small>{label}</small>
      </mark>,
    );
    done = end;
  }
  return (
    <p className="marked-text">
      {parts}
      {characters.slice(done).join("")}
    </p>
  );
}

function Findings({ reading }: { reading: Reading }): ReactNode {
  return (
    <dl className="findings">
      <dt>Sentiment</dt>
      <dd>
        <span className={`badge ${TONES[reading.sentiment] ?? ""}`}>{reading.sentiment}</span>{" "}
        <span className="muted">{reading.sentiment_score.toFixed(2)}</span>
      </dd>
      <dt>Topics</dt>
      <dd>{reading.topics.map(({ name }) => name).join(", ") || "None"}</dd>
      {reading.intent !== null && (
        <>
          <dt>Intent</dt>
          <dd>
            {reading.intent} <span className="muted">{percent(reading.intent_confidence ?? 0)}</span>
          </dd>
        </>
      )}
      <dt>Language</dt>
      <dd>{reading.language === null ? "Unknown" : LANGUAGES.of(reading.language)}</dd>
    </dl>
  );
}

/** Typing does not cancel a download, because the question waits until the analyzer is ready. */
function Answer({ id, text }: { id: string; text: string }): ReactNode {
  const [asked, setAsked] = useState(text);
  const asking = usePreview("try_text", { id, text: asked });
  const trial = asking.refusal ? undefined : asking.preview;
  if (asked !== text && trial?.text === asked && !asking.progress) setAsked(text);
  return (
    <>
      <Status {...asking} />
      {trial && <Marked trial={trial} />}
      {trial && <Findings reading={trial.reading} />}
    </>
  );
}

export function TryIt(): ReactNode {
  const { ruleId } = useForm();
  const [text, setText] = useState("");
  return (
    <section className="analyzer-card analyzer-trial" aria-label="Try it">
      <h3>Try it</h3>
      <textarea
        className="input"
        rows={4}
        aria-label="Text to try"
        placeholder="Type or paste a message"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      {text === "" ? (
        <p className="help">Entities and keywords are marked as you type.</p>
      ) : (
        <Answer id={ruleId} text={text} />
      )}
    </section>
  );
}
