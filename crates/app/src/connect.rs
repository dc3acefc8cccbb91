//! Tests a rule's connection, and makes a class from what is there.

use std::sync::Arc;

use flowloom_datasets::Shape;
use flowloom_engine::Checker;
use flowloom_model::remote::System;
use flowloom_model::{Catalog, Field, JsonObject, Result, Rule, Schema, bail};
use flowloom_records::host::ParameterTexts;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use crate::Project;
use crate::api::Description;

#[derive(Serialize, TS)]
pub struct ConnectionTest {
    /// What answered.
    pub about: String,
    /// What the system calls the things in `names`.
    pub noun: String,
    pub names: Vec<String>,
    /// Whether the data set's own table, topic, stream or index is there.
    pub found: bool,
    /// Its class and its keys, where it has a schema or any records.
    pub description: Option<Description>,
}

impl Project {
    /// `field` is the setting that holds the connection. Without it, a data set's own is tested.
    pub fn test_connection(
        &self,
        catalog: &Catalog,
        rule: &Arc<Rule>,
        field: Option<&str>,
        given: &ParameterTexts,
        trust_all: bool,
    ) -> Result<ConnectionTest> {
        let kind = rule.text("kind").filter(|_| rule.rule_type() == "data_set");
        let mut parameters = Checker::new(catalog).default_texts(rule);
        parameters.extend(given.clone());
        if kind == Some("file") {
            return self.test_files(rule, &parameters, trust_all);
        }
        let system = kind.and_then(|kind| serde_json::from_value(kind.into()).ok()).unwrap_or(System::Postgres);
        let field = field.unwrap_or(if system == System::Feed { "url" } else { "connection" });
        let Some(connection) = rule.text(field).filter(|text| !text.trim().is_empty()) else {
            bail!("{} has no {field} to test", rule.name());
        };
        let name = kind.filter(|kind| *kind != "store").map(|_| rule.text(system.noun()).unwrap_or(rule.stored_name()));
        let probe = flowloom_datasets::probe(&self.runs().trust(trust_all)?, system, connection, name, &parameters)?;
        let (found, noun) = (probe.shape.is_some(), system.noun().into());
        let described = probe.shape.map(|shape| described(shape, probe.notes)).transpose()?.flatten();
        let description = described.map(|(found, keys)| {
            let storage = JsonObject::from_iter((!keys.is_empty()).then(|| ("keys".into(), Value::from(keys))));
            describe_anew(catalog, rule, found, storage)
        });
        Ok(ConnectionTest { about: probe.about, noun, names: probe.names, found, description })
    }

    /// Saves the described classes, and the data set with the first of them and its keys.
    pub fn give_class(&self, data_set: &Rule, description: &Description) -> Result<()> {
        if self.snapshot()?.entries.get(&data_set.id).is_some_and(|entry| entry.is_unsaved()) {
            bail!("{} has unsaved edits in the designer; save or undo them first", data_set.name());
        }
        let Some((made, classes)) = description.rules.split_last() else { return Ok(()) };
        let mut body = data_set.body.clone();
        body.extend(made.clone().into_iter().filter(|(key, _)| key == "class" || key == "keys"));
        body.shift_remove("columns");
        self.import(classes.into())?;
        // The class is a part of a rule's key, so an import would add a second data set.
        let mut database = self.database();
        database.put_drafts([(data_set.id.clone(), Some(body))])?;
        database.save(std::slice::from_ref(&data_set.id))
    }
}

/// The new data set's settings move into `rule`, so the class can have its name.
pub(crate) fn describe_anew(
    catalog: &Catalog,
    rule: &Rule,
    found: flowloom_formats::Description,
    storage: JsonObject,
) -> Description {
    let others = catalog.rules().iter().map(|other| &**other).filter(|other| other.id != rule.id);
    crate::add::describe(others, rule.name(), &crate::add::open_ruleset(catalog, rule.ruleset()), found, storage)
}

/// With the keys.
fn described(shape: Shape, mut notes: Vec<String>) -> Result<Option<(flowloom_formats::Description, Vec<String>)>> {
    let (schema, keys) = match shape {
        Shape::Sample { lines, .. } if lines.trim().is_empty() => return Ok(None),
        Shape::Sample { lines, keys } => {
            let (mut sampled, records) = flowloom_formats::describe_cells(&lines)?;
            notes.append(&mut sampled.notes);
            notes.push(format!("The class comes from {} records. Others may have more properties.", records.len()));
            (sampled.schema, keys)
        }
        Shape::Columns(columns) if columns.is_empty() => return Ok(None),
        Shape::Columns(columns) => {
            let mut keys: Vec<_> =
                columns.iter().filter_map(|column| Some((column.key?, column.name.clone()))).collect();
            keys.sort();
            let fields = columns.into_iter().map(|column| Field::new(column.name, column.ty));
            (Schema::new(None, fields.collect()), keys.into_iter().map(|(_, name)| name).collect())
        }
    };
    Ok(Some((
        flowloom_formats::Description { schema, settings: JsonObject::new(), questions: Vec::new(), notes },
        keys,
    )))
}
