//! What a caller gives a run, and what it gets back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use flowloom_model::Error;
use flowloom_model::data_set::Interval;
use flowloom_records::host::{FailedRecord, ShapeCounts};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::view::Preview;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub parameters: BTreeMap<String, String>,
    /// What `now()` gives throughout a batch run, in microseconds.
    pub now: i64,
    /// Whether a real-time run keeps to `now` as well, in place of the wall clock.
    pub fixed_clock: bool,
    pub seed: u64,
    /// Tells the run from every other, whatever its seed and clock. Interaction ids are made of it.
    pub nonce: u64,
    /// Flows of one target that share it see each other's learning without reading models back from storage.
    #[serde(skip)]
    pub models: std::sync::Arc<crate::ModelCache>,
    /// Without it, a run makes its indexes and models for itself.
    #[serde(skip)]
    pub kept: Option<super::Kept>,
    /// The input of an abstract source has two more columns: each record's row and identity in a larger whole.
    #[serde(skip)]
    pub numbered_input: bool,
    pub batch_size: Option<usize>,
    pub threads: Option<usize>,
    /// In bytes.
    pub memory_limit: u64,
    pub max_failures: u64,
    /// Without it, a checkpoint is taken only when the host asks and on a stop.
    pub checkpoint_every: Option<Interval>,
    /// A real-time run stops once it has caught up.
    #[serde(skip)]
    pub until_idle: bool,
    pub windows: Windows,
    /// In a preview: the shapes whose calls the user has turned on.
    #[serde(skip)]
    pub live_calls: Vec<String>,
    /// In a test: a retry comes at once.
    #[serde(skip)]
    pub skips_waits: bool,
    /// While a test is made: hears which keys are looked for in secondary sources.
    #[serde(skip)]
    pub asked_keys: Option<std::sync::Arc<crate::testing::AskedKeys>>,
    #[serde(skip)]
    pub start: Start,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            parameters: BTreeMap::new(),
            now: chrono::Utc::now().timestamp_micros(),
            seed: 0,
            nonce: rand::random(),
            models: Default::default(),
            kept: None,
            numbered_input: false,
            batch_size: None,
            threads: None,
            memory_limit: 1 << 30,
            max_failures: 1000,
            checkpoint_every: Some(Interval::Time(std::time::Duration::from_secs(5))),
            fixed_clock: false,
            until_idle: false,
            windows: Windows::Keep,
            live_calls: Vec::new(),
            skips_waits: false,
            asked_keys: None,
            start: Start::Fresh,
        }
    }
}

impl RunOptions {
    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)).clamp(1, 256)
    }
}

/// What happens to open windows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum Windows {
    /// A stop keeps them, and the end of a batch emits them.
    #[default]
    Keep,
    /// A stop emits them too.
    Flush,
    /// A stop, and the end of a batch, drop them.
    Discard,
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
    /// For a stream: records that have arrived and are not read yet.
    pub lag: Option<u64>,
    /// How many records were read in about the last second.
    pub per_second: Option<f64>,
    pub counts: Vec<ShapeCounts>,
}

/// Lets another thread watch and stop a run.
#[derive(Debug, Default)]
pub struct Control {
    stopped: std::sync::Arc<AtomicBool>,
    progress: Mutex<Progress>,
    latest: Mutex<Option<Preview>>,
    loading: Mutex<Option<crate::Loading>>,
}

impl Control {
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// For a host that may wait for a long time.
    pub fn stop_flag(&self) -> std::sync::Arc<AtomicBool> {
        self.stopped.clone()
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    pub fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    /// The latest records of a preview that follows a stream.
    pub fn latest(&self) -> Option<Preview> {
        self.latest.lock().clone()
    }

    /// A download or some learning that comes before the first record.
    pub fn loading(&self) -> Option<crate::Loading> {
        self.loading.lock().clone()
    }

    pub(crate) fn set_loading(&self, loading: Option<crate::Loading>) {
        *self.loading.lock() = loading;
    }

    pub(crate) fn show(&self, preview: Preview) {
        *self.latest.lock() = Some(preview);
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
