//! The steps of a data transform.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::fields::{Arguments, Assignments, Condition, Expression, PropertyPath, RuleRef, SortKey};

/// Steps that change each record, in order.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct TransformSettings {
    #[serde(default)]
    #[schemars(extend("x-widget" = "steps"))]
    pub steps: Vec<Step>,
}

/// One step. Its leading key (`set`, `when`, `for_each`, `append_to`, `remove`, `sort` or `apply`) says what it does.
/// An activity also has `save`, `delete`, `run` and `log`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Step {
    pub set: Option<Assignments>,
    pub when: Option<Condition>,
    pub then: Option<Vec<Step>>,
    pub otherwise: Option<Vec<Step>>,
    pub for_each: Option<PropertyPath>,
    #[serde(rename = "do")]
    pub body: Option<Vec<Step>>,
    pub append_to: Option<PropertyPath>,
    pub each: Option<PropertyPath>,
    #[serde(rename = "where")]
    pub only_where: Option<Condition>,
    pub remove: Option<PropertyPath>,
    pub sort: Option<PropertyPath>,
    pub by: Option<Vec<SortKey>>,
    #[schemars(extend("x-rule" = "data_transform"))]
    pub apply: Option<RuleRef>,
    pub parameters: Option<Arguments>,
    #[schemars(extend("x-rule" = "data_set"))]
    pub save: Option<RuleRef>,
    #[schemars(extend("x-rule" = "data_set"))]
    pub delete: Option<RuleRef>,
    #[schemars(extend("x-rule" = "data_flow"))]
    pub run: Option<RuleRef>,
    pub into: Option<PropertyPath>,
    pub log: Option<Expression>,
}
