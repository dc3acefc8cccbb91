//! Reads a table, whole or by keys.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_model::Result;
use flowloom_records::Batch;
use rusqlite::Connection;

use super::cells::{Cells, cell_writer};
use super::embedded::Stored;
use super::table::Names;
use super::{Changes, Home, Rows, Table, Target, TargetPaths, Writer, foreign};
use crate::database::sql_error;

/// A scan's first rows come soon, for a preview, and later ones in larger parts.
const PART_ROWS: std::ops::RangeInclusive<usize> = 256..=16_384;
const PART_BYTES: usize = 4 << 20;

/// It creates and writes nothing. A table that doesn't exist yet has no rows.
pub struct Reader {
    table: Arc<Table>,
    found: Option<(Connection, Names)>,
    /// The query for each number of keys.
    lookups: HashMap<usize, String>,
    /// What [`Reader::is_current`] compares.
    generation: Option<i64>,
}

impl Reader {
    /// It refuses data that doesn't fit. With `to_write`, a foreign table must have a column for each property.
    pub fn open(paths: &TargetPaths, table: Arc<Table>, to_write: bool) -> Result<Self> {
        let found = match &table.home {
            Home::Embedded(_) => match Target::open_existing(paths)? {
                Some(Target { connection }) => match Stored::find(&connection, &table)? {
                    Some(stored) if stored.fits(&connection, &table)? => {
                        Some((connection, stored.names(&table.layout)))
                    }
                    _ => None,
                },
                None => None,
            },
            Home::Foreign { path, .. } if path.exists() => foreign::connect(path, false)
                .and_then(|connection| {
                    Ok(foreign::names(&connection, &table, to_write)?.map(|names| (connection, names)))
                })
                .map_err(|error| error.within(&table.label))?,
            Home::Query { path, sql } if path.exists() => foreign::connect(path, false)
                .and_then(|mut connection| {
                    Ok(Some(foreign::query_names(&mut connection, &table, sql).map(|names| (connection, names))?))
                })
                .map_err(|error| error.within(&table.label))?,
            _ => None,
        };
        let mut reader = Self { table, found, lookups: HashMap::new(), generation: None };
        reader.generation = reader.generation();
        Ok(reader)
    }

    /// Whether the table is still laid out as when this was opened. One that was not there may be by now.
    pub fn is_current(&self) -> bool {
        self.generation.is_some() && self.generation == self.generation()
    }

    /// A foreign table may be read from a copy, so any change to its database counts.
    fn generation(&self) -> Option<i64> {
        let sql = if self.table.is_foreign() { "PRAGMA data_version" } else { "PRAGMA schema_version" };
        super::select(&self.found.as_ref()?.0, sql, [], |row| row.get(0)).ok()?.pop()
    }

    /// Makes the query for a number of keys when it is first needed.
    fn prepare_lookup(&mut self, keys: usize) -> rusqlite::Result<()> {
        let Some((connection, names)) = self.found.as_mut().filter(|_| !self.lookups.contains_key(&keys)) else {
            return Ok(());
        };
        if self.table.is_foreign() && foreign::would_scan(connection, &query(&self.table, names, keys))? {
            foreign::use_indexed_copy(connection, names, &self.table.layout)?;
        }
        self.lookups.insert(keys, query(&self.table, names, keys));
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.found.is_some()
    }

    /// How many rows there are, expired ones included.
    pub fn count(&self) -> Result<u64> {
        let Some((connection, names)) = &self.found else { return Ok(0) };
        connection.query_one(&format!("SELECT count(*) FROM {}", names.table), [], |row| row.get(0)).map_err(sql_error)
    }

    /// Hands over all rows in key order, as they are at this moment.
    pub fn scan(&self, now: i64, mut take: impl FnMut(Rows) -> Result<ControlFlow<()>>) -> Result<()> {
        let Some((connection, names)) = &self.found else { return Ok(()) };
        let about = |error| sql_error(error).within(&self.table.label);
        let mut statement = connection.prepare(&query(&self.table, names, 0)).map_err(about)?;
        let mut found = statement.query(rusqlite::params_from_iter(self.table.expired_until(now))).map_err(about)?;
        let (mut rows, mut wanted) = (Rows::default(), *PART_ROWS.start());
        while let Some(row) = found.next().map_err(about)? {
            rows.push(row, names.columns.len());
            if rows.len == wanted || rows.bytes.len() > PART_BYTES {
                if take(std::mem::take(&mut rows))?.is_break() {
                    return Ok(());
                }
                wanted = (wanted * 4).min(*PART_ROWS.end());
            }
        }
        if rows.len > 0 {
            _ = take(rows)?;
        }
        Ok(())
    }

    /// The records that have one of these first few keys, as they will be once `changes` are saved.
    pub fn fetch(&mut self, keys: &[ArrayRef], changes: &mut Changes, writers: &[Writer], now: i64) -> Result<Batch> {
        let table = &*self.table.clone();
        changes.fetch(table, keys, writers, now, |wanted| {
            self.find_all(keys, &wanted, now).map_err(|error| sql_error(error).within(&table.label))
        })
    }

    fn find_all(&mut self, keys: &[ArrayRef], wanted: &[u32], now: i64) -> rusqlite::Result<Rows> {
        self.prepare_lookup(keys.len())?;
        let (mut rows, mut cells) = (Rows::default(), Vec::new());
        let Some((connection, _)) = &self.found else { return Ok(rows) };
        let _snapshot = (wanted.len() > 1).then(|| connection.unchecked_transaction()).transpose()?;
        let write_cells: Vec<_> = keys.iter().map(|key| cell_writer(key, !self.table.is_foreign())).collect();
        for row in wanted {
            cells.clear();
            write_cells.iter().for_each(|write| write(&mut cells, *row as usize));
            self.find(connection, keys.len(), &cells, now, &mut rows)?;
        }
        Ok(rows)
    }

    fn find(
        &self,
        connection: &Connection,
        keys: usize,
        cells: &[u8],
        now: i64,
        rows: &mut Rows,
    ) -> rusqlite::Result<()> {
        let mut statement = connection.prepare_cached(&self.lookups[&keys])?;
        let values = Cells(cells).chain(self.table.expired_until(now).map(rusqlite::types::ValueRef::Integer));
        let mut found = statement.query(rusqlite::params_from_iter(values))?;
        while let Some(row) = found.next()? {
            rows.push(row, self.table.layout.width());
        }
        Ok(())
    }
}

/// Selects by the first few keys. Its parameters are those keys and, with a time to live, the last expired moment.
fn query(table: &Table, names: &Names, keys: usize) -> String {
    let mut conditions = Vec::new();
    for number in 0..keys {
        conditions.push(names.has_key(&table.layout, number, number + 1, ""));
        if table.is_foreign() {
            // The column's own collation finds the index, and this one makes letter case count.
            conditions.push(names.has_key(&table.layout, number, number + 1, "COLLATE BINARY"));
        }
    }
    conditions.extend(table.ttl().map(|_| format!("+{} > ?{}", table.age_column(), keys + 1)));
    let mut sql = format!("SELECT {} FROM {}", names.columns.join(", "), names.table);
    if names.order.is_empty() && matches!(table.home, Home::Foreign { .. }) {
        sql += " NOT INDEXED";
    }
    if !conditions.is_empty() {
        sql = format!("{sql} WHERE {}", conditions.join(" AND "));
    }
    if table.is_history() {
        sql += " ORDER BY rowid";
    } else if keys < names.order.len() {
        sql = format!("{sql} ORDER BY {}", names.order[keys..].join(", "));
    }
    sql
}
