//! Which records of Interaction History repeat an earlier one.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use arrow::array::{Array, AsArray};

use crate::Batch;

/// The columns from the interaction to the outcome. Where they are all the same, a record is a repeat.
pub const IDENTIFYING: RangeInclusive<usize> = 1..=7;

/// Of stored records and the unsaved ones after them, those that saving will keep.
pub fn without_repeats(records: &Batch) -> Batch {
    let columns: Vec<_> = IDENTIFYING.map(|index| records.array(index).as_string_view()).collect();
    let identity =
        |row| -> Vec<_> { columns.iter().map(|texts| texts.is_valid(row).then(|| texts.value(row))).collect() };
    let mut seen = HashSet::new();
    records.filter(&(0..records.len()).map(|row| columns[0].is_null(row) || seen.insert(identity(row))).collect())
}
