//! Tables and stores in the target's own file. Rows are in `data_N`, whose columns `c0`, `c1` and so on follow the
//! stored layout, so that no name of the user's reaches SQL.

use flowloom_model::data_set::SaveMode;
use flowloom_model::{Result, Type, bail};
use rusqlite::Connection;

use super::cells::Cells;
use super::table::Names;
use super::{Changes, Embedded, Home, Layout, Table, Target, Writer, select};
use crate::database::sql_error;

/// How many values one statement inserts. Each statement has a cost of its own, which many rows can share.
const VALUES_PER_INSERT: usize = 1024;

pub(super) struct Stored {
    pub id: i64,
    pub layout: Layout,
    /// Rises with each change to the rows. For a stream it is the number of records that it has ever had.
    pub version: u64,
}

impl Stored {
    pub fn find(connection: &Connection, table: &Table) -> Result<Option<Self>> {
        let sql = "SELECT id, layout, version FROM stored WHERE kind = ? AND name = ?";
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, String>(1)?, row.get(2)?));
        let found = select(connection, sql, (table.kind(), &table.name), read)?.pop();
        found.map(|(id, layout, version)| Ok(Self { id, layout: serde_json::from_str(&layout)?, version })).transpose()
    }

    pub fn sql_name(&self) -> String {
        format!("data_{}", self.id)
    }

    pub fn names(&self, wanted: &Layout) -> Names {
        let column = |name: &String| self.layout.position(name).map_or("NULL".into(), |index| format!("c{index}"));
        let columns: Vec<String> = wanted.columns.iter().map(column).collect();
        let mut order: Vec<String> = wanted.keys.iter().map(|key| columns[*key].clone()).collect();
        if order.is_empty() {
            order.push("rowid".into());
        }
        Names { table: self.sql_name(), columns, order, spellings: Vec::new() }
    }

    pub fn misfits(&self, table: &Table) -> Vec<String> {
        self.layout.misfits(&table.layout, table.home == Home::Embedded(Embedded::Table { shared: true }))
    }

    pub fn is_empty(&self, connection: &Connection) -> Result<bool> {
        Ok(select(connection, &format!("SELECT 1 FROM {} LIMIT 1", self.sql_name()), [], |_| Ok(()))?.is_empty())
    }

    /// Whether the table can use it as it is. One that doesn't fit is refused, unless it holds nothing.
    pub fn fits(&self, connection: &Connection, table: &Table) -> Result<bool> {
        let misfits = self.misfits(table);
        if !misfits.is_empty() && !self.is_empty(connection)? {
            bail!(
                "{} holds data that doesn't fit its class: {}. Migrate the data first",
                table.label,
                misfits.join("; ")
            );
        }
        Ok(misfits.is_empty())
    }
}

impl Target {
    /// Why an embedded table's data doesn't fit its class. It is empty when the data fits.
    pub fn misfits(&self, table: &Table) -> Result<Vec<String>> {
        let Some(stored) = Stored::find(&self.connection, table)? else { return Ok(Vec::new()) };
        let misfits = stored.misfits(table);
        Ok(if misfits.is_empty() || stored.is_empty(&self.connection)? { Vec::new() } else { misfits })
    }

    /// A number that changes whenever an embedded table's rows do.
    pub fn version(&self, table: &Table) -> Result<u64> {
        Ok(Stored::find(&self.connection, table)?.map_or(0, |stored| stored.version))
    }

    /// Applies changes to an embedded table within a commit, and gives how many each writer had skipped.
    pub fn save(&self, table: &Table, writers: &[Writer], changes: &mut Changes) -> Result<Vec<u64>> {
        let stored = self.make_room(table)?;
        let step = if table.is_stream() { changes.len() } else { 1 };
        self.execute("UPDATE stored SET version = version + ? WHERE id = ?", (step, stored.id))?;
        let skipped = self.insert(&stored, table, writers, changes)?;
        if let Home::Embedded(Embedded::Cases { prefix }) = &table.home {
            self.number_cases(&stored, prefix, changes.len())?;
        }
        Ok(skipped)
    }

    /// Deletes what is gone from a store by `now`.
    pub fn purge(&self, table: &Table, now: i64) -> Result<()> {
        if let (Some(until), Some(stored)) = (table.expired_until(now), Stored::find(&self.connection, table)?) {
            if table.is_stream() {
                return self.trim_stream(&stored, until);
            }
            let (name, age) = (stored.sql_name(), table.age_column());
            self.execute(&format!("CREATE INDEX IF NOT EXISTS {name}_by_age ON {name} ({age})"), [])?;
            self.execute(&format!("DELETE FROM {name} WHERE {age} <= ?"), [until])?;
        }
        Ok(())
    }

    /// Creates the table, or gives it the columns that the class has gained.
    pub(super) fn make_room(&self, table: &Table) -> Result<Stored> {
        let Some(stored) = Stored::find(&self.connection, table)? else {
            let sql = "INSERT INTO stored (kind, name, layout) VALUES (?, ?, '')";
            self.execute(sql, (table.kind(), &table.name))?;
            return self.create(self.connection.last_insert_rowid(), table);
        };
        if !stored.fits(&self.connection, table)? {
            self.execute(&format!("DROP TABLE {}", stored.sql_name()), [])?;
            return self.create(stored.id, table);
        }
        let layout = stored.layout.widened_to(&table.layout);
        if layout.columns == stored.layout.columns && layout.schema.fields == stored.layout.schema.fields {
            return Ok(stored);
        }
        for index in stored.layout.width()..layout.width() {
            self.execute(&format!("ALTER TABLE {} ADD COLUMN c{index}", stored.sql_name()), [])?;
        }
        self.remember(stored.id, layout)
    }

    pub(super) fn create(&self, id: i64, table: &Table) -> Result<Stored> {
        let layout = &table.layout;
        let is_rowid =
            matches!(layout.keys[..], [key] if matches!(layout.ty(key), Type::Integer | Type::Date | Type::DateTime));
        // A column without a type converts nothing.
        let column =
            |index| if is_rowid && layout.keys[0] == index { format!("c{index} INTEGER") } else { format!("c{index}") };
        let mut parts: Vec<String> = (0..layout.width()).map(column).collect();
        if table.is_stamped() {
            parts.push("saved".into());
        }
        let keys: Vec<String> =
            layout.keys.iter().filter(|_| !table.is_history()).map(|key| format!("c{key}")).collect();
        if !keys.is_empty() {
            parts.push(format!("PRIMARY KEY ({})", keys.join(", ")));
        }
        let options = if keys.is_empty() || is_rowid { "" } else { "WITHOUT ROWID" };
        self.execute(&format!("CREATE TABLE data_{id} ({}) {options}", parts.join(", ")), [])
            .map_err(|error| error.within(&table.label))?;
        if table.is_history() {
            self.index_history(&format!("data_{id}"))?;
        }
        self.remember(id, layout.clone())
    }

    fn remember(&self, id: i64, layout: Layout) -> Result<Stored> {
        let sql = "UPDATE stored SET layout = ? WHERE id = ? RETURNING version";
        let version = self.select(sql, (serde_json::to_string(&layout)?, id), |row| row.get(0))?.pop();
        Ok(Stored { id, layout, version: version.unwrap_or(0) })
    }

    fn delete(&self, stored: &Stored, table: &Table, cells: &[u8]) -> Result<()> {
        let (layout, names, cells) = (&table.layout, stored.names(&table.layout), Vec::from_iter(Cells(cells)));
        let same_key: Vec<String> = (0..layout.keys.len()).map(|key| names.has_key(layout, key, key + 1, "")).collect();
        let sql = format!("DELETE FROM {} WHERE {}", names.table, same_key.join(" AND "));
        self.execute(&sql, rusqlite::params_from_iter(layout.keys.iter().map(|key| cells[*key]))).map(drop)
    }

    fn insert(&self, stored: &Stored, table: &Table, writers: &[Writer], changes: &mut Changes) -> Result<Vec<u64>> {
        if !table.layout.keys.is_empty() && !table.is_history() {
            changes.sort_by_key();
        }
        let mut columns = stored.names(&table.layout).columns;
        columns.extend(table.is_stamped().then(|| "saved".into()));
        let many = (VALUES_PER_INSERT / columns.len()).max(1);
        let is_whole = stored.layout.width() == table.layout.width();
        let statements = |writer: &Writer| {
            [1, many].map(|rows| insert_sql(&stored.sql_name(), &columns, rows, writer.save, is_whole))
        };
        let statements: Vec<[String; 2]> = writers.iter().map(statements).collect();
        let mut skipped = vec![0; writers.len()];
        for run in changes.list.chunk_by(|a, b| a.writer == b.writer) {
            let writer = run[0].writer as usize;
            if writers[writer].save == SaveMode::Delete {
                run.iter().try_for_each(|change| self.delete(stored, table, changes.cells(change)))?;
                continue;
            }
            let (together, alone) = run.split_at(run.len() - run.len() % many);
            for (part, rows, sql) in [(together, many, &statements[writer][1]), (alone, 1, &statements[writer][0])] {
                if part.is_empty() {
                    continue;
                }
                let mut statement = self.connection.prepare_cached(sql).map_err(sql_error)?;
                for chunk in part.chunks(rows) {
                    let cells = chunk.iter().flat_map(|change| Cells(changes.cells(change)));
                    for (index, cell) in cells.enumerate() {
                        statement.raw_bind_parameter(index + 1, cell).map_err(sql_error)?;
                    }
                    skipped[writer] += (rows - statement.raw_execute().map_err(sql_error)?) as u64;
                }
            }
        }
        Ok(skipped)
    }
}

/// `is_whole` says that these are all the columns, so that an upsert has none to keep.
pub(super) fn insert_sql(table: &str, columns: &[String], rows: usize, save: SaveMode, is_whole: bool) -> String {
    let row = format!("({})", vec!["?"; columns.len()].join(","));
    let into = format!("INTO {table} ({}) VALUES {}", columns.join(","), vec![row; rows].join(","));
    match save {
        SaveMode::Insert | SaveMode::Delete => format!("INSERT OR IGNORE {into}"),
        SaveMode::Upsert if is_whole => format!("INSERT OR REPLACE {into}"),
        SaveMode::Upsert => {
            let set: Vec<String> = columns.iter().map(|column| format!("{column} = excluded.{column}")).collect();
            format!("INSERT {into} ON CONFLICT DO UPDATE SET {}", set.join(","))
        }
    }
}
