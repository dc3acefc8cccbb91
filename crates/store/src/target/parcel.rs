//! Writes to a table of the user's own, exactly once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use flowloom_model::data_set::SaveMode;
use flowloom_model::{Result, bail};
use flowloom_records::host::FailedRecord;
use flowloom_records::{Batch, json_write};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Statement, TransactionBehavior};
use serde::{Deserialize, Serialize};

use super::cells::{self, Cells};
use super::foreign::{KEYED, connect, create, find_columns, would_scan};
use super::table::Names;
use super::{Changes, Layout, Rows, Table, Writer, select};
use crate::database::sql_error;

/// A table that is in the user's database only between a delivery and its settling.
const RECEIPTS: &str = "flowloom_receipts";

/// One checkpoint's rows on their way through the outbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// Unique. It is saved with the rows, so that delivering them again does nothing.
    pub token: String,
    /// Whose it is. It is the same for all parcels of one destination of a run, also when that is continued.
    #[serde(default)]
    pub sender: String,
    /// What has outlived its time by this moment may be deleted.
    #[serde(default)]
    pub now: i64,
    /// Where the run has read the table too: by this its server can tell whether others have saved to it since.
    #[serde(default)]
    pub turn: Option<String>,
    pub table: Table,
    pub writers: Vec<Writer>,
}

/// What became of a parcel's rows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// For each writer.
    pub skipped: Vec<u64>,
    /// The rows that the table would not take. Each `shape` is a writer's place.
    pub refused: Vec<FailedRecord>,
}

/// One row of a parcel.
#[derive(Debug, Clone, Copy)]
pub struct ParcelRow<'a> {
    /// An index into the parcel's writers.
    pub writer: usize,
    pub source_row: u64,
    /// One for each property and then, in a store, when it was saved. [`Cells`] unpacks them.
    pub cells: &'a [u8],
}

impl Parcel {
    /// For what a call writes, which goes through no outbox.
    pub fn direct(table: &Table, writers: &[Writer]) -> Self {
        Self {
            token: String::new(),
            sender: String::new(),
            now: 0,
            turn: None,
            table: table.clone(),
            writers: writers.into(),
        }
    }

    pub fn rows<'a>(&self, payload: &'a [u8]) -> impl Iterator<Item = ParcelRow<'a>> + use<'a> {
        let (mut cells, width) = (Cells(payload), self.table.layout.width() + usize::from(self.table.is_stamped()));
        std::iter::from_fn(move || {
            let (writer, source_row) = (cells.next()?.as_i64().ok()? as usize, cells.next()?.as_i64().ok()? as u64);
            let start = cells.0;
            cells.nth(width - 1)?;
            Some(ParcelRow { writer, source_row, cells: &start[..start.len() - cells.0.len()] })
        })
    }

    /// Some of its rows as records.
    pub fn records(&self, rows: &[ParcelRow]) -> Batch {
        let mut packed = Rows::default();
        rows.iter().for_each(|row| packed.add(Cells(row.cells).take(self.table.layout.width())));
        Batch::from_arrays(self.table.decode(&packed).columns, 0, rows.len())
    }

    pub fn empty_receipt(&self) -> Receipt {
        Receipt { skipped: vec![0; self.writers.len()], refused: Vec::new() }
    }

    /// The failed record that a row becomes when the table won't take it.
    pub fn refusal(&self, row: ParcelRow, reason: impl std::fmt::Display) -> FailedRecord {
        let place = self.writers.get(row.writer).map(|writer| writer.place.clone()).unwrap_or_default();
        FailedRecord {
            shape: place.clone(),
            message: flowloom_model::conceal(&format!("{} refused the record: {reason}", self.table.label)).into(),
            record: json_write::record_texts(&self.table.layout.schema, &self.records(&[row])).concat(),
            row: row.source_row,
            place,
        }
    }

    /// Each row is its writer, its row in the source and its cells.
    pub fn payload(changes: &Changes) -> Vec<u8> {
        let mut payload = Vec::new();
        for change in &changes.list {
            cells::push(&mut payload, ValueRef::Integer(change.writer.into()));
            cells::push(&mut payload, ValueRef::Integer(change.source_row as i64));
            payload.extend_from_slice(changes.cells(change));
        }
        payload
    }

    /// Writes the rows into the database at `path` in one transaction, unless that has been done before.
    /// `settle` must make the receipt durable.
    pub fn deliver(&self, path: &Path, payload: &[u8], settle: impl FnOnce(Receipt) -> Result<()>) -> Result<()> {
        let about = |error: flowloom_model::Error| error.within(&self.table.label);
        let mut connection = connect(path, true).map_err(about)?;
        settle(self.write_once(&mut connection, payload).map_err(about)?)?;
        // A receipt that stays behind is harmless, and the rows are in.
        _ = self.withdraw_receipt(&mut connection);
        Ok(())
    }

    fn write_once(&self, connection: &mut Connection, payload: &[u8]) -> Result<Receipt> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(sql_error)?;
        let sql = format!("CREATE TABLE IF NOT EXISTS {RECEIPTS} (token TEXT, receipt TEXT)");
        transaction.execute(&sql, []).map_err(sql_error)?;
        let sql = format!("SELECT receipt FROM {RECEIPTS} WHERE token = ?");
        if let Some(receipt) = select(&transaction, &sql, [&self.token], |row| row.get::<_, String>(0))?.pop() {
            return Ok(serde_json::from_str(&receipt)?);
        }
        let receipt = self.create_and_write(&transaction, payload)?;
        let sql = format!("INSERT INTO {RECEIPTS} VALUES (?, ?)");
        transaction.execute(&sql, (&self.token, serde_json::to_string(&receipt)?)).map_err(sql_error)?;
        transaction.commit().map_err(sql_error)?;
        Ok(receipt)
    }

    fn create_and_write(&self, connection: &Connection, payload: &[u8]) -> Result<Receipt> {
        create(connection, &self.table)?;
        let receipt = self.write(connection, payload)?;
        connection.execute(&format!("DROP INDEX IF EXISTS {KEYED}"), []).map_err(sql_error)?;
        Ok(receipt)
    }

    fn withdraw_receipt(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute(&format!("DELETE FROM {RECEIPTS} WHERE token = ?"), [&self.token])?;
        if !transaction.prepare(&format!("SELECT 1 FROM {RECEIPTS}"))?.exists([])? {
            transaction.execute(&format!("DROP TABLE {RECEIPTS}"), [])?;
        }
        transaction.commit()
    }

    fn write(&self, connection: &Connection, payload: &[u8]) -> Result<Receipt> {
        let layout = &self.table.layout;
        let Some((names, affinities)) = find_columns(connection, &self.table, true)? else { bail!("it is gone") };
        let mut statements = Statements::prepare(connection, &names, layout).map_err(sql_error)?;
        let (mut receipt, mut row) = (self.empty_receipt(), Vec::new());
        for packed in self.rows(payload) {
            row.clear();
            row.extend(Cells(packed.cells));
            let Some(Writer { save, .. }) = self.writers.get(packed.writer) else { bail!("its rows are damaged") };
            let changed = (0..row.len()).find(|index| !affinities[*index].keeps(row[*index], layout.ty(*index)));
            let reason = match changed {
                Some(index) => {
                    let value = cells::text_of(row[index]).unwrap_or_default();
                    format!("the column {} holds numbers, and would not keep {value} as it is", layout.columns[index])
                }
                None => match statements.save(&row, *save) {
                    Ok(is_saved) => {
                        receipt.skipped[packed.writer] += u64::from(!is_saved);
                        continue;
                    }
                    Err(error) if is_about_the_row(&error) && !connection.is_autocommit() => error.to_string(),
                    Err(error) => return Err(sql_error(error)),
                },
            };
            receipt.refused.push(self.refusal(packed, reason));
        }
        Ok(receipt)
    }
}

/// Rows for tables of the user's own that are saved all or none, without the outbox. Dropping it saves none.
#[derive(Default)]
pub struct ForeignCommit(BTreeMap<PathBuf, Connection>);

impl ForeignCommit {
    /// A row that the table refuses is an error.
    pub fn add(&mut self, path: &Path, table: &Table, writers: &[Writer], changes: &Changes) -> Result<()> {
        let about = |error: flowloom_model::Error| error.within(&table.label);
        let connection = match self.0.entry(path.into()) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(slot) => {
                let connection = connect(path, true).map_err(about)?;
                connection.execute_batch("BEGIN IMMEDIATE").map_err(sql_error).map_err(about)?;
                slot.insert(connection)
            }
        };
        let parcel = Parcel::direct(table, writers);
        match parcel.create_and_write(connection, &Parcel::payload(changes)).map_err(about)?.refused.first() {
            Some(refused) => bail!("{}", refused.message),
            None => Ok(()),
        }
    }

    pub fn commit(self) -> Result<()> {
        self.0.values().try_for_each(|connection| connection.execute_batch("COMMIT").map_err(sql_error))
    }
}

fn is_about_the_row(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig)
    )
}

/// They ask first and then write, because the table need not have a unique index on the keys.
struct Statements<'a> {
    insert: Statement<'a>,
    /// One that finds a key and one that updates its row.
    keyed: Option<(Statement<'a>, Statement<'a>)>,
    connection: &'a Connection,
    /// It is prepared only when needed, since a view may take no deletes.
    delete: String,
}

impl<'a> Statements<'a> {
    fn prepare(connection: &'a Connection, names: &Names, layout: &Layout) -> rusqlite::Result<Self> {
        let keys = &layout.keys;
        let Names { table, columns, .. } = names;
        let values = vec!["?"; columns.len()].join(", ");
        let insert =
            connection.prepare(&format!("INSERT OR ABORT INTO {table} ({}) VALUES ({values})", columns.join(", ")))?;
        if keys.is_empty() {
            return Ok(Self { insert, keyed: None, connection, delete: String::new() });
        }
        let has_key = |(number, key): (usize, &usize)| names.has_key(layout, number, key + 1, "");
        let same_key = keys.iter().enumerate().map(has_key).collect::<Vec<_>>().join(" AND ");
        let only_keys = keys.len() == columns.len();
        let set: Vec<String> = (0..columns.len())
            .filter(|index| only_keys || !keys.contains(index))
            .map(|index| format!("{} = ?{}", columns[index], index + 1))
            .collect();
        let find = format!("SELECT 1 FROM {table} WHERE {same_key}");
        if would_scan(connection, &find)? {
            // It lasts for this transaction only. A view takes none, and is just slow.
            _ = connection.execute(&format!("CREATE INDEX {KEYED} ON {table} ({})", names.key_list(layout)), []);
        }
        let find = connection.prepare(&find)?;
        let update = connection.prepare(&format!("UPDATE OR ABORT {table} SET {} WHERE {same_key}", set.join(", ")))?;
        Ok(Self {
            insert,
            keyed: Some((find, update)),
            connection,
            delete: format!("DELETE FROM {table} WHERE {same_key}"),
        })
    }

    /// Says whether the row was saved, and not skipped.
    fn save(&mut self, row: &[ValueRef], save: SaveMode) -> rusqlite::Result<bool> {
        let values = |statement: &Statement| rusqlite::params_from_iter(row.iter().take(statement.parameter_count()));
        if save == SaveMode::Delete {
            let mut delete = self.connection.prepare_cached(&self.delete)?;
            let keys = values(&delete);
            return delete.execute(keys).map(|_| true);
        }
        if let Some((find, update)) = &mut self.keyed
            && find.exists(values(find))?
        {
            return Ok(save == SaveMode::Upsert && update.execute(values(update)).map(|_| true)?);
        }
        self.insert.execute(values(&self.insert)).map(|_| true)
    }
}
