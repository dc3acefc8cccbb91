//! The shapes of a rule, and the settings by which they name each other.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use flowloom_model::JsonObject;
use flowloom_model::rule::RuleKey;
use serde_json::Value;

use super::value::{LAYOUT, SHAPES, keyed};

/// By rule type and kind of shape.
static SIDE_INPUTS: LazyLock<HashMap<(String, String), Vec<&str>>> = LazyLock::new(|| {
    let mut patterns = HashMap::new();
    for shape in flowloom_engine::palette().shapes {
        patterns.extend(
            shape.graphs.iter().map(|graph| (((*graph).into(), shape.kind.kind.into()), shape.side_inputs.clone())),
        );
    }
    patterns
});

#[derive(Clone)]
pub struct Graph {
    rule_type: String,
    /// By id.
    pub shapes: JsonObject,
    pub layout: JsonObject,
}

impl Graph {
    /// None where shapes lack an id or share one. They are then a list like any other.
    pub fn of(rule: &JsonObject) -> Option<Self> {
        let shapes = keyed(SHAPES, rule.get(SHAPES).map_or(Some(&[][..]), |it| it.as_array().map(Vec::as_slice))?)?;
        let layout = rule.get(LAYOUT).and_then(Value::as_object).cloned().unwrap_or_default();
        Some(Self { rule_type: RuleKey::of(rule).rule_type.into(), shapes, layout })
    }

    /// Each output that is read, such as `adults` or `adults.otherwise`, with the id of the shape that reads it.
    pub fn connections(&self) -> BTreeSet<(String, String)> {
        let mut connections = BTreeSet::new();
        for (id, shape) in &self.shapes {
            visit_references(&self.rule_type, &mut shape.clone(), &mut |reference| {
                if !reference.is_empty() {
                    connections.insert((reference.clone(), id.clone()));
                }
            });
        }
        connections
    }

    pub fn shape_of<'a>(&self, reference: &'a str) -> &'a str {
        let output = reference.rsplit_once('.').filter(|_| !self.shapes.contains_key(reference));
        output.map_or(reference, |(id, _)| id)
    }

    pub fn rename(&mut self, old: &str, new: &str) {
        let before = self.clone();
        for shape in self.shapes.values_mut() {
            visit_references(&self.rule_type, shape, &mut |reference| {
                if before.shape_of(reference) == old {
                    reference.replace_range(..old.len(), new);
                }
            });
        }
        self.shapes[old]["id"] = new.into();
        for entries in [&mut self.shapes, &mut self.layout] {
            rename_keys(entries, &mut |id| {
                if id == old {
                    *id = new.into();
                }
            });
        }
    }
}

fn visit_references(rule_type: &str, shape: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    let kind = shape["kind"].as_str().unwrap_or_default().to_owned();
    let way_back = (kind == "retry").then_some(&"target");
    let sides = SIDE_INPUTS.get(&(rule_type.into(), kind)).into_iter().flatten();
    for pattern in ["from", "from/*"].iter().chain(way_back).chain(sides) {
        visit_matching(shape, &Vec::from_iter(pattern.split('/')), visit);
    }
}

fn visit_matching(value: &mut Value, pattern: &[&str], visit: &mut dyn FnMut(&mut String)) {
    match (value, pattern) {
        (Value::String(reference), []) => visit(reference),
        (Value::Object(object), ["#"]) => rename_keys(object, visit),
        (Value::Array(items), ["*", rest @ ..]) => items.iter_mut().for_each(|it| visit_matching(it, rest, visit)),
        (Value::Object(object), [part, rest @ ..]) => {
            let matching = object.iter_mut().filter(|(key, _)| *part == "*" || key == part);
            matching.for_each(|(_, inner)| visit_matching(inner, rest, visit));
        }
        _ => {}
    }
}

fn rename_keys(object: &mut JsonObject, rename: &mut dyn FnMut(&mut String)) {
    for (mut key, value) in std::mem::take(object) {
        rename(&mut key);
        object.insert(key, value);
    }
}
