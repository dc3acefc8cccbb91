//! Whoever reads, changes and saves a table takes turns with all others that do, so that no update is lost.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result};
use flowloom_store::target::{Table, TargetPaths};
use parking_lot::Mutex;

use crate::RunLock;
use crate::file_source::hash_of;

/// How long anybody waits for a turn.
const TURN_PATIENCE: Duration = Duration::from_secs(30);
/// How long to rest between two tries.
pub const TURN_RETRY: Duration = Duration::from_millis(1);

/// The turns at some tables. All are taken in one order, so that two takers never wait for each other.
#[derive(Default)]
pub struct Turns(Mutex<Vec<TableTurn>>);

struct TableTurn {
    label: String,
    path: PathBuf,
    /// Held while waiting. Without it, a busy holder would take the next turn as well, for ever.
    next_in_line: Option<RunLock>,
    turn: Option<RunLock>,
}

impl Turns {
    /// Tables are added in the order of their identities.
    pub(crate) fn add(&self, table: &Table, paths: &TargetPaths) {
        let path = paths.work.join(format!("table-{:016x}.lock", hash_of(table.identity())));
        self.0.lock().push(TableTurn { label: table.label.clone(), path, next_in_line: None, turn: None });
    }

    pub fn is_needed(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Takes what it can without waiting, and says whether that is all. It gives up when `since` is too long ago.
    pub fn try_take(&self, since: Instant) -> Result<bool> {
        let mut tables = self.0.lock();
        for table in tables.iter_mut().filter(|table| table.turn.is_none()) {
            if table.next_in_line.is_none() {
                table.next_in_line = RunLock::take(&table.path.with_extension("next.lock"), Duration::ZERO)?;
            }
            if table.next_in_line.is_some() {
                table.turn = RunLock::take(&table.path, Duration::ZERO)?;
            }
            if table.turn.is_some() {
                table.next_in_line = None;
            } else if since.elapsed() < TURN_PATIENCE {
                return Ok(false);
            } else {
                let busy = format!("another run is reading and saving {}; try again when it has ended", table.label);
                return Err(Error::new(busy));
            }
        }
        Ok(true)
    }

    pub(crate) fn take(&self) -> Result<()> {
        let since = Instant::now();
        while !self.try_take(since)? {
            std::thread::sleep(TURN_RETRY);
        }
        Ok(())
    }

    pub fn give_back(&self) {
        self.0.lock().iter_mut().for_each(|table| (table.next_in_line, table.turn) = (None, None));
    }
}
