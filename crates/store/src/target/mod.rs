//! A target's SQLite file: its runs, their checkpoints and outbox, and its tables and stores.

mod cases;
mod cells;
mod changes;
mod embedded;
mod foreign;
mod history;
mod layout;
mod migration;
mod models;
mod outbox;
mod overlay;
mod parcel;
mod reader;
mod remote;
mod runs;
mod stream;
mod table;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use cells::{Cell, Cells, Rows, cell_writer, key_writer, text_of};
pub use changes::{Changes, Writer};
use flowloom_model::Result;
pub use history::IDENTIFYING;
pub use layout::Layout;
pub use outbox::OutboxItem;
pub use parcel::{ForeignCommit, Parcel, ParcelRow, Receipt};
pub use reader::Reader;
pub use remote::Remote;
pub use runs::{Checkpoint, NewRun, Progress, RunRecord, RunState};
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};
pub use stream::StreamReader;
pub use table::{Embedded, Home, Table};

use crate::database::{self, select, sql_error};

const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE pinned_rules (id INTEGER PRIMARY KEY, flow TEXT NOT NULL, rules TEXT NOT NULL);
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        flow TEXT NOT NULL,
        rule_id TEXT NOT NULL,
        pinned INTEGER NOT NULL REFERENCES pinned_rules,
        setup TEXT NOT NULL,
        reprocesses INTEGER REFERENCES runs,
        started INTEGER NOT NULL,
        ended INTEGER,
        state TEXT NOT NULL DEFAULT 'running',
        error TEXT,
        continuable INTEGER NOT NULL DEFAULT 1,
        progress TEXT NOT NULL DEFAULT '{}'
    );
    CREATE INDEX runs_of_flow ON runs (flow);
    CREATE INDEX runs_to_continue ON runs (flow) WHERE continuable;
    CREATE INDEX runs_that_reprocess ON runs (reprocesses) WHERE reprocesses IS NOT NULL;
    CREATE TABLE checkpoints (run INTEGER PRIMARY KEY REFERENCES runs, host BLOB NOT NULL, engine BLOB NOT NULL);
    CREATE TABLE failures (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        committed INTEGER NOT NULL,
        shape TEXT NOT NULL,
        message TEXT NOT NULL,
        record TEXT NOT NULL,
        source_row INTEGER NOT NULL,
        place TEXT NOT NULL
    );
    CREATE INDEX failures_of_run ON failures (run);
    CREATE TABLE tallies (
        run INTEGER NOT NULL REFERENCES runs,
        place TEXT NOT NULL,
        name TEXT NOT NULL,
        count INTEGER NOT NULL,
        PRIMARY KEY (run, place, name)
    ) WITHOUT ROWID;
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        task TEXT NOT NULL,
        payload BLOB NOT NULL
    );
    CREATE TABLE stored (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        layout TEXT NOT NULL,
        version INTEGER NOT NULL DEFAULT 0,
        UNIQUE (kind, name)
    );
",
    models::MIGRATION,
    "-- The ids of the failures that a run reprocesses. A real-time run gets more after some have been taken.
    ALTER TABLE runs ADD COLUMN takes_after INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN takes_until INTEGER NOT NULL DEFAULT 0;",
];

/// The folder in a project that holds the working files of runs.
pub const WORK_FOLDER: &str = ".flowloom";

/// Where a target keeps its data.
#[derive(Debug, Clone)]
pub struct TargetPaths {
    pub database: PathBuf,
    pub work: PathBuf,
}

impl TargetPaths {
    pub fn dev(project: &Path) -> Self {
        Self::of(project, flowloom_model::placement::DEFAULT_TARGET)
    }

    pub fn of(project: &Path, target: &str) -> Self {
        Self { database: project.join(format!("flowloom-{target}.db")), work: project.join(WORK_FOLDER).join(target) }
    }
}

pub struct Target {
    connection: Connection,
}

impl Target {
    pub fn open(paths: &TargetPaths) -> Result<Self> {
        Ok(Self { connection: database::open(&paths.database, MIGRATIONS)? })
    }

    /// Gives nothing until the target's first run.
    pub fn open_existing(paths: &TargetPaths) -> Result<Option<Self>> {
        Ok(database::open_existing(&paths.database, MIGRATIONS)?.map(|connection| Self { connection }))
    }

    /// For a reader that may outlast the target's first run: opens it into `slot` as soon as it exists.
    pub fn once_there<'a>(slot: &'a mut Option<Self>, paths: &TargetPaths) -> Result<Option<&'a Self>> {
        if slot.is_none() {
            *slot = Self::open_existing(paths)?;
        }
        Ok(slot.as_ref())
    }

    /// For a connection that commits all the time, and would otherwise read the same pages again and again.
    pub fn with_large_cache(self) -> Result<Self> {
        const KIBIBYTES: i64 = 64 << 10;
        self.connection.pragma_update(None, "cache_size", -KIBIBYTES).map_err(sql_error).map(|()| self)
    }

    /// Makes all of `work` durable, or none of it.
    pub fn commit<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = self.begin()?;
        let result = work()?;
        transaction.commit().map_err(sql_error)?;
        Ok(result)
    }

    /// As [`Target::commit`] without waiting for the disk, for what a power cut may take back harmlessly.
    /// The next full commit makes it durable.
    pub fn commit_lightly<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.connection.pragma_update(None, "synchronous", "NORMAL").map_err(sql_error)?;
        let result = self.commit(work);
        self.connection.pragma_update(None, "synchronous", "FULL").map_err(sql_error)?;
        result
    }

    fn begin(&self) -> Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate).map_err(sql_error)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).map_err(sql_error)
    }

    fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        select(&self.connection, sql, params, read)
    }
}
