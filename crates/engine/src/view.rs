//! What the engine tells the designer.

use flowloom_model::types::property_reference;
use flowloom_model::{Diagnostic, Schema, Type};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

/// Everything that can be created, each with the JSON Schema of its settings.
#[derive(Debug, Clone, Serialize, TS)]
pub struct Palette {
    pub shapes: Vec<ShapeKindView>,
    pub data_sets: Vec<KindView>,
    pub rule_types: Vec<KindView>,
    /// The settings that every rule has.
    pub header: Value,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct KindView {
    pub kind: &'static str,
    pub label: &'static str,
    pub description: String,
    /// A Lucide icon's name.
    pub icon: &'static str,
    pub schema: Value,
    /// The settings of a new one.
    pub starter: Value,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct ShapeKindView {
    #[serde(flatten)]
    pub kind: KindView,
    pub family: Family,
    /// The rule types whose graphs may hold it.
    pub graphs: Vec<&'static str>,
    pub takes_input: bool,
    /// Whether it has a main output.
    pub gives_output: bool,
    /// Further outputs that it can have, read as `id.name`.
    pub other_outputs: Vec<&'static str>,
    /// The settings that name a shape whose records it reads on the side. In these patterns `*` stands for every
    /// entry of a list or an object, and a final `#` for every key of an object.
    pub side_inputs: Vec<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Data,
    Route,
    Change,
    Combine,
    Group,
    Call,
    Decide,
}

/// The result of checking one rule.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Analysis {
    pub diagnostics: Vec<Diagnostic>,
    pub shapes: Vec<ShapeView>,
    /// For a data flow.
    pub run_kind: Option<RunKind>,
    /// For a data flow: what its runs promise after a stop or a crash.
    pub guarantee: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, serde::Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    #[default]
    Batch,
    RealTime,
    SingleCase,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct ShapeView {
    pub id: String,
    /// Its settings in one line.
    pub summary: String,
    /// The further outputs that it has with its present settings.
    pub other_outputs: Vec<&'static str>,
    /// The id of the rule that Open rule goes to.
    pub opens: Option<String>,
    /// Whether it only feeds another shape's side input.
    pub secondary: bool,
    /// What its main output is called, where that needs saying.
    pub output_label: Option<&'static str>,
    /// For a retry: the shapes that it can send records back to, the nearest first.
    pub targets: Vec<String>,
    /// For a call of a rule: the callee's URL, which starts at its path when it is on the same server.
    pub address: Option<String>,
    /// For a shape that uses an event strategy: the lookups in it, each of which needs an entry in `static_data`.
    pub lookups: Vec<LookupView>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct LookupView {
    /// Its id in the strategy.
    pub shape: String,
    /// The class of its static records. It is empty until one is chosen.
    pub class: String,
}

/// What the pickers of one shape, or of a rule without shapes, can offer.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Inspection {
    pub input: Option<RecordView>,
    pub secondary: Option<RecordView>,
    pub output: Option<RecordView>,
    /// What each expression and property field can read, by its pointer. An assignment's target is described
    /// under the pointer of the whole `set`, and a list of steps under the list's.
    pub scopes: IndexMap<String, ScopeView>,
    /// The parameters of the rule that the shape or a step calls, by the pointer of the `parameters` setting.
    pub arguments: IndexMap<String, Vec<PropertyView>>,
    /// The type of each expression that cells test, by its pointer, where it is known.
    pub tested: IndexMap<String, String>,
    /// The lowest and the highest score that a scorecard's points can give.
    pub score_range: Option<[f64; 2]>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct ScopeView {
    pub record: RecordView,
    pub primary: Option<RecordView>,
    pub secondary: Option<RecordView>,
    pub decision: Option<RecordView>,
    pub parameters: Vec<PropertyView>,
    /// For a `set`: the record that its targets belong to.
    pub target: Option<RecordView>,
    /// Whether its expressions total the records of a group or a window.
    pub aggregates: bool,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct RecordView {
    pub class: Option<String>,
    pub properties: Vec<PropertyView>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct PropertyView {
    pub name: String,
    /// As an expression spells this step: `.Age` or ``.`Unit price` ``.
    pub reference: String,
    /// As a class spells it: `decimal(2)`, `list(Account)`.
    #[serde(rename = "type")]
    pub ty: String,
    /// The properties of a page, or of a list's pages.
    pub children: Vec<PropertyView>,
}

impl RecordView {
    pub fn of(schema: &Schema) -> Self {
        Self { class: schema.class.as_deref().map(Into::into), properties: PropertyView::all_of(schema) }
    }
}

impl PropertyView {
    pub fn all_of(schema: &Schema) -> Vec<Self> {
        let view = |field: &flowloom_model::Field| Self {
            name: field.name.to_string(),
            reference: property_reference(&field.name),
            ty: field.ty.to_string(),
            children: Self::children_of(&field.ty),
        };
        schema.fields.iter().map(view).collect()
    }

    fn children_of(ty: &Type) -> Vec<Self> {
        match ty {
            Type::Page(schema) => Self::all_of(schema),
            Type::List(item) => Self::children_of(item),
            _ => Vec::new(),
        }
    }
}

/// Records for a grid.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Table {
    pub schema: RecordView,
    /// Each is the text of a JSON object, so that no digit is lost on the way.
    pub records: Vec<String>,
    /// Each record's row in its source, from 0, which pairs a shape's input with its output.
    #[ts(type = "number[]")]
    pub rows: Vec<u64>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Preview {
    /// What leaves the main output, reaches a destination, or is in a data set.
    pub output: Table,
    /// The records that entered the shape and became those of `output`.
    pub input: Option<Table>,
    /// In a decision strategy: the customers of the results that are shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub customers: Option<Table>,
    pub other_outputs: IndexMap<String, Table>,
    /// The properties that the shape added or may have changed.
    pub changed: Vec<String>,
    pub failed: Vec<FailureView>,
    /// For the records that were read, which may be more than those shown.
    pub counts: Vec<CountsView>,
    /// Whether `output` has all that there is.
    pub complete: bool,
    /// Whether it was cancelled before it had its records.
    pub cancelled: bool,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct FailureView {
    pub shape: String,
    pub message: String,
    /// The text of a JSON object.
    pub record: String,
    /// In a preview: its row in its source, from 0, where Why? can follow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(type = "number", optional)]
    pub row: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct CountsView {
    pub shape: String,
    #[ts(type = "number")]
    pub input: u64,
    #[ts(type = "number")]
    pub output: u64,
    #[ts(type = "number")]
    pub failed: u64,
    pub busy_seconds: f64,
    /// Further outputs (`otherwise`, `unmatched`) and tallies (`matched_none`, `matched_several`, `skipped`).
    #[ts(type = "Record<string, number>")]
    pub others: std::collections::BTreeMap<String, u64>,
}

impl From<flowloom_records::host::FailedRecord> for FailureView {
    fn from(failed: flowloom_records::host::FailedRecord) -> Self {
        let [message, record] = [&failed.message, &failed.record].map(|text| flowloom_model::conceal(text).into());
        Self { shape: failed.shape, message, record, row: None }
    }
}

impl From<flowloom_records::host::ShapeCounts> for CountsView {
    fn from(counts: flowloom_records::host::ShapeCounts) -> Self {
        let flowloom_records::host::ShapeCounts { shape, input, output, failed, busy_nanos, others } = counts;
        Self { shape, input, output, failed, busy_seconds: busy_nanos as f64 / 1e9, others }
    }
}
