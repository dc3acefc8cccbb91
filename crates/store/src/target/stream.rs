//! A stream is a table without keys, whose rows are only added at the end and deleted at the start.
//!
//! Its stored version counts the records that it has ever had, and rows are found by their distance from the last.
//! So a position is never used twice, even after the table has been emptied or made anew.

use std::sync::Arc;

use flowloom_model::Result;
use rusqlite::Connection;

use super::embedded::Stored;
use super::{Rows, Table, Target, TargetPaths, select};
use crate::database::sql_error;

const PART_BYTES: usize = 4 << 20;

/// Reads a stream by position. It creates and writes nothing.
pub struct StreamReader {
    paths: TargetPaths,
    table: Arc<Table>,
    /// Absent until the target exists.
    target: Option<Target>,
}

impl StreamReader {
    pub fn new(paths: &TargetPaths, table: Arc<Table>) -> Self {
        Self { paths: paths.clone(), table, target: None }
    }

    /// The position that the next record will get. It is cheap enough to ask often.
    pub fn end(&mut self) -> Result<u64> {
        let Some(target) = Target::once_there(&mut self.target, &self.paths)? else { return Ok(0) };
        let sql = "SELECT version FROM stored WHERE kind = ? AND name = ?";
        Ok(target.select(sql, (self.table.kind(), &self.table.name), |row| row.get(0))?.pop().unwrap_or(0))
    }

    /// The position of the oldest record that retention keeps at `now`.
    pub fn start(&mut self, now: i64) -> Result<u64> {
        let until = self.table.expired_until(now).unwrap_or(i64::MIN);
        let start = self.at_one_moment(|connection, stored, last_row| {
            let first_row = select(connection, &first_kept(stored), [until], |row| row.get::<_, i64>(0))?.pop();
            Ok(stored.version.saturating_add_signed(first_row.map_or(0, |first_row| first_row - last_row - 1)))
        })?;
        Ok(start.unwrap_or(0))
    }

    /// At most `most` records from a position before the end. There are none if the first has been deleted.
    pub fn read(&mut self, position: u64, most: u64) -> Result<Rows> {
        let table = self.table.clone();
        let rows = self.at_one_moment(|connection, stored, last_row| {
            let mut rows = Rows::default();
            if !stored.fits(connection, &table)? {
                return Ok(rows);
            }
            let first_row = (last_row + 1).saturating_sub_unsigned(stored.version.saturating_sub(position));
            let (columns, width) = (stored.names(&table.layout).columns.join(", "), table.layout.width());
            let sql = format!("SELECT {columns}, rowid FROM {} WHERE rowid >= ? ORDER BY rowid", stored.sql_name());
            let mut statement = connection.prepare_cached(&sql).map_err(sql_error)?;
            let mut found = statement.query([first_row]).map_err(sql_error)?;
            while (rows.len as u64) < most
                && rows.bytes.len() < PART_BYTES
                && let Some(row) = found.next().map_err(sql_error)?
                && (rows.len > 0 || row.get(width) == Ok(first_row))
            {
                rows.push(row, width);
            }
            Ok(rows)
        })?;
        Ok(rows.unwrap_or_default())
    }

    /// `look` is also given the number of the last row. A stream that was never written gives nothing.
    fn at_one_moment<T>(&mut self, look: impl FnOnce(&Connection, &Stored, i64) -> Result<T>) -> Result<Option<T>> {
        let Some(target) = Target::once_there(&mut self.target, &self.paths)? else { return Ok(None) };
        let snapshot = target.connection.unchecked_transaction().map_err(sql_error)?;
        let Some(stored) = Stored::find(&snapshot, &self.table)? else { return Ok(None) };
        let sql = format!("SELECT ifnull(max(rowid), 0) FROM {}", stored.sql_name());
        let last_row = target.select(&sql, [], |row| row.get(0))?.pop().unwrap_or(0);
        look(&snapshot, &stored, last_row).map(Some)
    }
}

impl Target {
    /// Deletes the records before the first that was saved after `until`, so that no gap opens.
    pub(super) fn trim_stream(&self, stored: &Stored, until: i64) -> Result<()> {
        let sql = format!("DELETE FROM {} WHERE rowid < ifnull(({}), ?)", stored.sql_name(), first_kept(stored));
        self.execute(&sql, [until, i64::MAX]).map(drop)
    }
}

fn first_kept(stored: &Stored) -> String {
    format!("SELECT rowid FROM {} WHERE saved > ? ORDER BY rowid LIMIT 1", stored.sql_name())
}
