//! Keys' state in SQLite: that of the last checkpoint, and that of the keys that memory has no room for.
//!
//! The run's checkpoint names a generation. This file is committed first, so after a crash it can be one generation
//! ahead. It therefore keeps the rows that the newest generation replaced, and goes back to them when it is opened.

use std::io::ErrorKind;
use std::path::PathBuf;

use flowloom_model::{Error, Result};
use flowloom_records::host::Host;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params};
use serde::{Deserialize, Serialize};

const TABLES: &str = "
    CREATE TABLE newest (generation INTEGER);
    INSERT INTO newest VALUES (0);
    CREATE TABLE state (key BLOB PRIMARY KEY, generation INTEGER, first INTEGER, partition INTEGER, due INTEGER,
        open INTEGER, body BLOB);
    CREATE INDEX by_due ON state (partition, due) WHERE due IS NOT NULL;
    CREATE TABLE replaced AS SELECT * FROM state;";

/// `kind` is UPDATE or DELETE.
fn trigger(kind: &str) -> String {
    format!(
        "CREATE TRIGGER before_{kind} BEFORE {kind} ON state WHEN old.generation < (SELECT generation FROM newest) BEGIN
            INSERT INTO replaced VALUES (old.key, old.generation, old.first, old.partition, old.due, old.open, old.body);
        END;"
    )
}

pub type Key = Box<[u8]>;

#[derive(Serialize, Deserialize)]
pub struct SavedKey {
    pub key: Key,
    /// The number of its first event, in order of arrival.
    pub first: u64,
    pub partition: u32,
    /// Only in a real-time run.
    pub due: Option<i64>,
    pub open: bool,
    /// There is none where nothing about the key matters any more.
    pub body: Option<Vec<u8>>,
}

pub struct Store {
    name: String,
    connection: Option<Connection>,
    /// The last that was committed.
    generation: u64,
}

fn disk_error(error: impl std::fmt::Display) -> Error {
    Error::new(error).within("the work file with an event strategy's windows")
}

fn connect(path: &PathBuf, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY",
    )?;
    Ok(connection)
}

impl Store {
    /// No file is made until something is written.
    pub fn open(place: &str, generation: u64, host: &dyn Host) -> Result<Self> {
        let name = format!("events-{:016x}.sqlite", flowloom_records::mix_text(0, place));
        let mut store = Self { name, connection: None, generation };
        if generation > 0 {
            let connection = connect(&host.work_folder()?.join(&store.name), OpenFlags::empty()).map_err(disk_error)?;
            let newest: u64 =
                connection.query_one("SELECT generation FROM newest", [], |row| row.get(0)).map_err(disk_error)?;
            if newest == generation + 1 {
                let undo = format!(
                    "BEGIN; DELETE FROM state WHERE generation = {newest}; INSERT INTO state SELECT * FROM replaced;
                     DELETE FROM replaced; UPDATE newest SET generation = {generation}; COMMIT"
                );
                connection.execute_batch(&undo).map_err(disk_error)?;
            } else if newest != generation {
                return Err(disk_error("it does not belong to the run's checkpoint; restart the run"));
            }
            store.connection = Some(connection);
        }
        Ok(store)
    }

    fn create(&self, host: &dyn Host) -> Result<Connection> {
        let folder = host.work_folder()?;
        // An earlier attempt may have written it and died before its first checkpoint.
        for suffix in ["-wal", ""] {
            match std::fs::remove_file(folder.join(format!("{}{suffix}", self.name))) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(disk_error(error)),
                _ => {}
            }
        }
        let connection = connect(&folder.join(&self.name), OpenFlags::SQLITE_OPEN_CREATE).map_err(disk_error)?;
        let setup =
            format!("BEGIN; {TABLES} {} {} UPDATE newest SET generation = 1", trigger("UPDATE"), trigger("DELETE"));
        connection.execute_batch(&setup).map_err(disk_error)?;
        Ok(connection)
    }

    pub fn is_empty(&self) -> bool {
        self.connection.is_none()
    }

    pub fn has_uncommitted(&self) -> bool {
        self.connection.as_ref().is_some_and(|connection| !connection.is_autocommit())
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<(u64, Vec<u8>)>> {
        let Some(connection) = &self.connection else { return Ok(None) };
        let mut select =
            connection.prepare_cached("SELECT first, body FROM state WHERE key = ?").map_err(disk_error)?;
        select.query_row([key], |row| Ok((row.get(0)?, row.get(1)?))).optional().map_err(disk_error)
    }

    pub fn put(&mut self, keys: impl Iterator<Item = SavedKey>, host: &dyn Host) -> Result<()> {
        let mut keys = keys.peekable();
        if keys.peek().is_none() {
            return Ok(());
        }
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.create(host)?,
        };
        write(self.connection.insert(connection), self.generation + 1, keys).map_err(disk_error)
    }

    /// Makes all that was put durable, and gives the generation for the run's checkpoint to name.
    pub fn commit(&mut self) -> Result<u64> {
        if let Some(connection) = self.connection.as_ref().filter(|_| self.has_uncommitted()) {
            connection.execute_batch("COMMIT").map_err(disk_error)?;
            self.generation += 1;
        }
        Ok(self.generation)
    }

    /// The keys with open windows or, with `all`, every one. Each comes with its `first`.
    pub fn open_keys(&self, all: bool) -> Result<Vec<(u64, Key)>> {
        self.list("SELECT first, key FROM state WHERE open OR ?", [all])
    }

    /// The keys of a partition that fall due after one time and by another.
    pub fn due_keys(&self, partition: u32, after: i64, by: i64) -> Result<Vec<(u64, Key)>> {
        self.list("SELECT first, key FROM state WHERE partition = ? AND due > ? AND due <= ?", (partition, after, by))
    }

    fn list(&self, sql: &str, parameters: impl Params) -> Result<Vec<(u64, Key)>> {
        let Some(connection) = &self.connection else { return Ok(Vec::new()) };
        let mut select = connection.prepare_cached(sql).map_err(disk_error)?;
        let rows = select.query_map(parameters, |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?.into())));
        rows.and_then(Iterator::collect).map_err(disk_error)
    }
}

fn write(connection: &Connection, generation: u64, keys: impl Iterator<Item = SavedKey>) -> rusqlite::Result<()> {
    if connection.is_autocommit() {
        // The run has gone on, so its checkpoint of the generation before has been committed.
        connection
            .execute_batch(&format!("BEGIN; DELETE FROM replaced; UPDATE newest SET generation = {generation}"))?;
    }
    let mut delete = connection.prepare_cached("DELETE FROM state WHERE key = ?")?;
    let mut upsert = connection.prepare_cached(
        "INSERT INTO state VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET generation = ?2, first = ?3, partition = ?4, due = ?5, open = ?6, body = ?7",
    )?;
    for SavedKey { key, first, partition, due, open, body } in keys {
        match body {
            Some(body) => upsert.execute((&*key, generation, first, partition, due, open, body))?,
            None => delete.execute([&*key])?,
        };
    }
    Ok(())
}
