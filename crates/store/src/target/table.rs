//! The one mechanism behind tables and stores: rows in SQLite, by key or in the order that they came.

use std::path::PathBuf;

use flowloom_model::data_set::{DataSet, Storage, StoreSettings, StreamSettings, TableSettings};
use flowloom_model::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Layout, Remote};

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
    Remote(Box<Remote>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Embedded {
    /// A `shared` table is named by a setting, so other data sets may use columns that this one doesn't know.
    Table { shared: bool },
    /// Each row has one more cell: when it was saved. `ttl` is in microseconds.
    Store { ttl: Option<i64> },
    /// Its rows have that cell too, and stay in the order that they came.
    Stream { retention: Option<i64> },
    /// Interaction History. The last column is the time from which `retention` counts.
    History { retention: Option<i64> },
    /// Stored decisions. The last column says when each expires.
    Decisions,
    /// The first column holds the ids, which start with `prefix`.
    Cases { prefix: String },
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
                Home::Foreign { path, optional: layout.unmapped(columns) }
            }
            _ => Home::Embedded(Embedded::Table { shared: name.is_some() }),
        };
        Ok(Self { label, name: name.unwrap_or_else(|| data_set.name.clone()), layout, home })
    }

    pub fn of_store(data_set: &DataSet, settings: &StoreSettings) -> Result<Self> {
        Ok(Self {
            label: format!("the store {}", data_set.name),
            name: data_set.name.clone(),
            layout: Layout::of(data_set, |property| settings.columns.as_ref()?.get(property))?,
            home: Home::Embedded(Embedded::Store { ttl: settings.ttl.as_ref().map(micros).transpose()? }),
        })
    }

    pub fn of_stream(data_set: &DataSet, settings: &StreamSettings) -> Result<Self> {
        Ok(Self {
            label: format!("the stream {}", data_set.name),
            name: data_set.name.clone(),
            layout: Layout {
                keys: Vec::new(),
                ..Layout::of(data_set, |property| settings.columns.as_ref()?.get(property))?
            },
            home: Home::Embedded(Embedded::Stream { retention: settings.retention.as_ref().map(micros).transpose()? }),
        })
    }

    pub fn of_history(data_set: &DataSet, retention: Option<std::time::Duration>) -> Result<Self> {
        let retention = retention.map(|retention| retention.as_micros().try_into().unwrap_or(i64::MAX));
        Self::built_in(data_set, "Interaction History", Embedded::History { retention })
    }

    pub fn of_decisions(data_set: &DataSet) -> Result<Self> {
        Self::built_in(data_set, "the stored decisions", Embedded::Decisions)
    }

    pub fn of_cases(data_set: &DataSet, prefix: &str) -> Result<Self> {
        Self::built_in(data_set, &format!("the case type {}", data_set.name), Embedded::Cases { prefix: prefix.into() })
    }

    fn built_in(data_set: &DataSet, label: &str, kind: Embedded) -> Result<Self> {
        let layout = Layout::of(data_set, |property| match &data_set.storage {
            Storage::Cases { columns, .. } => columns.get(property),
            _ => None,
        })?;
        Ok(Self { label: label.into(), name: data_set.name.clone(), layout, home: Home::Embedded(kind) })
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
            Home::Remote(remote) => {
                format!("{}:{}:{}:{:?}:{}", remote.server, self.kind(), self.name, remote.sql, remote.account)
            }
        }
    }

    pub fn is_store(&self) -> bool {
        matches!(self.role(), Some(Embedded::Store { .. }))
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.role(), Some(Embedded::Stream { .. }))
    }

    /// Whether each row says when it was saved.
    pub fn is_stamped(&self) -> bool {
        self.is_store() || (self.is_stream() && !self.is_foreign())
    }

    pub fn is_history(&self) -> bool {
        matches!(self.role(), Some(Embedded::History { .. }))
    }

    fn is_built_in(&self) -> bool {
        matches!(self.role(), Some(Embedded::History { .. } | Embedded::Decisions))
    }

    /// Whether it is Flowloom's own wherever it lives, so that one that is not there yet is just empty.
    pub fn is_made_by_use(&self) -> bool {
        self.is_store() || self.is_built_in()
    }

    /// The column that a time to live counts from.
    pub(super) fn age_column(&self) -> String {
        if self.is_built_in() { format!("c{}", self.layout.width() - 1) } else { "saved".into() }
    }

    pub fn is_foreign(&self) -> bool {
        !matches!(self.home, Home::Embedded(_))
    }

    pub fn ttl(&self) -> Option<i64> {
        match *self.role()? {
            Embedded::Store { ttl } | Embedded::History { retention: ttl } => ttl,
            Embedded::Stream { retention } => retention,
            Embedded::Decisions => Some(0),
            _ => None,
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self.role() {
            _ if self.is_built_in() => "built-in",
            Some(Embedded::Store { .. }) => "store",
            Some(Embedded::Stream { .. }) => "stream",
            Some(Embedded::Cases { .. }) => "cases",
            _ => "table",
        }
    }

    /// The last moment at which a record that is gone by `now` was saved.
    pub fn expired_until(&self, now: i64) -> Option<i64> {
        self.ttl().map(|ttl| now.saturating_sub(ttl))
    }

    pub(super) fn is_ordered(&self, index: usize) -> bool {
        !self.is_foreign()
            && (self.layout.keys.contains(&index) || (self.is_built_in() && index + 1 == self.layout.width()))
    }
}

fn micros(duration: &flowloom_model::fields::Duration) -> Result<i64> {
    let micros = duration.get().and_then(|duration| i64::try_from(duration.as_micros()).ok());
    micros.ok_or_else(|| Error::new(format!("{} is not a duration, such as 5m", duration.0)))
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
