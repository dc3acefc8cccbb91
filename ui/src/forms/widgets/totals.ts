/** The usual totals of some properties, ready to be picked. */

import type { PropertyView } from "../../api/generated";
import { isNested, isNumeric } from "../../grid/columns";
import { identifierFrom } from "../../project/rulesets";
import type { Option } from "../Picker";

/** Its value is the expression. */
export interface Total extends Option {
  name: string;
}

const isTime = (type: string): boolean => type === "date" || type === "datetime";
const isScalar = (type: string): boolean => !isNested(type);

const KINDS: [word: string, aggregate: string, fits: (type: string) => boolean][] = [
  ["Total", "sum", isNumeric],
  ["Average", "avg", isNumeric],
  ["Lowest", "min", isNumeric],
  ["Highest", "max", isNumeric],
  ["Median", "median", isNumeric],
  ["Earliest", "min", isTime],
  ["Latest", "max", isTime],
  ["Number of different", "distinct_count", isScalar],
  ["First", "first", isScalar],
  ["Last", "last", isScalar],
];

export function totalsOf(properties: PropertyView[]): Total[] {
  const ofProperties = KINDS.flatMap(([word, aggregate, fits]) =>
    properties
      .filter(({ type }) => fits(type))
      .map(({ name, reference }) => ({
        value: `${aggregate}(${reference})`,
        label: `${word} ${name}`,
        name: identifierFrom(`${word} ${name.replaceAll("_", " ")}`),
      })),
  );
  return [{ value: "count()", label: "Number of records", name: "Count" }, ...ofProperties];
}
