//! Secondary records in memory, by key.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use flowloom_model::Schema;
use flowloom_records::{Batch, Column, Ids, Selection};

use super::held_column::HeldColumn;
use super::key_set::{ABSENT, KeySet};
use super::keys::Keys;

/// What an index takes for each record besides its values: a word, its slots and its number.
const BYTES_A_RECORD: usize = 48;

/// Takes secondary records in order.
#[derive(Default)]
pub struct IndexBuilder {
    /// They are numbered at the end, when the table can be made at its full size.
    keys: Vec<Keys>,
    columns: Vec<HeldColumn>,
    pub bytes: usize,
}

impl IndexBuilder {
    pub fn push(&mut self, keys: Keys, columns: &[ArrayRef]) {
        self.columns.resize_with(columns.len(), HeldColumn::default);
        let values: usize = self.columns.iter_mut().zip(columns).map(|(held, values)| held.push(values)).sum();
        self.bytes += values + keys.len() * BYTES_A_RECORD;
        self.keys.push(keys);
    }

    fn len(&self) -> usize {
        self.keys.iter().map(Keys::len).sum()
    }

    /// The records, without their index.
    pub fn into_records(self, schema: &Schema) -> Batch {
        let len = self.len();
        Batch::new(finished(self.columns, schema), Ids::of_rows(0..len as u64), len)
    }

    /// The columns in `unread` are let go.
    pub fn finish(self, schema: &Schema, unread: &[usize], threads: usize) -> Index {
        let (keys, repeats) = KeySet::by_first_row(&self.keys, threads);
        drop(self.keys);
        let mut columns = finished(self.columns, schema);
        unread.iter().for_each(|index| columns[*index] = HeldColumn::default().finish(&schema.fields[*index].ty));
        let groups = (!repeats.is_empty()).then(|| Groups::of(&repeats, keys.len()));
        Index { keys, groups, columns }
    }
}

fn finished(mut columns: Vec<HeldColumn>, schema: &Schema) -> Vec<Column> {
    columns.resize_with(schema.fields.len(), HeldColumn::default);
    columns.into_iter().zip(&schema.fields).map(|(column, field)| column.finish(&field.ty)).collect()
}

/// The rows of each key, in order.
struct Groups {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Groups {
    fn of(repeats: &[(u32, u32)], len: usize) -> Self {
        let (mut numbers, mut starts) = (Vec::from_iter(0..len as u32), vec![0; len + 1]);
        repeats.iter().for_each(|(row, first)| numbers[*row as usize] = *first);
        numbers.iter().for_each(|number| starts[*number as usize] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut rows = vec![0; numbers.len()];
        for (row, number) in numbers.iter().enumerate().rev() {
            starts[*number as usize] -= 1;
            rows[starts[*number as usize] as usize] = row as u32;
        }
        Self { starts, rows }
    }
}

pub struct Index {
    keys: KeySet,
    /// Where no key repeats there are none: a key's number is its only row.
    groups: Option<Groups>,
    columns: Vec<Column>,
}

/// The secondary records that match each record of a batch.
pub struct Matches {
    index: Arc<Index>,
    numbers: Vec<u32>,
}

impl Matches {
    /// Only the `wanted` rows match anything.
    pub fn find(index: Arc<Index>, keys: &Keys, wanted: &BooleanBuffer) -> Self {
        let mut numbers = index.keys.find(keys);
        (!wanted).set_indices().for_each(|row| numbers[row] = ABSENT);
        Self { index, numbers }
    }

    #[inline]
    pub fn rows_of(&self, row: usize) -> &[u32] {
        match (&self.numbers[row], &self.index.groups) {
            (&ABSENT, _) => &[],
            (number, None) => std::slice::from_ref(number),
            (number, Some(Groups { starts, rows })) => {
                &rows[starts[*number as usize] as usize..starts[*number as usize + 1] as usize]
            }
        }
    }

    pub fn any(&self) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.numbers.len(), |row| self.numbers[row] != ABSENT)
    }

    pub fn count_several(&self) -> usize {
        self.index
            .groups
            .as_ref()
            .map_or(0, |_| (0..self.numbers.len()).filter(|row| self.rows_of(*row).len() > 1).count())
    }

    /// Cuts the batch into stretches that have about `most` matches at most.
    pub fn parts(&self, most: usize) -> Vec<Range<usize>> {
        let (mut parts, mut first, mut count) = (Vec::new(), 0, 0);
        for row in (0..self.numbers.len()).take_while(|_| self.index.groups.is_some()) {
            if count >= most {
                parts.push(std::mem::replace(&mut first, row)..row);
                count = 0;
            }
            count += self.rows_of(row).len();
        }
        parts.push(first..self.numbers.len());
        parts
    }

    /// The properties of some secondary records.
    pub fn columns(&self, selection: &mut Selection) -> Vec<Column> {
        self.index.columns.iter().map(|column| selection.of(column)).collect()
    }
}

/// The rows in which no key column is null.
pub fn complete_keys(columns: &[ArrayRef], len: usize) -> BooleanBuffer {
    let nulls = columns.iter().filter_map(|column| column.logical_nulls());
    nulls.fold(BooleanBuffer::new_set(len), |complete, nulls| &complete & nulls.inner())
}
