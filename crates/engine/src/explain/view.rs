//! What Why? is asked, and what it answers. Records and values are JSON text, so that no digit is lost on the way.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::Drawn;
use crate::Audience;
use crate::view::{RecordView, Table};

/// Which records to follow. Without a row, a condition or a text, they are the first ones.
#[derive(Debug, Clone, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct Question {
    /// The shape in whose preview `row` was seen. It tells which source is meant.
    pub shape: Option<String>,
    /// The record's row in its source, from 0.
    #[ts(type = "number", optional)]
    pub row: Option<u64>,
    pub condition: Option<String>,
    /// Text that one of the record's values is or, failing that, contains, in any letter case.
    pub text: Option<String>,
    pub limit: Option<usize>,
    /// For a strategy.
    pub audience: Option<Audience>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Explanation {
    pub schema: RecordView,
    /// In the order of the source.
    pub stories: Vec<Story>,
    /// Whether more records match than the limit.
    pub more: bool,
    pub cancelled: bool,
}

/// What became of one record.
#[derive(Debug, Clone, Serialize, TS)]
pub struct Story {
    #[ts(type = "number")]
    pub row: u64,
    pub record: String,
    /// Each path to its end, and then the next. What happens inside a shape follows that shape.
    pub steps: Vec<Step>,
    /// The steps that decided where each path ended.
    pub ends: Vec<usize>,
    /// Whether it became so many records that only the first are followed.
    pub shortened: bool,
}

/// One record, or one offer, at one shape.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Step {
    pub rule_id: String,
    pub rule: String,
    /// Empty for a strategy as a whole, when it is asked about by itself.
    pub shape: String,
    pub kind: &'static str,
    /// How many calls deep the rule is.
    pub depth: usize,
    /// Where one of several paths starts: its number from 1, and how many there are.
    pub fork: Option<[usize; 2]>,
    pub outcome: Fate,
    pub reasons: Vec<String>,
    /// The largest first.
    pub factors: Vec<Factor>,
    /// The record as it entered. An offer has none.
    pub record: Option<String>,
    /// The first of the records that it left as.
    pub outputs: Vec<Leaving>,
    pub output_count: usize,
    pub decision: Option<Decision>,
    /// At an event strategy: the events with the same key that came just before and after it.
    pub neighbours: Option<Table>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Passed,
    /// It went back to an earlier shape.
    Retried,
    /// It reached the end of a called rule.
    Returned,
    Delivered,
    /// Another record took it up, as a join does with a secondary event.
    Used,
    /// It is in an open window, or before a shape that has an error.
    Waiting,
    Dropped,
    Failed,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Leaving {
    /// Empty for the main output.
    pub output: &'static str,
    /// An offer has none.
    pub record: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct Change {
    pub name: String,
    /// There is none for a property that the shape adds.
    pub before: Option<String>,
    pub after: String,
}

/// What one predictor adds to a score, or to the log odds of a propensity.
#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct Factor {
    /// Such as `Age (36) is in [18..65)`.
    pub text: String,
    pub effect: f64,
}

/// What a strategy did with each offer, for one customer.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Decision {
    pub subject: Option<String>,
    /// Those that were made come first, in their order.
    pub offers: Vec<Offer>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Offer {
    pub name: Option<String>,
    pub group: Option<String>,
    /// Its Rank or, without one, its place among the results. An offer that was not made has none.
    #[ts(type = "number | null")]
    pub rank: Option<i64>,
    pub priority: Option<f64>,
    pub steps: Vec<Step>,
}

impl Fate {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Passed | Self::Retried)
    }
}

impl Step {
    /// `level` is the depth of the plan that has the shape.
    pub(crate) fn at(drawn: &Drawn, level: usize) -> Self {
        let Drawn { rule, shape, kind, depth } = drawn;
        let (rule_id, rule) = (rule.id.clone(), rule.name().into());
        Self { rule_id, rule, shape: shape.clone(), kind, depth: level + depth, ..Self::default() }
    }
}
