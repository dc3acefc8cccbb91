//! The rules that are made up around a strategy or a business rule, so that it can run without any flow of the user's.

use std::sync::Arc;

use flowloom_model::{Result, Rule, bail};
use serde_json::{Value, json};

use crate::events::shapes_of;

/// The id of the shape that uses the rule.
pub const TESTED: &str = "tested";
pub const INPUT_CLASS: &str = "(the input)";
const FLOW: &str = "(the test)";

pub fn rule(body: Value) -> Arc<Rule> {
    let id = format!("harness:{}:{}", body["type"], body["name"]);
    Arc::new(Rule { id, body: body.as_object().cloned().unwrap_or_default() })
}

/// An abstract source, the shape and a destination. `others` are further shapes.
pub fn flow(class: &str, mut shape: Value, others: Vec<Value>) -> Arc<Rule> {
    let source = json!({"id": "input", "kind": "source"});
    (shape["id"], shape["from"]) = (TESTED.into(), "input".into());
    let end = json!({"id": "output", "kind": "destination", "from": TESTED});
    let shapes: Vec<Value> = [source, shape, end].into_iter().chain(others).collect();
    rule(json!({"type": "data_flow", "name": FLOW, "class": class, "shapes": shapes}))
}

/// The name of the data set that holds a lookup's records.
pub fn static_data(lookup: &str) -> String {
    format!("(the lookup {lookup})")
}

pub fn without(rule: &Arc<Rule>, key: &str) -> Arc<Rule> {
    let mut rule = rule.clone();
    if rule.body.contains_key(key) {
        Arc::make_mut(&mut rule).body.shift_remove(key);
    }
    rule
}

/// The one shape at which a graph ends.
pub fn last_shape(rule: &Rule) -> Result<String> {
    let is_end = |shape: &&Value| matches!(shape["kind"].as_str(), Some("destination" | "results" | "emit"));
    let ends: Vec<&str> = shapes_of(rule).iter().filter(is_end).filter_map(|shape| shape["id"].as_str()).collect();
    match ends[..] {
        [end] => Ok(end.into()),
        [] => bail!("{} has no shape at which it ends", rule.name()),
        _ => bail!("{} ends at {}, so choose a shape", rule.name(), ends.join(" and ")),
    }
}
