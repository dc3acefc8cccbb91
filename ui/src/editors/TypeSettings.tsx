import type { ReactNode } from "react";
import { useForm } from "../forms/context";
import { HEADER_KEYS } from "../forms/Header";
import { OwnSettings } from "../forms/Settings";
import { only, schemaFrom } from "../forms/schema";
import { ruleKind } from "../store/kinds";
import { typeOf } from "../store/rules";

/** The settings of the rule's type, but for those that its editor shows in its own way. */
export function TypeSettings({ except = [] }: { except?: string[] }): ReactNode {
  const schema = schemaFrom(ruleKind(typeOf(useForm().rule))?.schema);
  const elsewhere = (key: string): boolean => HEADER_KEYS.includes(key) || except.includes(key);
  return <OwnSettings schema={only(schema, (key) => !elsewhere(key))} elsewhere={elsewhere} />;
}
