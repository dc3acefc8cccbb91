//! Waiting for a server that is slow or has gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use flowloom_connectors::{Attempt, Stop, Trouble};
use flowloom_model::Result;
use parking_lot::Mutex;

/// How long a run waits for a server that has gone.
const RUN_PATIENCE: Duration = Duration::from_secs(120);
/// How long a run that is stopped waits for each reply that its last checkpoint needs.
const STOP_GRACE: Duration = Duration::from_secs(20);

/// How long to wait for a server that has gone. Only a run that has started waits, and only until it is stopped.
#[derive(Clone, Default)]
pub struct Patience(Arc<Waiting>);

#[derive(Default)]
struct Waiting {
    stopped: Mutex<Option<Arc<AtomicBool>>>,
    has_begun: AtomicBool,
}

impl Patience {
    /// From now on a stop also ends the wait for a server that is slow.
    pub fn heed(&self, stopped: Arc<AtomicBool>) {
        *self.0.stopped.lock() = Some(stopped);
    }

    pub fn begin(&self, stopped: Arc<AtomicBool>) {
        self.heed(stopped);
        self.0.has_begun.store(true, Ordering::Relaxed);
    }

    fn has_begun(&self) -> bool {
        self.0.has_begun.load(Ordering::Relaxed)
    }

    /// Whether a server that went at this moment is still waited for.
    pub(crate) fn still_waits(&self, since: Instant) -> bool {
        self.has_begun() && since.elapsed() < RUN_PATIENCE
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.0.stopped.lock().as_ref().is_some_and(|stopped| stopped.load(Ordering::Relaxed))
    }

    pub(crate) fn stop(&self, grace: Duration) -> Option<Stop> {
        self.0.stopped.lock().clone().map(|is_asked| Stop { is_asked, grace })
    }

    pub(crate) fn wait_out<T>(&self, attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
        let stop = self.stop(if self.has_begun() { STOP_GRACE } else { Duration::ZERO });
        Stop::during(stop, || Trouble::wait_out(RUN_PATIENCE, || !self.has_begun() || self.is_stopped(), attempt))
    }
}
