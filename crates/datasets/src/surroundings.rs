//! What every host is given: the user's trust, the target, a clock, and the records that come in and go out.

use std::path::PathBuf;
use std::sync::Arc;

use flowloom_model::Schema;
use flowloom_records::outside::Neighbours;
use flowloom_store::target::TargetPaths;

use crate::Trust;

/// The time by which a store's records expire.
#[derive(Debug, Clone, Copy)]
pub enum Clock {
    System,
    Fixed(i64),
}

impl Clock {
    /// In microseconds.
    pub fn now(self) -> i64 {
        match self {
            Self::System => chrono::Utc::now().timestamp_micros(),
            Self::Fixed(now) => now,
        }
    }

    /// A clock that is set ahead hides records, but must not destroy those that are still alive.
    pub(crate) fn purges_by(self) -> i64 {
        self.now().min(Self::System.now())
    }
}

/// JSON Lines for an abstract source.
#[derive(Debug, Clone)]
pub enum InputData {
    Text(Arc<[u8]>),
    File(PathBuf),
    /// A file that the run made of what it could read only once.
    Copy(PathBuf),
    /// There is none, for this reason.
    Missing(&'static str),
}

/// Takes what reaches the abstract destinations, in order, as JSON Lines. It is also given each record's source row.
pub type Receiver = Arc<dyn Fn(&Schema, &[u8], &[u64]) -> std::io::Result<()> + Send + Sync>;

pub struct Surroundings {
    pub trust: Trust,
    pub paths: TargetPaths,
    pub clock: Clock,
    pub input: InputData,
    pub output: Receiver,
    /// Settings that are expanded only after the start. What they ask for goes into the first refusal.
    pub late_settings: Vec<String>,
    pub neighbours: Neighbours,
}
