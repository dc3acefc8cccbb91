//! What every kind of shape, data set and rule declares about itself.

use std::sync::Arc;

use flowloom_model::Fault;
use flowloom_model::did_you_mean;
use flowloom_model::rule::RuleHeader;
use flowloom_model::settings::{Settings, schema_of};
use serde_json::Value;

use crate::graph::GRAPHS;
use crate::view::{KindView, Palette};
use crate::{data_sets, rules};

#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub label: &'static str,
    icon: &'static str,
    pub schema: fn() -> Arc<Value>,
    /// The settings of a new one, as JSON.
    starter: &'static str,
}

impl Kind {
    /// The doc comments of `T` are the kind's help.
    pub const fn of<T: Settings>(name: &'static str, label: &'static str, icon: &'static str) -> Self {
        Self { name, label, icon, schema: schema_of::<T>, starter: "{}" }
    }

    pub const fn starting_as(self, starter: &'static str) -> Self {
        Self { starter, ..self }
    }

    pub fn view(&self) -> KindView {
        let schema = Value::clone(&(self.schema)());
        KindView {
            kind: self.name,
            label: self.label,
            description: schema["description"].as_str().unwrap_or_default().replace('\n', " "),
            icon: self.icon,
            schema,
            starter: serde_json::from_str(self.starter).expect("a starter is JSON"),
        }
    }
}

/// Finds a kind by its name, which `field` holds.
pub fn find<T>(
    registry: &'static [T],
    kind_of: fn(&T) -> &Kind,
    name: &str,
    noun: &str,
    field: &str,
) -> Result<&'static T, Fault> {
    registry.iter().find(|entry| kind_of(entry).name == name).ok_or_else(|| {
        let message = match name {
            "" => format!("Choose a {noun}."),
            _ => format!("{name} is not a {noun} that this version of Flowloom knows."),
        };
        let meant = did_you_mean(name, registry.iter().map(|entry| kind_of(entry).name));
        Fault::error("unknown_kind", message).at(field).suggesting_value(meant)
    })
}

pub fn palette() -> Palette {
    Palette {
        shapes: GRAPHS.iter().flat_map(|graph| graph.shapes.iter().map(|shape| shape.view(graph.rule_type))).collect(),
        data_sets: data_sets::KINDS.iter().map(|entry| entry.kind.view()).collect(),
        rule_types: rules::TYPES.iter().map(|entry| entry.kind.view()).collect(),
        header: Value::clone(&schema_of::<RuleHeader>()),
    }
}
