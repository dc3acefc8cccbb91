//! A run as its user sees it.

use flowloom_engine::view::{CountsView, RunKind};
use serde::Serialize;
use ts_rs::TS;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Running,
    Completed,
    CompletedWithFailures,
    Stopped,
    Failed,
    /// Its process ended without a word.
    Killed,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct Run {
    #[ts(type = "number")]
    pub id: u64,
    pub flow: String,
    pub rule_id: String,
    pub kind: RunKind,
    pub status: RunStatus,
    /// It is running, but still gets ready, as by copying a remote table. It may yet be refused.
    pub starting: bool,
    pub started: String,
    pub ended: Option<String>,
    /// The time spent running, without the pauses before it was continued.
    pub seconds: f64,
    pub fraction: Option<f64>,
    pub loading: Option<flowloom_engine::Loading>,
    #[ts(type = "number")]
    pub read: u64,
    #[ts(type = "number")]
    pub failed: u64,
    /// While it runs: how many records it has read in about the last second.
    pub per_second: Option<f64>,
    /// While a real-time run runs: how many records have arrived and are not read yet.
    #[ts(type = "number | null")]
    pub lag: Option<u64>,
    pub counts: Vec<CountsView>,
    pub error: Option<String>,
    /// What continuing this flow promises, in a sentence.
    pub guarantee: String,
    /// The run whose failed records this one sends on.
    #[ts(type = "number | null")]
    pub reprocesses: Option<u64>,
    /// The files that it has published and the data sets that it has saved to.
    pub written: Vec<String>,
    /// The latest lines that its activities have logged.
    pub log: Vec<String>,
    pub can_continue: bool,
    pub can_reprocess: bool,
}
