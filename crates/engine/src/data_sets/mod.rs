//! The kinds of data sets. The engine reads those that are wholly in their rule, and the host all others.

mod inline;
pub mod inner_names;
mod monte_carlo;
mod remote;
pub mod stored;
mod stored_names;

use std::sync::Arc;

use flowloom_model::data_set::{FileSettings, StoreSettings, StreamSettings, TableSettings};
use flowloom_model::notes::{Role, Tie};
use flowloom_model::remote::{ElasticsearchSettings, FeedSettings, HbaseSettings, KafkaSettings, KinesisSettings};
use flowloom_model::rule::RuleHeader;
use flowloom_model::{Fault, Schema, SchemaRef, Type, did_you_mean, pointer, settings};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checker::{Checked, Focus};
use crate::kind::{self, Kind};
use crate::plan::{DataSetUse, Plan, Task};
use crate::site::Site;

/// Where records are kept or come from: a file, a table, a store, a stream, an outside system, or made-up data.
#[derive(Default, Deserialize, JsonSchema)]
pub struct DataSetHeader {
    /// The properties that together identify a record.
    #[serde(default)]
    #[schemars(extend("x-widget" = "keys"))]
    keys: Vec<String>,
    /// The stored names of properties inside pages and lists, such as .Address.City, where the names differ.
    #[serde(default)]
    #[schemars(extend("x-advanced" = true))]
    inner_names: IndexMap<String, String>,
}

/// What every kind starts from.
pub struct Declared {
    pub schema: Option<SchemaRef>,
    pub keys: Vec<String>,
}

pub enum Made {
    ReadOnly(Box<Task>),
    Stored(DataSetUse),
}

pub struct DataSetKind {
    pub kind: Kind,
    plan: fn(&mut Site<'_>, Declared) -> Option<Made>,
}

pub static KINDS: &[DataSetKind] = &[
    DataSetKind {
        kind: Kind::of::<FileSettings>("file", "File", "file-text").starting_as(r#"{"path": ""}"#),
        plan: stored::file,
    },
    DataSetKind {
        kind: Kind::of::<inline::Inline>("inline", "Inline", "table").starting_as(r#"{"records": []}"#),
        plan: inline::plan,
    },
    DataSetKind { kind: Kind::of::<TableSettings>("table", "Table", "database"), plan: stored::table },
    DataSetKind { kind: Kind::of::<StoreSettings>("store", "Store", "archive"), plan: stored::store },
    DataSetKind { kind: Kind::of::<StreamSettings>("stream", "Stream", "radio"), plan: stored::stream },
    DataSetKind {
        kind: Kind::of::<monte_carlo::MonteCarlo>("monte_carlo", "Monte Carlo", "dices")
            .starting_as(r#"{"count": 1000}"#),
        plan: monte_carlo::plan,
    },
    DataSetKind {
        kind: Kind::of::<KafkaSettings>("kafka", "Kafka", "network").starting_as(r#"{"connection": ""}"#),
        plan: remote::kafka,
    },
    DataSetKind {
        kind: Kind::of::<KinesisSettings>("kinesis", "Kinesis", "activity").starting_as(r#"{"connection": ""}"#),
        plan: remote::kinesis,
    },
    DataSetKind {
        kind: Kind::of::<HbaseSettings>("hbase", "HBase", "hard-drive").starting_as(r#"{"connection": ""}"#),
        plan: remote::hbase,
    },
    DataSetKind {
        kind: Kind::of::<ElasticsearchSettings>("elasticsearch", "Elasticsearch", "search")
            .starting_as(r#"{"connection": ""}"#),
        plan: remote::elasticsearch,
    },
    DataSetKind {
        kind: Kind::of::<FeedSettings>("feed", "Feed", "globe").starting_as(r#"{"url": ""}"#),
        plan: remote::feed,
    },
];

/// The keys of a data set rule that are not its kind's.
fn shared_keys() -> Vec<&'static str> {
    [RuleHeader::KEYS, &["kind", "keys", inner_names::KEY]].concat()
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, checked: &mut Checked) {
    if site.rule.is_built_in() {
        return crate::strategies::built_in::check(site, checked);
    }
    if site.catalog().namesakes("data_set", site.rule.name()).any(|namesake| namesake.is_built_in()) {
        site.error(
            "duplicate_name",
            "name",
            format!("Every project has {} already. Choose another name.", site.rule.name()),
        );
    }
    let header: DataSetHeader = settings::read_part(&site.rule.body, &mut site.compiler.faults).unwrap_or_default();
    let schema = site.own_class();
    site.offer("", &site.scope(schema.as_ref().unwrap_or(&Schema::empty())));
    for (index, key) in header.keys.iter().enumerate() {
        let field = pointer("keys", index);
        if header.keys[..index].contains(key) {
            site.error("invalid_setting", &field, format!("{key} is a key twice."));
        } else if let Some(ty) = schema.as_ref().and_then(|schema| property_type(site, schema, key, &field, false))
            && !ty.is_scalar()
        {
            site.error("invalid_setting", &field, format!("{key} is a {ty}, and a key must be a single value."));
        }
    }
    let name = site.rule.text("kind").unwrap_or_default();
    let Some(entry) = site.or_report(kind::find(KINDS, |entry| &entry.kind, name, "kind of data set", "kind")) else {
        return;
    };
    if let Some(schema) = &schema {
        inner_names::check(site, &header.inner_names, schema);
        if flowloom_model::notes::is_listening() && (entry.kind.schema)()["properties"].get("columns").is_some() {
            site.tie(schema, Tie::Mapped("columns"));
            site.tie(schema, Tie::Inner);
        }
    }
    let task = match (entry.plan)(site, Declared { schema, keys: header.keys }) {
        Some(Made::ReadOnly(task)) => Some(*task),
        Some(Made::Stored(used)) => stored::reading(checked.stored.insert(used)),
        None => None,
    };
    checked.plan = task.map(|task| Arc::new(Plan::chain(vec![task.reading(site.rule)], &site.parameters)));
}

/// The type of a property that a setting names, as its value or as its key.
pub fn property_type<'s>(
    site: &mut Site<'_>,
    schema: &'s Schema,
    name: &str,
    field: &str,
    as_key: bool,
) -> Option<&'s Type> {
    site.compiler.note_property(field, as_key, name, schema, Role::Reads);
    let ty = schema.type_of(name);
    if ty.is_none() && !schema.incomplete {
        let fault = Fault::error("unknown_property", format!("{name} is not a property of {}.", schema.class_label()))
            .at(field);
        let meant = did_you_mean(name, schema.names());
        site.report(if as_key { fault.suggesting_key(meant) } else { fault.suggesting_value(meant) });
    }
    ty
}

impl Declared {
    fn require_class(&self, site: &mut Site<'_>) -> Option<SchemaRef> {
        if self.schema.is_none() {
            site.error("missing_setting", "class", "Choose the class of this data set's records.");
        }
        self.schema.clone()
    }
}

/// The task that reads the data set that the setting `data_set` names.
pub fn read(site: &mut Site<'_>, name: &str) -> Option<Task> {
    read_at(site, name, "data_set")
}

pub fn read_at(site: &mut Site<'_>, name: &str, field: &str) -> Option<Task> {
    let checked = site.callee("data_set", name, field)?;
    let Some(plan) = &checked.plan else {
        site.error("no_class", field, format!("The data set {name} has no class, so it can only be written."));
        return None;
    };
    let task = plan.nodes[0].task.clone();
    require_parameters(site, name, &task);
    Some(task)
}

/// A data set's `${Name}` must be a parameter of the data set or of the rule that uses it.
pub fn require_parameters(site: &mut Site<'_>, data_set: &str, task: &Task) {
    site.require_parameters("data_set", &format!("The data set {data_set}"), &task.open_parameters);
}
