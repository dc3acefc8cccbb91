//! What a caller gives a run, and what it gets back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use flowloom_model::Error;
use flowloom_model::data_set::Interval;
use flowloom_records::host::{FailedRecord, ShapeCounts};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunOptions {
    pub parameters: BTreeMap<String, String>,
    /// What `now()` gives throughout the run, in microseconds.
    pub now: i64,
    pub seed: u64,
    pub batch_size: Option<usize>,
    pub threads: Option<usize>,
    /// In bytes.
    pub memory_limit: u64,
    pub max_failures: u64,
    /// Without it, a checkpoint is taken only when the host asks and on a stop.
    pub checkpoint_every: Option<Interval>,
    #[serde(skip)]
    pub start: Start,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            parameters: BTreeMap::new(),
            now: chrono::Utc::now().timestamp_micros(),
            seed: 0,
            batch_size: None,
            threads: None,
            memory_limit: 1 << 30,
            max_failures: 1000,
            checkpoint_every: Some(Interval::Time(std::time::Duration::from_secs(5))),
            start: Start::Fresh,
        }
    }
}

impl RunOptions {
    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)).clamp(1, 256)
    }
}

#[derive(Debug, Clone, Default)]
pub enum Start {
    #[default]
    Fresh,
    /// From the state of a checkpoint.
    Resume { state: Vec<u8> },
    /// Sends only these records on. `source_rows` is how many the source had, if it was read to its end.
    Reprocess { failures: Vec<FailedRecord>, source_rows: Option<u64> },
}

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub fraction: Option<f64>,
    /// Records that the primary source has given.
    pub read: u64,
    pub counts: Vec<ShapeCounts>,
}

/// Lets another thread watch and stop a run.
#[derive(Debug, Default)]
pub struct Control {
    stopped: AtomicBool,
    progress: Mutex<Progress>,
}

impl Control {
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    pub fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    pub(crate) fn publish(&self, progress: Progress) {
        *self.progress.lock() = progress;
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    /// All records are through. What came after the last checkpoint is for the caller to commit.
    Finished,
    /// The engine has just checkpointed.
    Stopped,
    Failed(Error),
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub end: End,
    pub counts: Vec<ShapeCounts>,
    pub source_rows: u64,
    pub failed: u64,
    pub all_failed: bool,
}
