//! Tables in a SQLite database of the user's own, which other programs may have made.

use std::path::Path;

use flowloom_model::{Result, Type, bail};
use flowloom_records::scalar_read;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::table::Names;
use super::{Home, Layout, Table, select};
use crate::database::{self, sql_error};

/// The name of a passing index or copy, where a table has no index on its keys.
pub(super) const KEYED: &str = "flowloom_keyed";
/// How many digits of a decimal survive as a float.
const FLOAT_DIGITS: usize = 15;

fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// What SQLite turns a column's values into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Affinity {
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
    pub(super) fn keeps(self, cell: ValueRef, ty: &Type) -> bool {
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
pub(super) fn find_columns(
    connection: &Connection,
    table: &Table,
    to_write: bool,
) -> Result<Option<(Names, Vec<Affinity>)>> {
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
    let spellings = table.layout.keys.iter().map(|key| spellings(table.layout.ty(*key))).collect();
    Ok(Some((Names { table: quoted(&table.name), columns, order, spellings }, affinities)))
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
    Ok(Names { table: format!("({sql}\n)"), columns, order: Vec::new(), spellings: Vec::new() })
}

/// How other programs commonly write the value whose text is `?`.
fn spellings(ty: &Type) -> &'static str {
    match ty {
        Type::DateTime => "?, rtrim(?, 'Z'), replace(rtrim(?, 'Z'), 'T', ' '), replace(?, 'Z', '+00:00')",
        Type::Decimal(1..) => "?, rtrim(rtrim(?, '0'), '.'), rtrim(?, '0') || '0'",
        _ => "?",
    }
}

/// Whether SQLite would read the whole table for this statement.
pub(super) fn would_scan(connection: &Connection, sql: &str) -> rusqlite::Result<bool> {
    let mut plan = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
    let steps: Vec<String> = plan.raw_query().mapped(|step| step.get("detail")).collect::<rusqlite::Result<_>>()?;
    Ok(steps.iter().any(|step| step.starts_with("SCAN")))
}

/// Points `names` at an indexed copy that only this connection sees, for a table without an index on its keys.
pub(super) fn use_indexed_copy(connection: &Connection, names: &mut Names, layout: &Layout) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "PRAGMA query_only = OFF;
         CREATE TEMP TABLE {KEYED} AS SELECT * FROM {};
         CREATE INDEX temp.{KEYED}_index ON {KEYED} ({});
         PRAGMA query_only = ON",
        names.table,
        names.key_list(layout)
    ))?;
    names.table = format!("temp.{KEYED}");
    Ok(())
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

pub(super) fn create(connection: &Connection, table: &Table) -> Result<()> {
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
