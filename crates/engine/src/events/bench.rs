//! What the designer's test bench asks of a strategy, and what it gets. Events are named by their place in
//! [`Bench::events`], and times are milliseconds since 1970.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::view::{CountsView, RecordView};

/// The most events that a test takes.
pub const MAX_BENCH_EVENTS: usize = 2000;

/// Without `events` or a `data_set`, the strategy's samples are taken, or else what a flow feeds it.
#[derive(Debug, Clone, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct BenchRequest {
    /// Each is the text of a JSON object.
    pub events: Option<Vec<String>>,
    pub data_set: Option<String>,
    /// How many events to take from a data set or a flow: 200 unless it is set.
    pub limit: Option<usize>,
    /// A data set's name for each lookup. Others get what the strategy's flow binds them to.
    pub static_data: Option<BTreeMap<String, String>>,
    /// Leaves the windows as a real-time run would, where the end of a batch closes them.
    pub keep_open: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Bench {
    /// Where the events came from, in words.
    pub origin: String,
    pub schema: RecordView,
    pub emitted_schema: RecordView,
    /// In order of arrival.
    pub events: Vec<BenchEvent>,
    /// In the order of their first events.
    pub keys: Vec<Timeline>,
    pub counts: Vec<CountsView>,
    /// False when so many events were emitted that the rest is left out.
    pub complete: bool,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct BenchEvent {
    /// The text of a JSON object.
    pub record: String,
    /// An event without a key, or one that could not be read, is on no timeline.
    pub key: Option<String>,
    pub time: Option<f64>,
    /// Whether it was emitted, by itself or as the last event of a window.
    pub emitted: bool,
    /// Where each of its paths ended, other than at Emit, in the order of the shapes.
    pub stops: Vec<Stop>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Stop {
    pub shape: String,
    pub reason: StopReason,
    pub why: String,
    /// The event that `why` speaks of.
    pub other: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Filtered,
    Late,
    Silenced,
    NoPartner,
    Waiting,
    Cancelled,
    Failed,
    /// It is in a window whose result goes on with a later event.
    Counted,
    /// It was a secondary event, and paired with or cancelled another.
    Used,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Timeline {
    /// Its values, with commas between them.
    pub key: String,
    pub events: Vec<usize>,
    /// In the order in which they opened. A sliding window is there once for each event.
    pub windows: Vec<BenchWindow>,
    pub emitted: Vec<Emitted>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct BenchWindow {
    pub shape: String,
    /// Only a time window has these. A sliding one includes its end, and others their start.
    pub start: Option<f64>,
    pub end: Option<f64>,
    pub members: Vec<usize>,
    pub open: bool,
    /// One for each aggregate below it that did not fail.
    pub results: Vec<WindowResult>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct WindowResult {
    pub shape: String,
    /// The text of a JSON object with the properties that the aggregate set.
    pub values: String,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Emitted {
    /// The event that it was made of.
    pub event: usize,
    pub time: f64,
    /// The text of a JSON object.
    pub record: String,
}
