//! Tells of slow work, and lets the user stop it.

use std::sync::atomic::{AtomicU64, Ordering};

use flowloom_model::{Result, bail};
use serde::{Deserialize, Serialize};

/// Slow work that comes before the first record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ts_rs::TS)]
pub struct Loading {
    pub what: String,
    pub fraction: f64,
}

pub trait Watcher: Sync {
    fn show(&self, loading: Option<Loading>);

    fn is_stopped(&self) -> bool;
}

pub(crate) struct Progress<'a> {
    watcher: &'a dyn Watcher,
    what: String,
    done: AtomicU64,
    total: u64,
}

impl<'a> Progress<'a> {
    pub fn start(watcher: &'a dyn Watcher, what: String, total: u64) -> Self {
        watcher.show(Some(Loading { what: what.clone(), fraction: 0.0 }));
        Self { watcher, what, done: AtomicU64::new(0), total: total.max(1) }
    }

    /// It refuses once the user has asked for a stop.
    pub fn advance(&self, by: usize) -> Result<()> {
        if self.watcher.is_stopped() {
            bail!("the run was stopped");
        }
        let done = self.done.fetch_add(by as u64, Ordering::Relaxed) + by as u64;
        self.watcher
            .show(Some(Loading { what: self.what.clone(), fraction: (done as f64 / self.total as f64).min(1.0) }));
        Ok(())
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.watcher.show(None);
    }
}
