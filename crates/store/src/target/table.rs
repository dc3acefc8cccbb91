//! The one mechanism behind tables and stores: rows in SQLite, by key or in the order that they came.

use std::path::PathBuf;

use flowloom_model::data_set::{DataSet, StoreSettings, TableSettings};
use flowloom_model::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Layout;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// What messages call it. It shows no expanded setting.
    pub label: String,
    /// Embedded data is attached to this name, so that any version of the rule finds it.
    pub name: String,
    pub layout: Layout,
    pub home: Home,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Home {
    Embedded(Embedded),
    /// In a SQLite database of the user's own.
    Foreign {
        path: PathBuf,
        /// The properties that read as null if the table has no column for them.
        optional: Vec<usize>,
    },
    /// What a report's SQL selects from such a database.
    Query {
        path: PathBuf,
        sql: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Embedded {
    /// A `shared` table is named by a setting, so other data sets may use columns that this one doesn't know.
    Table { shared: bool },
    /// Each row has one more cell: when it was saved. `ttl` is in microseconds.
    Store { ttl: Option<i64> },
}

impl Table {
    /// `name` and `path` are the settings' table and database, expanded.
    pub fn of_table(
        data_set: &DataSet,
        settings: &TableSettings,
        name: Option<String>,
        path: Option<PathBuf>,
    ) -> Result<Self> {
        let columns = settings.columns.as_ref();
        let layout = Layout::of(data_set, |property| columns?.get(property))?;
        let mut label = format!("the table {}", settings.table.as_deref().unwrap_or(&data_set.name));
        let home = match (path, &settings.connection) {
            (Some(path), Some(connection)) => {
                label = format!("{label} in {}", connection.0);
                let is_optional = |index: &usize| {
                    let property = &*layout.schema.fields[*index].name;
                    !layout.keys.contains(index) && columns.is_some_and(|columns| !columns.contains_key(property))
                };
                Home::Foreign { path, optional: (0..layout.width()).filter(is_optional).collect() }
            }
            _ => Home::Embedded(Embedded::Table { shared: name.is_some() }),
        };
        Ok(Self { label, name: name.unwrap_or_else(|| data_set.name.clone()), layout, home })
    }

    pub fn of_store(data_set: &DataSet, settings: &StoreSettings) -> Result<Self> {
        let micros = |ttl: &flowloom_model::fields::Duration| {
            let micros = ttl.get().and_then(|ttl| i64::try_from(ttl.as_micros()).ok());
            micros.ok_or_else(|| Error::new(format!("{} is not a duration, such as 5m", ttl.0)))
        };
        Ok(Self {
            label: format!("the store {}", data_set.name),
            name: data_set.name.clone(),
            layout: Layout::of(data_set, |_| None)?,
            home: Home::Embedded(Embedded::Store { ttl: settings.ttl.as_ref().map(micros).transpose()? }),
        })
    }

    pub fn of_query(report: &DataSet, path: PathBuf, sql: &str) -> Result<Self> {
        let (label, layout) = (format!("the SQL of {}", report.name), Layout::of(report, |_| None)?);
        Ok(Self { label, name: report.name.clone(), layout, home: Home::Query { path, sql: sql.into() } })
    }

    /// Whether the two have the same columns, in the same order and of the same types.
    pub fn has_rows_like(&self, other: &Table) -> bool {
        let (own, other) = (&self.layout, &other.layout);
        own.columns == other.columns
            && own.keys == other.keys
            && (0..own.width()).all(|index| own.ty(index) == other.ty(index))
    }

    /// The same for two data sets that hold the same rows.
    pub fn identity(&self) -> String {
        match &self.home {
            Home::Embedded(_) => format!("{}:{}", self.kind(), self.name),
            Home::Foreign { path, .. } => format!("sqlite:{}:{}", path.display(), self.name.to_ascii_lowercase()),
            Home::Query { path, sql } => format!("query:{}:{sql}", path.display()),
        }
    }

    pub fn is_store(&self) -> bool {
        matches!(self.home, Home::Embedded(Embedded::Store { .. }))
    }

    pub fn is_foreign(&self) -> bool {
        !matches!(self.home, Home::Embedded(_))
    }

    pub fn ttl(&self) -> Option<i64> {
        match self.home {
            Home::Embedded(Embedded::Store { ttl }) => ttl,
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.is_store() { "store" } else { "table" }
    }

    /// The last moment at which a record that is gone by `now` was saved.
    pub(super) fn expired_until(&self, now: i64) -> Option<i64> {
        self.ttl().map(|ttl| now.saturating_sub(ttl))
    }

    pub(super) fn is_ordered(&self, index: usize) -> bool {
        !self.is_foreign() && self.layout.keys.contains(&index)
    }
}

/// How SQL spells a table that exists.
pub(super) struct Names {
    pub table: String,
    /// For each property, its column or `NULL`.
    pub columns: Vec<String>,
    /// The terms that give key order.
    pub order: Vec<String>,
    /// For each key, the values that its cell may have, with `?` for the key. It is empty where there is just one.
    pub spellings: Vec<&'static str>,
}

impl Names {
    pub fn key_list(&self, layout: &Layout) -> String {
        layout.keys.iter().map(|key| self.columns[*key].as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Tests that the key with this number, from 0, equals a parameter. `collation` follows the column.
    pub fn has_key(&self, layout: &Layout, number: usize, parameter: usize, collation: &str) -> String {
        let spellings = self.spellings.get(number).unwrap_or(&"?").replace('?', &format!("?{parameter}"));
        format!("{} {collation} IN ({spellings})", self.columns[layout.keys[number]])
    }
}
