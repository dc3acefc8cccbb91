import type { ReactNode } from "react";
import { useForm } from "../forms/context";
import { plural } from "../grid/columns";
import { usePreview } from "../preview/usePreview";
import { percent, Status } from "./Status";

export function Accuracy(): ReactNode {
  const asking = usePreview("intent_accuracy", { id: useForm().ruleId });
  const accuracy = asking.refusal ? undefined : asking.preview;
  return (
    <section className="analyzer-card" aria-label="Accuracy">
      <h3>Accuracy</h3>
      <Status {...asking} />
      {accuracy?.held_out === 0 && <p className="help">An intent needs three different examples to be tested.</p>}
      {accuracy && accuracy.held_out > 0 && (
        <>
          <p>
            <strong className="analyzer-figure">{percent(accuracy.right / accuracy.held_out)}</strong>
            {` right on ${plural(accuracy.held_out, "held-out example")}`}
          </p>
          <p className="help">
            {`Flows learn ${plural(accuracy.intents, "intent")} from all ${plural(accuracy.examples, "example")}.`}
          </p>
        </>
      )}
      {accuracy && accuracy.confusions.length > 0 && (
        <table className="confusions" aria-label="Most confused">
          <thead>
            <tr>
              <th>Meant</th>
              <th>Taken for</th>
              <th>Times</th>
              <th>Such as</th>
            </tr>
          </thead>
          <tbody>
            {accuracy.confusions.map(({ meant, taken_for, count, example }) => (
              <tr key={JSON.stringify([meant, taken_for])}>
                <td>{meant}</td>
                <td>{taken_for}</td>
                <td>{count}</td>
                <td className="muted">{example}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </section>
  );
}
