//! What makes a table Interaction History: rows stay in the order that they came, many have the same key, and a
//! repeated outcome is skipped.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use arrow::array::{Array, AsArray};
use flowloom_model::Result;
use flowloom_records::Batch;

use super::Target;

/// The columns from the interaction to the outcome. Where they are all the same, a record is a repeat.
pub const IDENTIFYING: RangeInclusive<usize> = 1..=7;

impl Target {
    pub(super) fn index_history(&self, name: &str) -> Result<()> {
        self.execute(&format!("CREATE INDEX {name}_by_subject ON {name} (c0)"), [])?;
        // A unique index takes nulls to differ. That is right for the interaction only.
        let others: Vec<String> = IDENTIFYING.skip(1).map(|index| format!("ifnull(c{index}, 0)")).collect();
        let sql = format!("CREATE UNIQUE INDEX {name}_once ON {name} (c1, {}) WHERE c1 IS NOT NULL", others.join(", "));
        self.execute(&sql, []).map(drop)
    }
}

/// Of stored records and the unsaved ones after them, those that saving will keep.
pub(super) fn without_repeats(records: &Batch) -> Batch {
    let columns: Vec<_> = IDENTIFYING.map(|index| records.array(index).as_string_view()).collect();
    let identity =
        |row| -> Vec<_> { columns.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row))).collect() };
    let mut seen = HashSet::new();
    records.filter(&(0..records.len()).map(|row| columns[0].is_null(row) || seen.insert(identity(row))).collect())
}
