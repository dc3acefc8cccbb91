//! What a caller can ask of a run or a preview.

use std::collections::BTreeMap;
use std::path::PathBuf;

use flowloom_engine::{RunOptions, Windows};
use flowloom_model::Schema;
use flowloom_model::data_set::Interval;
use serde::{Deserialize, Serialize};

/// Whatever is left out has its default or, when a run is continued, the value that it started with.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub parameters: BTreeMap<String, String>,
    /// Fixes the clock, in microseconds.
    pub now: Option<i64>,
    pub seed: Option<u64>,
    pub batch_size: Option<usize>,
    pub threads: Option<usize>,
    pub memory_limit: Option<u64>,
    pub max_failures: Option<u64>,
    pub checkpoint_every: Option<Interval>,
    /// A real-time run stops once it has caught up.
    pub until_idle: bool,
    pub windows: Option<Windows>,
    /// A preview of a stream goes on until it is stopped.
    pub follow: bool,
    /// The shapes that make their calls in a preview.
    pub live_calls: Vec<String>,
    /// A preview of a strategy decides only for the customer with this subject id.
    pub subject: Option<String>,
    pub input: Input,
    pub around: super::Around,
    /// Allows all that the rules ask for, this once.
    pub trust: bool,
}

impl Request {
    pub(super) fn applied_to(&self, mut options: RunOptions) -> RunOptions {
        options.parameters.extend(self.parameters.clone());
        RunOptions {
            now: self.now.unwrap_or(options.now),
            fixed_clock: options.fixed_clock || self.now.is_some(),
            until_idle: self.until_idle,
            live_calls: self.live_calls.clone(),
            windows: self.windows.unwrap_or(options.windows),
            seed: self.seed.unwrap_or(options.seed),
            batch_size: self.batch_size.or(options.batch_size),
            threads: self.threads.or(options.threads),
            memory_limit: self.memory_limit.unwrap_or(options.memory_limit),
            max_failures: self.max_failures.unwrap_or(options.max_failures),
            checkpoint_every: self.checkpoint_every.or(options.checkpoint_every),
            ..options
        }
    }
}

/// What feeds an abstract source, as JSON Lines.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Input {
    #[default]
    None,
    /// The sample records that are kept with the flow.
    Samples,
    File(PathBuf),
    Stdin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Launch {
    /// Refuses where starting over would repeat what the last run appended.
    New,
    Resume,
    Restart,
    /// Sends the failed records of this run on from where they failed.
    Reprocess(u64),
}

/// Takes the records that reach an abstract destination, in order. A checkpoint may follow any call.
pub trait Output: Send + Sync {
    fn write(&self, schema: &Schema, json_lines: &[u8]) -> std::io::Result<()>;

    /// Says that the run has no end to wait for, so records should show as they come.
    fn expect_no_end(&self) {}
}
