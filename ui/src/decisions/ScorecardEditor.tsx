import { type ReactNode, useMemo } from "react";
import { getKey, isNumber, type Json } from "../api/json";
import { getAt, setAt } from "../api/pointer";
import { TypeSettings } from "../editors/TypeSettings";
import { useForm } from "../forms/context";
import { useWrite } from "../forms/Field";
import { Messages } from "../forms/Messages";
import { Picker } from "../forms/Picker";
import { dropPlace, Handle, moved } from "../forms/reorder";
import { Segments } from "../forms/Segments";
import { listOf } from "../forms/schema";
import { asExpression } from "../forms/widgets/lists";
import { propertyOptions } from "../forms/widgets/names";
import { cellText } from "../grid/columns";
import { useTyping, valueFrom } from "../grid/typed";
import type { Rule } from "../store/rules";
import { Button, IconButton, Input } from "../ui";
import { storeCondition } from "./cells";
import { ClassIfUnknown, expressionColumn, type Known, plainName, Tested, useKnown } from "./expressionColumn";
import { useOutcome } from "./match";
import { OTHERWISE, type SheetColumn, type SheetModel, valueColumn } from "./sheet/model";
import { Sheet } from "./sheet/Sheet";

const COMBINES = [
  { value: "sum", label: "Sum" },
  { value: "avg", label: "Average" },
  { value: "min", label: "Lowest" },
  { value: "max", label: "Highest" },
];

function whenColumn(rule: Rule, known: Known, list: string, type: string, label: string): SheetColumn {
  const field = (row: number): string | undefined => (row === OTHERWISE ? undefined : `${list}/${row}/when`);
  const put = (draft: Rule, row: number, text: string): void => setAt(draft, field(row) ?? "", text);
  const cells = expressionColumn(rule, known, { list, type, store: storeCondition, field, put });
  return { ...cells, label, numeric: false, placeholder: "any", leastWidth: 130 };
}

function binsModel(known: Known, place: string, name: string): SheetModel {
  const [list, otherwise] = [`${place}/bins`, `${place}/otherwise`];
  const field = (row: number): string => (row === OTHERWISE ? otherwise : `${list}/${row}/score`);
  const points = { label: "Points", field, result: true, placeholder: "0", leastWidth: 76 };
  return {
    label: `Bins of ${name}`,
    list,
    noun: "bin",
    otherwise,
    columnsOf: (rule) => [
      whenColumn(rule, known, list, known.typeAt(rule, `${place}/value`), "Value"),
      valueColumn(rule, points, "double", (text) => valueFrom(text.trim(), "double") ?? 0),
    ],
    blankRow: () => ({ when: "", score: 0 }),
  };
}

const segmentsModel = (known: Known): SheetModel => ({
  label: "Segments",
  list: "segments",
  noun: "segment",
  columnsOf: (rule) => [
    { ...whenColumn(rule, known, "segments", "double", "Score"), leastWidth: 90 },
    valueColumn(
      rule,
      { label: "Segment", field: (row) => `segments/${row}/name`, result: true },
      "text",
      (text) => text,
    ),
  ],
  blankRow: () => ({ when: "", name: "" }),
});

interface PredictorProps {
  index: number;
  predictors: Json[];
  known: Known;
}

function Predictor({ index, predictors, known }: PredictorProps): ReactNode {
  const { rule } = useForm();
  const write = useWrite();
  const place = `predictors/${index}`;
  const name = plainName(cellText(getAt(rule, `${place}/value`))) || `predictor ${index + 1}`;
  const model = useMemo(() => binsModel(known, place, name), [known, place, name]);
  const weight = useTyping(cellText(getAt(rule, `${place}/weight`)), (typed) => {
    const next = valueFrom(typed, "double");
    write(`${place}/weight`)(next, place);
    return cellText(next);
  });
  return (
    <fieldset className="predictor" aria-label={name} {...dropPlace("predictors", index)}>
      <div className="predictor-head">
        <Handle
          label={name}
          list="predictors"
          index={index}
          count={predictors.length}
          onMove={(to) => void write("predictors")(moved(predictors, index, to.index))}
        />
        <Tested field={`${place}/value`} label={`Predictor ${index + 1}`} />
        <span className="sheet-word">Weight</span>
        <Input aria-label={`Weight of ${name}`} inputMode="decimal" placeholder="1" {...weight} />
        <IconButton small icon="x" label={`Remove ${name}`} onClick={() => write(place)(undefined)} />
      </div>
      <Sheet narrow model={model} />
      <Messages field={place} />
    </fieldset>
  );
}

/** The scores that are possible, and where the selected record lies among them. */
function Range(): ReactNode {
  const { ruleId, inspection } = useForm();
  const outcome = useOutcome(ruleId);
  if (!inspection?.score_range) return null;
  const [low = 0, high = 0] = inspection.score_range.map(Number);
  const score = getKey(outcome?.record, "Score");
  const share = high > low ? Math.max(0, Math.min(1, (Number(score) - low) / (high - low))) : 0.5;
  const segment = cellText(getKey(outcome?.record, "Segment"));
  const spell = (value: number): string => value.toLocaleString("en", { maximumFractionDigits: 4 });
  return (
    <section className="score-range" aria-label="Possible scores">
      <h3 className="field-label">Possible scores</h3>
      <p className="figure">
        {spell(low)} <span className="muted">to</span> {spell(high)}
      </p>
      <div className="score-bar">{isNumber(score) && <span style={{ left: `${share * 100}%` }} />}</div>
      {isNumber(score) && (
        <p className="help">
          {outcome?.label} scores <strong>{spell(Number(score))}</strong>
          {segment && `, which is ${segment}`}.
        </p>
      )}
    </section>
  );
}

export function Combine(): ReactNode {
  const write = useWrite()("combine");
  return (
    <Segments
      label="Combine the points"
      value={cellText(useForm().rule.combine) || "sum"}
      options={COMBINES}
      onChange={(combine) => write(combine === "sum" ? undefined : combine)}
    />
  );
}

export function ScorecardEditor(): ReactNode {
  const predictors = listOf(useForm().rule.predictors);
  const write = useWrite()("predictors");
  const known = useKnown();
  const segments = useMemo(() => segmentsModel(known), [known]);
  return (
    <>
      <ClassIfUnknown />
      <div className="scorecard">
        <div className="predictors">
          {predictors.map((_, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a predictor has nothing but its place
            <Predictor key={index} {...{ index, predictors, known }} />
          ))}
          <div className="predictors-end" data-field="predictors">
            <Picker
              label="New predictor"
              options={propertyOptions(known.properties)}
              custom={asExpression}
              onPick={(value) => write([...predictors, { value, bins: [] }])}
              trigger={
                <Button variant="ghost" icon="plus">
                  Add predictor
                </Button>
              }
            />
            <Messages field="predictors" />
          </div>
        </div>
        <div className="scorecard-result">
          <Range />
          <Sheet narrow model={segments} />
        </div>
      </div>
      <TypeSettings except={["predictors", "segments", "combine"]} />
    </>
  );
}
