//! One record's values, for showing and comparing.

use std::sync::Arc;

use flowloom_model::Schema;
use flowloom_records::Batch;
use flowloom_records::json_write::json_of;
use indexmap::IndexMap;
use serde_json::Value;

use super::Change;

/// Each property's JSON text.
#[derive(Clone, Default)]
pub struct Values(IndexMap<Arc<str>, String>);

impl Values {
    pub fn of(schema: &Schema, batch: &Batch, row: usize) -> Self {
        let record = batch.slice(row, 1);
        let texts = record.columns.iter().map(|column| json_of(column.array(), 0));
        Self(schema.fields.iter().map(|field| field.name.clone()).zip(texts).collect())
    }

    pub fn record(&self) -> String {
        let members: Vec<String> =
            self.0.iter().map(|(name, json)| format!("{}:{json}", Value::from(&**name))).collect();
        format!("{{{}}}", members.join(","))
    }

    /// A property that is added as null has not changed.
    pub fn changes_from(&self, before: &Self) -> Vec<Change> {
        let change = |(name, after): (&Arc<str>, &String)| {
            let before = before.0.get(name);
            let differs = before.map_or("null", String::as_str) != after;
            differs.then(|| Change { name: name.to_string(), before: before.cloned(), after: after.clone() })
        };
        self.0.iter().filter_map(change).collect()
    }
}
