//! What the editors of tables and scorecards need to know besides their scopes.

use flowloom_expr::{Compiler, Probe};
use flowloom_model::{Catalog, Rule, Type};
use serde::Deserialize;
use serde_json::Value;

use super::{BusinessRule, DecisionTable, Scorecard};
use crate::view::Inspection;

/// Adds the types that cells are compared with, and a scorecard's range.
pub fn describe_cells(catalog: &Catalog, rule: &Rule, probes: &[Probe], inspection: &mut Inspection) {
    let (list, key) = match rule.rule_type() {
        DecisionTable::TYPE => ("inputs", ""),
        Scorecard::TYPE => ("predictors", "/value"),
        _ => return,
    };
    inspection.score_range = Scorecard::deserialize(&rule.body).ok().and_then(|card| card.range());
    let Some(whole) = probes.iter().find(|probe| probe.field.is_empty()) else { return };
    for (index, item) in rule.body.get(list).and_then(Value::as_array).into_iter().flatten().enumerate() {
        let text = item.pointer(key).and_then(Value::as_str).unwrap_or_default();
        let value = Compiler::new(catalog, "").expression("", text, &whole.scope);
        if !matches!(value.ty(), Type::Unknown | Type::Null) {
            inspection.tested.insert(format!("{list}/{index}{key}"), value.ty().to_string());
        }
    }
}
