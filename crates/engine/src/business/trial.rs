//! Previews a business rule on the records of its first use, with the row or branch that each record took.

use std::sync::Arc;

use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, Result, Rule, bail, pointer};
use serde_json::Value;

use super::use_of;
use crate::checker::Checker;

/// The property that a trial adds. It holds the pointer of the row or branch, such as `rows/2` or `otherwise`.
const MATCHED: &str = "Matched at";

/// What to preview in place of a business rule.
pub struct Trial {
    pub catalog: Catalog,
    pub user: Arc<Rule>,
    pub shape: String,
}

impl Checker<'_> {
    /// There is none for a rule of another type. `place` prefers the use at `RULE_ID/SHAPE`.
    pub fn trial(&self, rule: &Arc<Rule>, place: Option<&str>) -> Result<Option<Trial>> {
        if self.checked(rule).business.is_none() {
            return Ok(None);
        }
        let Some((user, placed)) = use_of(self, rule, place) else {
            bail!("use {} in a flow or a strategy, and its records will show here", rule.name())
        };
        let mut body = Value::Object(rule.body.clone());
        mark_rows(&mut body);
        mark_branches(&mut body, "");
        let marked = Arc::new(Rule { id: rule.id.clone(), body: body.as_object().cloned().unwrap_or_default() });
        let rules = self.catalog.rules().iter().map(|other| if other.id == rule.id { &marked } else { other });
        Ok(Some(Trial {
            catalog: Catalog::new(rules.chain(self.catalog.placement()).cloned().collect()),
            user: user.clone(),
            shape: placed.shape,
        }))
    }
}

/// A text literal, as an expression.
fn literal(text: &str) -> Value {
    Value::from(text).to_string().into()
}

fn mark_rows(table: &mut Value) {
    let mut push =
        |list: &str, cell: Value| table.pointer_mut(list).and_then(Value::as_array_mut).map(|cells| cells.push(cell));
    push("/outputs", property_reference(MATCHED).into());
    push("/otherwise", literal("otherwise"));
    let mut row = 0;
    while push(&format!("/rows/{row}/then"), literal(&pointer("rows", row))).is_some() {
        row += 1;
    }
}

fn mark_branches(fork: &mut Value, field: &str) {
    let branches = fork.get_mut("branches").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, branch) in branches.enumerate() {
        let field = pointer(&pointer(field, "branches"), index);
        mark_branches(branch, &field);
        if let Some(set) = branch.get_mut("set").and_then(Value::as_object_mut) {
            set.insert(property_reference(MATCHED), literal(&field));
        }
    }
}
