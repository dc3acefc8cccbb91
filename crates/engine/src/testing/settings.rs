//! What a test holds.

use flowloom_model::JsonObject;
use flowloom_model::fields::{Expression, PropertyPath, RuleRef, TypeName};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The types of rule that can be tested. Each is also the setting that names one.
pub const SUBJECTS: [&str; 7] =
    ["data_flow", "strategy", "event_strategy", "decision_table", "decision_tree", "scorecard", "predictive_model"];
pub const USUAL_NOW: &str = "2026-01-01T00:00:00Z";

/// Records that go into a rule, and those that must come out. It reads no data set, calls nothing and writes nothing.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct Test {
    #[schemars(extend("x-rule" = "data_flow", "x-one-of" = "subject"))]
    pub data_flow: Option<RuleRef>,
    #[schemars(extend("x-rule" = "strategy", "x-one-of" = "subject"))]
    pub strategy: Option<RuleRef>,
    #[schemars(extend("x-rule" = "event_strategy", "x-one-of" = "subject"))]
    pub event_strategy: Option<RuleRef>,
    #[schemars(extend("x-rule" = "decision_table", "x-one-of" = "subject"))]
    pub decision_table: Option<RuleRef>,
    #[schemars(extend("x-rule" = "decision_tree", "x-one-of" = "subject"))]
    pub decision_tree: Option<RuleRef>,
    #[schemars(extend("x-rule" = "scorecard", "x-one-of" = "subject"))]
    pub scorecard: Option<RuleRef>,
    #[schemars(extend("x-rule" = "predictive_model", "x-one-of" = "subject"))]
    pub predictive_model: Option<RuleRef>,
    /// The id of the shape whose records are checked. Without it, the rule's one destination.
    pub shape: Option<String>,
    /// What the clock says throughout the test.
    #[schemars(extend("default" = USUAL_NOW))]
    pub now: Option<String>,
    /// What random draws depend on.
    #[schemars(extend("default" = 0))]
    pub seed: Option<u64>,
    /// Values in place of the defaults of parameters.
    #[serde(default)]
    pub parameter_values: IndexMap<String, Value>,
    /// Unless a flow is tested: the properties that the input has besides those of its class.
    #[serde(default)]
    pub properties: IndexMap<String, TypeName>,
    /// For a strategy with a Previous shape: the id of the stored decision.
    pub retrieve_by: Option<Expression>,
    /// Only these properties are checked.
    #[serde(default)]
    pub only: Vec<PropertyPath>,
    /// These properties are not checked.
    #[serde(default)]
    pub ignore: Vec<PropertyPath>,
    /// The ids of the shapes that pass their records on without a call, as they do in a preview.
    #[serde(default)]
    pub calls_off: Vec<String>,
    /// What the source gives.
    #[serde(default)]
    #[schemars(extend("x-widget" = "records"))]
    pub input: Vec<Value>,
    #[serde(default)]
    pub stand_ins: Vec<StandIn>,
    /// Stands in for the decisions that strategies have stored.
    #[serde(default)]
    #[schemars(extend("x-widget" = "records"))]
    pub decisions: Vec<Value>,
    #[serde(default)]
    pub calls: Vec<Call>,
    #[serde(default)]
    pub models: Vec<Model>,
    /// A property that is left out must be null.
    #[serde(default)]
    #[schemars(extend("x-widget" = "records"))]
    pub expected: Vec<Value>,
    /// The records that must fail.
    #[serde(default)]
    pub failures: Vec<Failure>,
}

/// Records in place of those of a data set, a report with its own SQL or an event strategy's lookup.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct StandIn {
    #[schemars(extend("x-rule" = "data_set", "x-one-of" = "origin"))]
    pub data_set: Option<RuleRef>,
    #[schemars(extend("x-rule" = "report", "x-one-of" = "origin"))]
    pub report: Option<RuleRef>,
    /// The id of a lookup.
    #[schemars(extend("x-one-of" = "origin"))]
    pub lookup: Option<String>,
    #[serde(default)]
    #[schemars(extend("x-widget" = "records"))]
    pub records: Vec<Value>,
}

/// The reply to each call that has this method, URL and body, as far as they are given. Calls that several entries
/// fit get them in turn, and then the last again.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Call {
    pub method: Option<String>,
    #[schemars(title = "URL")]
    pub url: Option<String>,
    pub body: Option<Value>,
    /// With 0 there is no reply.
    #[schemars(extend("default" = 200))]
    pub status: Option<u16>,
    /// The reply's body.
    pub reply: Option<Value>,
    /// Why the call can't be made at all.
    pub refused: Option<String>,
}

/// What an adaptive model had learned, or the file of a predictive model.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
pub struct Model {
    #[schemars(extend("x-rule" = "adaptive_model", "x-one-of" = "model"))]
    pub adaptive_model: Option<RuleRef>,
    #[schemars(extend("x-rule" = "predictive_model", "x-one-of" = "model"))]
    pub predictive_model: Option<RuleRef>,
    /// The class that the adaptive model applies to.
    #[schemars(extend("x-rule" = "class"))]
    pub class: Option<RuleRef>,
    /// The text of the PMML file, or what was learned in Base64.
    pub content: String,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Failure {
    /// The id of the shape at which the record fails.
    pub shape: Option<String>,
    /// A part of the reason.
    pub message: Option<String>,
}

impl Test {
    /// In the order of [`SUBJECTS`].
    pub fn subjects(&mut self) -> [&mut Option<RuleRef>; 7] {
        [
            &mut self.data_flow,
            &mut self.strategy,
            &mut self.event_strategy,
            &mut self.decision_table,
            &mut self.decision_tree,
            &mut self.scorecard,
            &mut self.predictive_model,
        ]
    }

    /// The settings without those that say nothing.
    pub fn to_json(&self) -> JsonObject {
        let Ok(Value::Object(mut settings)) = serde_json::to_value(self) else { return JsonObject::new() };
        for key in ["stand_ins", "calls", "models", "failures"] {
            let entries = settings[key].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
            entries.for_each(|entry| entry.retain(|_, value| !value.is_null()));
        }
        settings.retain(|key, value| match value {
            Value::Array(items) => !items.is_empty() || ["input", "expected"].contains(&key.as_str()),
            Value::Object(entries) => !entries.is_empty(),
            other => !other.is_null(),
        });
        settings
    }
}

impl StandIn {
    pub fn name(&self) -> Option<&str> {
        self.data_set.as_deref().or(self.report.as_deref())
    }
}

/// Text as it is, and anything else as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The opposite of [`as_text`].
pub fn from_text(text: &str) -> Value {
    let is_exact = |value: &Value| (value.is_object() || value.is_array()) && as_text(value) == text;
    serde_json::from_str(text).ok().filter(is_exact).unwrap_or_else(|| text.into())
}

/// A record as a test holds it: without the properties that are not set.
pub fn compact(text: &str) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(page) => {
                page.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
                page.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut record = serde_json::from_str(text).unwrap_or_default();
    prune(&mut record);
    record
}
