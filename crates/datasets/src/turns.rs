//! Whoever reads, changes and saves a table takes turns with all others that do, so that no update is lost.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use flowloom_connectors::SharedTurn;
use flowloom_model::{Error, Result, bail};
use flowloom_store::target::{Table, TargetPaths};
use parking_lot::Mutex;

use crate::RunLock;
use crate::fingerprint::hash_of;
use crate::remote::Connected;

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
    /// Other machines use it too, so this machine's turn is followed by the server's.
    remote: Option<Connected>,
    shared: Option<Box<dyn SharedTurn>>,
    is_taken: bool,
    /// As the server's turn was last confirmed.
    mark: Option<String>,
}

impl TableTurn {
    fn try_take(&mut self) -> Result<bool> {
        if self.turn.is_none() && self.next_in_line.is_none() {
            self.next_in_line = RunLock::take(&self.path.with_extension("next.lock"), Duration::ZERO)?;
        }
        if self.next_in_line.is_some() {
            self.turn = RunLock::take(&self.path, Duration::ZERO)?;
        }
        if self.turn.is_none() {
            return Ok(false);
        }
        self.next_in_line = None;
        let Some(remote) = &self.remote else { return Ok(true) };
        remote.ask(|client| {
            let Some(mut shared) = self.shared.take().map_or_else(|| client.turn(), |shared| Ok(Some(shared)))? else {
                return Ok(true);
            };
            shared.try_take().inspect(|_| self.shared = Some(shared))
        })
    }
}

impl Turns {
    /// Tables are added in the order of their identities.
    pub(crate) fn add(&self, table: &Table, remote: Option<Connected>, paths: &TargetPaths) {
        let (label, path) =
            (table.label.clone(), paths.work.join(format!("table-{:016x}.lock", hash_of(table.identity()))));
        self.0.lock().push(TableTurn {
            label,
            path,
            next_in_line: None,
            turn: None,
            remote,
            shared: None,
            is_taken: false,
            mark: None,
        });
    }

    pub fn is_needed(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Takes what it can without waiting, and says whether that is all. It gives up when `since` is too long ago.
    pub fn try_take(&self, since: Instant) -> Result<bool> {
        let mut tables = self.0.lock();
        for table in tables.iter_mut().filter(|table| !table.is_taken) {
            table.is_taken = table.try_take()?;
            if !table.is_taken && since.elapsed() < TURN_PATIENCE {
                return Ok(false);
            } else if !table.is_taken {
                let busy = format!("another run is reading and saving {}; try again when it has ended", table.label);
                return Err(Error::new(busy));
            }
        }
        Ok(true)
    }

    /// Refuses where others may have changed what was read, because the server has taken a turn back.
    pub(crate) fn confirm(&self) -> Result<()> {
        for table in self.0.lock().iter_mut() {
            let mark = table.shared.as_ref().filter(|_| table.is_taken).map(|shared| shared.mark());
            if mark == Some(None) {
                let label = &table.label;
                bail!(
                    "the connection was lost between reading and saving {label}, which others may have changed since"
                );
            }
            table.mark = mark.flatten();
        }
        Ok(())
    }

    pub(crate) fn mark(&self, table: &Table) -> Option<String> {
        let is_its = |turn: &&TableTurn| turn.remote.as_ref().is_some_and(|remote| *remote.table == *table);
        self.0.lock().iter().find(is_its)?.mark.clone()
    }

    pub(crate) fn take(&self) -> Result<()> {
        let since = Instant::now();
        while !self.try_take(since)? {
            std::thread::sleep(TURN_RETRY);
        }
        Ok(())
    }

    pub fn give_back(&self) {
        for table in self.0.lock().iter_mut() {
            (table.shared, table.next_in_line, table.turn, table.is_taken) = (None, None, None, false);
        }
    }
}
