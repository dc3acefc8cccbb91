//! Opens the project's SQLite files, and brings their format up to date.

use std::path::Path;
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result, bail};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, TransactionBehavior};

/// How long to wait while another connection writes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Turns an error of SQLite's into ours.
pub fn sql_error(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::new("the disk is full"),
        Some(ErrorCode::SystemIoFailure) => Error::new(format!("{error}; the disk may be full")),
        Some(ErrorCode::CannotOpen) => Error::new("the database can't be opened"),
        _ => Error::new(error),
    }
}

pub fn select<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql).map_err(sql_error)?;
    statement.query_map(params, read).and_then(Iterator::collect).map_err(sql_error)
}

/// Each row as a tuple.
pub fn rows<T>(connection: &Connection, sql: &str, params: impl Params) -> Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
{
    select(connection, sql, params, |row| row.try_into())
}

/// Opens or creates a database. Its format number is how many of `migrations` it has had, so they are only ever
/// added to. A newer format is refused before anything is written.
pub fn open(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let opened = connect(path, OpenFlags::SQLITE_OPEN_CREATE).and_then(|mut connection| {
        let is_current = format_of(&connection, migrations)? == migrations.len();
        connection.pragma_update(None, "synchronous", "FULL").map_err(sql_error)?;
        connection.pragma_update(None, "foreign_keys", true).map_err(sql_error)?;
        if !is_current {
            use_write_ahead_log(&connection)?;
            migrate(&mut connection, migrations)?;
        }
        Ok(connection)
    });
    opened.map_err(|error| error.within(path.display()))
}

/// As [`open`], but where there is no database yet it creates none.
pub fn open_existing(path: &Path, migrations: &[&str]) -> Result<Option<Connection>> {
    path.exists().then(|| open(path, migrations)).transpose()
}

/// A plain connection that waits for other writers.
pub(crate) fn connect(path: &Path, more: OpenFlags) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | more;
    let connection = Connection::open_with_flags(path, flags).map_err(sql_error)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(sql_error)?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(connection)
}

fn format_of(connection: &Connection, migrations: &[&str]) -> Result<usize> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(sql_error)?;
    if format as usize > migrations.len() {
        bail!("it has the newer format {format}, and this Flowloom reads up to {}; update Flowloom", migrations.len());
    }
    Ok(format as usize)
}

/// SQLite skips the busy timeout when two connections change the journal mode at once, so this does the waiting.
fn use_write_ahead_log(connection: &Connection) -> Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome.map_err(sql_error),
        }
    }
}

fn migrate(connection: &mut Connection, migrations: &[&str]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(sql_error)?;
    // Another process may have migrated while this one waited for the lock.
    for migration in &migrations[format_of(&transaction, migrations)?..] {
        transaction.execute_batch(migration).map_err(sql_error)?;
    }
    transaction.pragma_update(None, "user_version", migrations.len() as i64).map_err(sql_error)?;
    transaction.commit().map_err(sql_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')";
    const SECOND: &str = "ALTER TABLE notes ADD COLUMN author";

    #[test]
    fn migrates_an_older_format_and_leaves_a_newer_one_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        assert!(open_existing(&path, &[FIRST]).unwrap().is_none());
        drop(open(&path, &[FIRST]).unwrap());
        let newer = open(&path, &[FIRST, SECOND]).unwrap();
        let text: String =
            newer.query_one("SELECT text FROM notes WHERE author IS NULL", [], |row| row.get(0)).unwrap();
        assert_eq!(text, "kept");
        drop(newer);
        let before = std::fs::read(&path).unwrap();
        assert!(open(&path, &[FIRST]).unwrap_err().to_string().contains("newer format 2"));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}
