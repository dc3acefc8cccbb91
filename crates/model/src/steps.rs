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
    /// Sets properties. With an append, those of the new item.
    pub set: Option<Assignments>,
    /// Chooses between two lists of steps.
    pub when: Option<Condition>,
    /// The steps for a record that meets the condition.
    pub then: Option<Vec<Step>>,
    /// The steps for any other record.
    pub otherwise: Option<Vec<Step>>,
    /// A list. Inside the loop, .Name reads the item and Primary.Name the record.
    pub for_each: Option<PropertyPath>,
    /// The steps for each item.
    #[serde(rename = "do")]
    pub body: Option<Vec<Step>>,
    /// The list that gets a new item.
    pub append_to: Option<PropertyPath>,
    /// Another list: an item is appended for each of its items.
    pub each: Option<PropertyPath>,
    /// Only the items that match are appended or removed.
    #[serde(rename = "where")]
    pub only_where: Option<Condition>,
    /// A property to drop, or the list to remove items from.
    pub remove: Option<PropertyPath>,
    /// The list whose items are sorted.
    pub sort: Option<PropertyPath>,
    /// The order of the items.
    pub by: Option<Vec<SortKey>>,
    /// Another transform, which runs here.
    #[schemars(extend("x-rule" = "data_transform"))]
    pub apply: Option<RuleRef>,
    /// Values for that transform's parameters.
    pub parameters: Option<Arguments>,
    /// In an activity: saves the record. In a table it replaces the one with its key.
    #[schemars(extend("x-rule" = "data_set"))]
    pub save: Option<RuleRef>,
    /// In an activity: deletes the record with its key from a table or a store.
    #[schemars(extend("x-rule" = "data_set"))]
    pub delete: Option<RuleRef>,
    /// In an activity: calls a flow with an abstract source.
    #[schemars(extend("x-rule" = "data_flow"))]
    pub run: Option<RuleRef>,
    /// The list that keeps the flow's outputs.
    pub into: Option<PropertyPath>,
    /// In an activity: writes a line to the run's log.
    pub log: Option<Expression>,
}
