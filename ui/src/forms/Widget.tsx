/** Which widget edits a setting: the one that its `x-widget` names, or else the one for its JSON type. */

import type { ComponentType, ReactNode } from "react";
import { FieldsWidget, HeadersWidget, PatternWidget, RetryTargetWidget } from "../calls/widgets";
import { ConnectionWidget, RemoteNameWidget } from "../connections/widgets";
import type { WidgetProps } from "./context";
import { Settings } from "./Settings";
import { blankOf, choicesOf, jsonType, resolve, type Schema } from "./schema";
import {
  AnyWidget,
  ChoiceWidget,
  DurationWidget,
  LongTextWidget,
  NumberWidget,
  SwitchWidget,
  TextWidget,
} from "./widgets/basic";
import { ConditionWidget } from "./widgets/condition";
import {
  FilterStackWidget,
  PropertiesWidget,
  StaticDataWidget,
  WindowSizeWidget,
  WindowWidget,
} from "./widgets/events";
import { ExpressionWidget } from "./widgets/expression";
import { AddItem, KeysWidget, List, PropertyListWidget, SortKeysWidget } from "./widgets/lists";
import { Mapping } from "./widgets/Mapping";
import {
  ArgumentsWidget,
  AssignmentsWidget,
  ColumnsWidget,
  KeyPairsWidget,
  nameOptions,
  ParametersWidget,
  useClassProperties,
} from "./widgets/mappings";
import { PropertyWidget, ShapeWidget, TypeWidget } from "./widgets/names";
import { PathWidget } from "./widgets/path";
import { RecordsWidget } from "./widgets/records";
import { RuleWidget } from "./widgets/rule";
import { StepsWidget } from "./widgets/steps";
import {
  CasesWidget,
  CriteriaWidget,
  DecisionSetWidget,
  PropositionNamesWidget,
  SharesWidget,
} from "./widgets/strategies";

function ListWidget(props: WidgetProps): ReactNode {
  const schema = resolve(props.schema.items ?? {}, props.root);
  return (
    <List
      {...props}
      cells={(value, field, onChange, number) => (
        <Widget
          {...props}
          {...{ schema, value, field, onChange }}
          label={`${props.label} ${number}`}
          optional={false}
        />
      )}
      add={<AddItem {...props} item={blankOf(schema)} />}
    />
  );
}

function MapWidget(props: WidgetProps): ReactNode {
  const { additionalProperties, "x-widget": widget } = props.schema;
  const schema = resolve(typeof additionalProperties === "object" ? additionalProperties : {}, props.root);
  const options = nameOptions(useClassProperties());
  const byProperty = widget === "generators";
  return (
    <Mapping
      {...props}
      headings={byProperty ? ["Property", "Generator"] : ["Name", "Value"]}
      widths="minmax(0, 1fr) minmax(0, 4fr)"
      noun={byProperty ? "generator" : "row"}
      keys={byProperty ? { options } : undefined}
      starter={() => blankOf(schema)}
      cells={({ name, ...entry }) => <Widget {...props} {...entry} schema={schema} label={name} optional={false} />}
    />
  );
}

const WIDGETS: Record<string, ComponentType<WidgetProps>> = {
  arguments: ArgumentsWidget,
  assignments: AssignmentsWidget,
  cases: CasesWidget,
  columns: ColumnsWidget,
  condition: ConditionWidget,
  connection: ConnectionWidget,
  count: NumberWidget,
  criteria: CriteriaWidget,
  decision_set: DecisionSetWidget,
  duration: DurationWidget,
  expression: ExpressionWidget,
  fields: FieldsWidget,
  filter_stack: FilterStackWidget,
  generators: MapWidget,
  headers: HeadersWidget,
  key_pairs: KeyPairsWidget,
  keys: KeysWidget,
  long_text: LongTextWidget,
  parameters: ParametersWidget,
  path: PathWidget,
  properties: PropertiesWidget,
  property: PropertyWidget,
  proposition_names: PropositionNamesWidget,
  records: RecordsWidget,
  remote_name: RemoteNameWidget,
  retry_target: RetryTargetWidget,
  rule: RuleWidget,
  shape: ShapeWidget,
  shares: SharesWidget,
  static_data: StaticDataWidget,
  steps: StepsWidget,
  template: TextWidget,
  type: TypeWidget,
  url: PatternWidget,
  window: WindowWidget,
  window_size: WindowSizeWidget,
};

function widgetFor(schema: Schema, root: Schema): ComponentType<WidgetProps> {
  const named = WIDGETS[schema["x-widget"] ?? ""];
  if (named) return named;
  if (choicesOf(schema).length > 0) return ChoiceWidget;
  const items = resolve(schema.items ?? {}, root);
  switch (jsonType(schema)) {
    case "string":
      return TextWidget;
    case "boolean":
      return SwitchWidget;
    case "integer":
    case "number":
      return NumberWidget;
    case "array":
      if (items.properties?.descending) return SortKeysWidget;
      return ["property", "expression"].includes(items["x-widget"] ?? "") ? PropertyListWidget : ListWidget;
    case "object":
      return schema.properties ? Settings : MapWidget;
    default:
      return AnyWidget;
  }
}

export function Widget(props: WidgetProps): ReactNode {
  const Chosen = widgetFor(props.schema, props.root);
  return <Chosen {...props} />;
}
