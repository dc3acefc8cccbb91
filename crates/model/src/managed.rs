//! The rules that a Call rule with `manage` stands for: a store, its class, and the sister flow that saves to it. They
//! are made anew from the calling flow for each catalog, so they can't drift from it, and are never stored.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::Rule;

const ID: &str = "managed:";

/// The shape that a managed rule is made from.
#[derive(Debug, Clone)]
pub struct Manager {
    pub flow: Arc<Rule>,
    pub shape: String,
}

impl Rule {
    pub fn is_managed(&self) -> bool {
        self.id.starts_with(ID)
    }
}

pub fn class_name(store: &str) -> String {
    format!("{store}_Record")
}

pub fn flow_name(store: &str) -> String {
    format!("{store}_Load")
}

/// Of several shapes that name one store, that of the first flow by name makes it. Namesakes come winner first.
pub(crate) fn rules_of<'a>(flows: impl Iterator<Item = &'a Arc<Rule>>) -> Vec<(Arc<Rule>, Manager)> {
    let shapes = |flow: &'a Arc<Rule>| {
        let all = flow.body.get("shapes").and_then(Value::as_array).into_iter().flatten();
        all.filter(|shape| shape["kind"] == "call_rule").map(move |shape| (flow, shape))
    };
    let mut callers: Vec<(&Arc<Rule>, &Value)> = flows.flat_map(shapes).collect();
    callers.sort_by_key(|(flow, _)| flow.name());
    let (mut stores, mut rules) = (HashSet::new(), Vec::new());
    for (flow, shape) in callers {
        let store = shape["manage"]["store"].as_str().filter(|store| !store.is_empty() && stores.insert(*store));
        let Some((store, id)) = store.zip(shape["id"].as_str()) else { continue };
        for body in bodies(store, shape).into_iter().filter_map(|body| body.as_object().cloned()) {
            let rule = Rule { id: format!("{ID}{}:{store}", body["type"].as_str().unwrap_or_default()), body };
            rules.push((Arc::new(rule), Manager { flow: flow.clone(), shape: id.into() }));
        }
    }
    rules
}

/// The class lists no properties here. Their types are known only when the calling flow is checked.
fn bodies(store: &str, shape: &Value) -> [Value; 3] {
    let key = shape["manage"]["key"].as_str().map(str::trim);
    let fields = shape["fields"].as_object().into_iter().flatten();
    let keys: Vec<_> =
        fields.filter(|(_, value)| value.as_str().map(str::trim) == key).map(|(name, _)| name).take(1).collect();
    let class = class_name(store);
    [
        json!({"type": "class", "name": class, "extends": ""}),
        json!({"type": "data_set", "name": store, "class": class, "kind": "store", "keys": keys}),
        json!({"type": "data_flow", "name": flow_name(store), "class": class, "shapes": [
            {"id": "call", "kind": "source"},
            {"id": "save", "kind": "destination", "from": "call", "data_set": store},
        ]}),
    ]
}
