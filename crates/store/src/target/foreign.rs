//! Tables in a SQLite database of the user's own, which other programs may have made.

use std::path::Path;

use flowloom_model::data_set::SaveMode;
use flowloom_model::{Result, Type, bail};
use flowloom_records::host::FailedRecord;
use flowloom_records::{Batch, json_write, scalar_read};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Statement, TransactionBehavior};
use serde::{Deserialize, Serialize};

use super::cells::{self, Cells};
use super::table::Names;
use super::{Changes, Home, Rows, Table, Writer, select};
use crate::database::{self, sql_error};

/// A table that is in the user's database only between a delivery and its settling.
const RECEIPTS: &str = "flowloom_receipts";
/// How many digits of a decimal survive as a float.
const FLOAT_DIGITS: usize = 15;

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// What SQLite turns a column's values into.
#[derive(Clone, Copy, PartialEq)]
enum Affinity {
    /// Text, or no conversion.
    Text,
    Numeric,
    Real,
}

impl Affinity {
    fn of(declared: &str) -> Self {
        let declared = declared.to_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        match () {
            () if has(&["INT"]) => Self::Numeric,
            () if declared.is_empty() || declared == "ANY" || has(&["CHAR", "CLOB", "TEXT", "BLOB"]) => Self::Text,
            () if has(&["REAL", "FLOA", "DOUB"]) => Self::Real,
            () => Self::Numeric,
        }
    }

    /// Whether the cell reads back as the same value.
    fn keeps(self, cell: ValueRef, ty: &Type) -> bool {
        let is_integer = |text: &str| self == Self::Numeric && text.parse::<i64>().is_ok_and(|n| n.to_string() == text);
        match (self, cell, ty) {
            (Self::Text, ..) => true,
            (Self::Real, ValueRef::Integer(value), _) => value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS,
            (_, ValueRef::Text(text), Type::Decimal(_)) => {
                let text = String::from_utf8_lossy(text);
                let digits = text.replace(['-', '.'], "");
                is_integer(&text) || digits.trim_start_matches('0').trim_end_matches('0').len() <= FLOAT_DIGITS
            }
            (_, ValueRef::Text(text), Type::Text) => {
                let text = String::from_utf8_lossy(text);
                is_integer(&text) || scalar_read::double(text.trim()).is_none()
            }
            _ => true,
        }
    }
}

pub(super) fn connect(path: &Path, create: bool) -> Result<Connection> {
    let connection = database::connect(path, if create { OpenFlags::SQLITE_OPEN_CREATE } else { OpenFlags::empty() })?;
    let (pragma, value) = if create { ("synchronous", "FULL") } else { ("query_only", "ON") };
    connection.pragma_update(None, pragma, value).map_err(sql_error)?;
    Ok(connection)
}

/// Matches the properties to the columns, or gives nothing when there is no such table.
fn find_columns(connection: &Connection, table: &Table, to_write: bool) -> Result<Option<(Names, Vec<Affinity>)>> {
    let sql = "SELECT name, type FROM pragma_table_xinfo(?)";
    let found: Vec<(String, String)> = select(connection, sql, [&table.name], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let (false, Home::Foreign { optional, .. }) = (found.is_empty(), &table.home) else { return Ok(None) };
    let (mut columns, mut affinities) = (Vec::new(), Vec::new());
    for (index, wanted) in table.layout.columns.iter().enumerate() {
        let column = found.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        if column.is_none() && (to_write || !optional.contains(&index)) {
            let present: Vec<&str> = found.iter().map(|(name, _)| name.as_str()).collect();
            bail!(
                "it has no column {wanted}, only {}. Add the column, or map the property in `columns`",
                present.join(", ")
            );
        }
        columns.push(column.map_or("NULL".into(), |(name, _)| quoted(name)));
        affinities.push(column.map_or(Affinity::Text, |(_, declared)| Affinity::of(declared)));
    }
    let order_by = |key: &usize| {
        let collation = collation(connection, table.layout.ty(*key), affinities[*key])?;
        Ok(format!("{} COLLATE {collation}", columns[*key]))
    };
    let order = table.layout.keys.iter().map(order_by).collect::<Result<_>>()?;
    Ok(Some((Names { table: quoted(&table.name), columns, order }, affinities)))
}

pub(super) fn names(connection: &Connection, table: &Table, to_write: bool) -> Result<Option<Names>> {
    Ok(find_columns(connection, table, to_write)?.map(|(names, _)| names))
}

/// A report's SQL in the place of a table. From here on the connection can only select.
pub(super) fn query_names(connection: &mut Connection, table: &Table, sql: &str) -> Result<Names> {
    let only_selects = |context: AuthContext| match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Function { .. } | AuthAction::Recursive => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    };
    connection.authorizer(Some(only_selects)).map_err(sql_error)?;
    let sql = sql.trim_end_matches(|last: char| last == ';' || last.is_whitespace());
    let statement = connection.prepare(sql).map_err(|error| match error.sqlite_error_code() {
        Some(ErrorCode::AuthorizationForStatementDenied) => {
            flowloom_model::Error::new("it is read-only, and must be one SELECT")
        }
        _ => sql_error(error),
    })?;
    let found: Vec<&str> = statement.column_names().collect();
    let column = |wanted: &String| match found.iter().find(|name| name.eq_ignore_ascii_case(wanted)) {
        Some(name) => Ok(quoted(name)),
        None => bail!("it gives no column {wanted}, only {}", found.join(", ")),
    };
    let columns = table.layout.columns.iter().map(column).collect::<Result<_>>()?;
    Ok(Names { table: format!("({sql}\n)"), columns, order: Vec::new() })
}

/// The name of a collation that orders a type's text by value.
fn collation(connection: &Connection, ty: &Type, affinity: Affinity) -> Result<String> {
    let name = quoted(&format!("flowloom {ty}"));
    let unquoted = name.trim_matches('"');
    let by_value =
        |places| move |a: &str, b: &str| scalar_read::decimal(a, places).cmp(&scalar_read::decimal(b, places));
    let instant = |text: &str| scalar_read::datetime(text, chrono_tz::UTC);
    let double = |text: &str| scalar_read::double(text).unwrap_or(f64::NAN);
    match (ty, affinity) {
        (Type::Decimal(places), Affinity::Text) => connection.create_collation(unquoted, by_value(*places)),
        (Type::Integer, Affinity::Text) => connection.create_collation(unquoted, by_value(0)),
        (Type::Double, Affinity::Text) => {
            connection.create_collation(unquoted, move |a, b| double(a).total_cmp(&double(b)))
        }
        (Type::DateTime, _) => connection.create_collation(unquoted, move |a, b| instant(a).cmp(&instant(b))),
        _ => return Ok("BINARY".into()),
    }
    .map_err(sql_error)?;
    Ok(name)
}

fn create(connection: &Connection, table: &Table) -> Result<()> {
    let layout = &table.layout;
    let column = |index: usize| {
        let declared = match layout.ty(index) {
            Type::Integer | Type::Boolean => "INTEGER",
            Type::Double => "REAL",
            _ => "TEXT",
        };
        format!("{} {declared}", quoted(&layout.columns[index]))
    };
    let mut parts: Vec<String> = (0..layout.width()).map(column).collect();
    if !layout.keys.is_empty() {
        let keys: Vec<String> = layout.key_columns().into_iter().map(quoted).collect();
        parts.push(format!("PRIMARY KEY ({})", keys.join(", ")));
    }
    let sql = format!("CREATE TABLE IF NOT EXISTS {} ({})", quoted(&table.name), parts.join(", "));
    connection.execute(&sql, []).map(drop).map_err(sql_error)
}

/// One checkpoint's rows on their way through the outbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// Unique. It is saved with the rows, so that delivering them again does nothing.
    pub token: String,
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

impl Parcel {
    /// Each row is its writer, its row in the source and its cells.
    pub fn payload(changes: &Changes) -> Vec<u8> {
        let mut payload = Vec::new();
        for change in &changes.list {
            cells::push(&mut payload, ValueRef::Integer(change.writer as i64));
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
        create(&transaction, &self.table)?;
        let receipt = self.write(&transaction, payload)?;
        let sql = format!("INSERT INTO {RECEIPTS} VALUES (?, ?)");
        transaction.execute(&sql, (&self.token, serde_json::to_string(&receipt)?)).map_err(sql_error)?;
        transaction.commit().map_err(sql_error)?;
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
        let mut statements = Statements::prepare(connection, &names, &layout.keys).map_err(sql_error)?;
        let mut receipt = Receipt { skipped: vec![0; self.writers.len()], refused: Vec::new() };
        let (mut cells, mut row) = (Cells(payload), Vec::new());
        while let (Some(ValueRef::Integer(writer)), Some(ValueRef::Integer(source_row))) = (cells.next(), cells.next())
        {
            row.clear();
            row.extend(cells.by_ref().take(layout.width()));
            let Some(Writer { place, save }) = self.writers.get(writer as usize) else { bail!("its rows are damaged") };
            let changed = (0..row.len()).find(|index| !affinities[*index].keeps(row[*index], layout.ty(*index)));
            let reason = match changed {
                Some(index) => {
                    let value = cells::text_of(row[index]).unwrap_or_default();
                    format!("the column {} holds numbers, and would not keep {value} as it is", layout.columns[index])
                }
                None => match statements.save(&row, *save) {
                    Ok(is_saved) => {
                        receipt.skipped[writer as usize] += u64::from(!is_saved);
                        continue;
                    }
                    Err(error) if is_about_the_row(&error) && !connection.is_autocommit() => error.to_string(),
                    Err(error) => return Err(sql_error(error)),
                },
            };
            let (shape, message) = (place.clone(), format!("{} refused the record: {reason}", self.table.label));
            receipt.refused.push(FailedRecord {
                shape,
                message,
                record: self.record(&row),
                row: source_row as u64,
                place: place.clone(),
            });
        }
        Ok(receipt)
    }

    fn record(&self, row: &[ValueRef]) -> String {
        let mut rows = Rows { bytes: Vec::new(), len: 1 };
        row.iter().for_each(|cell| cells::push(&mut rows.bytes, *cell));
        let batch = Batch::from_arrays(self.table.decode(&rows).columns, 0, 1);
        json_write::record_texts(&self.table.layout.schema, &batch).concat()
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
}

impl<'a> Statements<'a> {
    fn prepare(connection: &'a Connection, names: &Names, keys: &[usize]) -> rusqlite::Result<Self> {
        let Names { table, columns, .. } = names;
        let values = vec!["?"; columns.len()].join(", ");
        let insert =
            connection.prepare(&format!("INSERT OR ABORT INTO {table} ({}) VALUES ({values})", columns.join(", ")))?;
        if keys.is_empty() {
            return Ok(Self { insert, keyed: None });
        }
        let same_key = names.equal(keys.iter().map(|key| (*key, key + 1)));
        let only_keys = keys.len() == columns.len();
        let set: Vec<String> = (0..columns.len())
            .filter(|index| only_keys || !keys.contains(index))
            .map(|index| names.equal([(index, index + 1)]))
            .collect();
        let find = connection.prepare(&format!("SELECT 1 FROM {table} WHERE {same_key}"))?;
        let update = connection.prepare(&format!("UPDATE OR ABORT {table} SET {} WHERE {same_key}", set.join(", ")))?;
        Ok(Self { insert, keyed: Some((find, update)) })
    }

    /// Says whether the row was saved, and not skipped.
    fn save(&mut self, row: &[ValueRef], save: SaveMode) -> rusqlite::Result<bool> {
        let values = |statement: &Statement| rusqlite::params_from_iter(row.iter().take(statement.parameter_count()));
        if let Some((find, update)) = &mut self.keyed
            && find.exists(values(find))?
        {
            return Ok(save == SaveMode::Upsert && update.execute(values(update)).map(|_| true)?);
        }
        self.insert.execute(values(&self.insert)).map(|_| true)
    }
}
