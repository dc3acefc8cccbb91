import type { Editor } from "../editors/RuleEditor";
import { AdaptiveEditor, AdaptivePages } from "./adaptive/AdaptiveEditor";
import { PredictiveEditor } from "./PredictiveEditor";
import { PropositionsEditor } from "./PropositionsEditor";
import { Combine, ScorecardEditor } from "./ScorecardEditor";
import { HitPolicy, TableEditor } from "./TableEditor";
import { TreeEditor } from "./TreeEditor";
import "./decisions.css";

const USUAL = { family: "decide", wide: true, beside: ["class", "parameters"] };

export const DECISION_EDITORS: Record<string, Editor> = {
  decision_table: { ...USUAL, Body: TableEditor, Tools: HitPolicy },
  decision_tree: { ...USUAL, Body: TreeEditor },
  scorecard: { ...USUAL, Body: ScorecardEditor, Tools: Combine },
  predictive_model: { ...USUAL, Body: PredictiveEditor, wide: false },
  propositions: { ...USUAL, Body: PropositionsEditor, beside: [] },
  adaptive_model: { ...USUAL, Body: AdaptiveEditor, Tools: AdaptivePages, beside: ["parameters"] },
};
