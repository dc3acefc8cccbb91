//! Cases are the rows of an embedded table. None is ever deleted, so a case's number is its row's.

use flowloom_model::{Result, bail};
use flowloom_records::Batch;

use super::cells::{Cells, cell_writer};
use super::embedded::Stored;
use super::{Rows, Table, Target};

impl Target {
    /// Gives ids to the `count` cases that this commit has added, so that runs side by side can't take the same.
    pub(super) fn number_cases(&self, stored: &Stored, prefix: &str, count: usize) -> Result<()> {
        let name = stored.sql_name();
        let sql = format!("UPDATE {name} SET c0 = ? || '-' || rowid WHERE rowid > (SELECT max(rowid) FROM {name}) - ?");
        self.execute(&sql, (prefix, count)).map(drop)
    }

    /// Reads one case and replaces it with what `change` gives, in one transaction.
    pub fn change_case(&self, table: &Table, id: &str, change: impl FnOnce(Batch) -> Result<Batch>) -> Result<Batch> {
        let number: i64 = id.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or_default();
        self.commit(|| {
            let stored = self.make_room(table)?;
            let (name, columns, mut rows) = (stored.sql_name(), stored.names(&table.layout).columns, Rows::default());
            let sql = format!("SELECT {} FROM {name} WHERE rowid = ? AND c0 = ?", columns.join(", "));
            self.select(&sql, (number, id), |row| {
                rows.push(row, columns.len());
                Ok(())
            })?;
            if rows.len == 0 {
                bail!("there is no case {id}");
            }
            let (changed, mut cells) = (change(table.decode_all(&rows)?)?, Vec::new());
            (0..columns.len()).for_each(|index| cell_writer(changed.array(index), false)(&mut cells, 0));
            let sql = format!("UPDATE {name} SET {} = ? WHERE rowid = {number}", columns.join(" = ?, "));
            self.execute(&sql, rusqlite::params_from_iter(Cells(&cells)))?;
            self.execute("UPDATE stored SET version = version + 1 WHERE id = ?", [stored.id])?;
            Ok(changed)
        })
    }
}

impl Table {
    /// It refuses rows with a value that doesn't fit.
    pub fn decode_all(&self, rows: &Rows) -> Result<Batch> {
        let decoded = self.decode(rows);
        if let Some(failure) = decoded.failures.first() {
            bail!("{}", failure.message);
        }
        Ok(Batch::from_arrays(decoded.columns, 0, rows.len))
    }
}
