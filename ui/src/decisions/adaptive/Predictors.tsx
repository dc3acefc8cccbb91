import { type ReactNode, useState } from "react";
import { useForm } from "../../forms/context";
import { Field, useWrite } from "../../forms/Field";
import { Picker } from "../../forms/Picker";
import { listOf } from "../../forms/schema";
import { asExpression } from "../../forms/widgets/lists";
import { cellText, typeIcon } from "../../grid/columns";
import { Button, Icon, Input } from "../../ui";
import { plainName } from "../expressionColumn";
import { reasonToSkip } from "./personal";
import { candidatesOf, suggested } from "./suggest";

const SEARCH_FROM = 20;

export function Predictors(): ReactNode {
  const { rule, inspection } = useForm();
  const write = useWrite()("predictors");
  const [search, setSearch] = useState("");
  const properties = candidatesOf(inspection);
  const references = properties.map(({ reference }) => reference);
  const own = inspection?.input?.properties.map(({ reference }) => reference) ?? [];
  // Without a list, the model reads all of the class's own single values.
  const ticked =
    rule.predictors == null ? references.filter((one) => own.includes(one)) : listOf(rule.predictors).map(cellText);

  const expressions = ticked.filter((one) => !references.includes(one));
  const rows = [...properties, ...expressions.map((reference) => ({ reference, type: "expression" }))];
  const found = rows.filter(({ reference }) => reference.toLowerCase().includes(search.toLowerCase()));
  const toggle = (reference: string): void =>
    write(rows.map((row) => row.reference).filter((one) => ticked.includes(one) !== (one === reference)));
  return (
    <Field
      field="predictors"
      label="Predictors"
      help="What the model may learn from. They are stored with each decision."
    >
      <div className="editable-grid">
        {rows.length >= SEARCH_FROM && (
          <Input
            className="ticks-search"
            type="search"
            aria-label="Find a predictor"
            placeholder="Search"
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
        )}
        <ul className="ticks" aria-label="Predictors">
          {found.map(({ reference, type }) => (
            <li key={reference}>
              <label className="choice">
                <input type="checkbox" checked={ticked.includes(reference)} onChange={() => toggle(reference)} />
                <Icon name={type === "expression" ? "square-function" : typeIcon(type)} size={13} className="muted" />
                <span className="truncate">{plainName(reference)}</span>
                {reasonToSkip(reference, type) && <span className="badge">{reasonToSkip(reference, type)}</span>}
              </label>
            </li>
          ))}
          {rows.length === 0 && (
            <li className="muted">Choose the class of the customers, and its properties show here.</li>
          )}
        </ul>
        <div className="grid-foot">
          <Button
            small
            variant="ghost"
            icon="wand-sparkles"
            onClick={() => write([...suggested(properties), ...expressions])}
          >
            Tick the suggested
          </Button>
          <Picker
            label="Expression"
            options={[]}
            custom={asExpression}
            onPick={(expression) => ticked.includes(expression) || write([...ticked, expression])}
            trigger={
              <Button small variant="ghost" icon="plus">
                Add expression
              </Button>
            }
          />
          <span className="spacer" />
          <span className="muted">
            {ticked.length} of {rows.length}
          </span>
        </div>
      </div>
    </Field>
  );
}
