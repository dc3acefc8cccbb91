//! The part of a report that a database may do first, so that fewer records travel.

use serde::{Deserialize, Serialize};

/// A hint: the engine filters, sorts and limits whatever comes. So a scan may give more records than pass `filter`. It
/// may apply `top` only if it has applied all of `filter`, and both with exactly the engine's meaning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// Every record that the report keeps passes all of these.
    pub filter: Vec<Test>,
    /// There is one only if `filter` is the report's whole filter.
    pub top: Option<Top>,
    /// Likewise.
    pub summary: Option<Summary>,
}

/// What the names of the properties for [`Summary::totals`] start with. No table has columns for them.
pub const TOTAL_PREFIX: &str = "flowloom total ";

/// The data set has one more property for each total. A scan may leave those null. Or, if it has applied all of the
/// filter and every row fits the class, it may give just one record for each group, in the order of their first
/// records: with the values that it is grouped by and with the totals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub group_by: Vec<usize>,
    pub totals: Vec<Total>,
}

/// Nulls are skipped.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Total {
    Records,
    Count(usize),
    Sum(usize),
    Min(usize),
    Max(usize),
}

/// The first records in an order. Nulls come last, text goes by code point, and key order settles ties.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Top {
    /// Indexes of properties, each with whether it descends.
    pub by: Vec<(usize, bool)>,
    pub count: u64,
}

/// A test is true or false, never unknown. A `usize` is the index of a scalar property. A `String` is a value of
/// exactly that property's type, as plain text: `12`, `1.50`, `true`, `2026-03-01`, `2026-03-01T09:30:00Z`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    IsNull(usize),
    /// It is false of null, like all that follow.
    OneOf(usize, Vec<String>),
    Below(usize, String),
    AtMost(usize, String),
    Above(usize, String),
    AtLeast(usize, String),
    StartsWith(usize, String),
    EndsWith(usize, String),
    Contains(usize, String),
}

impl Selection {
    /// Fills in the parameters that stand for values.
    pub fn expanded(&self, expand: &dyn Fn(&str) -> crate::Result<String>) -> crate::Result<Self> {
        let mut expanded = self.clone();
        expanded.filter.iter_mut().try_for_each(|test| test.expand(expand))?;
        Ok(expanded)
    }
}

impl Test {
    fn expand(&mut self, expand: &dyn Fn(&str) -> crate::Result<String>) -> crate::Result<()> {
        let fill = |value: &mut String| expand(value).map(|filled| *value = filled);
        match self {
            Self::All(tests) | Self::Any(tests) => tests.iter_mut().try_for_each(|test| test.expand(expand)),
            Self::Not(test) => test.expand(expand),
            Self::IsNull(_) => Ok(()),
            Self::OneOf(_, values) => values.iter_mut().try_for_each(fill),
            Self::Below(_, value)
            | Self::AtMost(_, value)
            | Self::Above(_, value)
            | Self::AtLeast(_, value)
            | Self::StartsWith(_, value)
            | Self::EndsWith(_, value)
            | Self::Contains(_, value) => fill(value),
        }
    }
}
