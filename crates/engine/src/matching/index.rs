//! Secondary records in memory, by key.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use flowloom_model::{Field, Schema};
use flowloom_records::{Column, Selection, arrays};

use super::keys::{ABSENT, KeySet, Keys};

/// Takes secondary records in order.
#[derive(Default)]
pub struct IndexBuilder {
    keys: KeySet,
    /// Each record's key number.
    numbers: Vec<u32>,
    parts: Vec<Vec<ArrayRef>>,
}

impl IndexBuilder {
    pub fn push(&mut self, keys: &Keys, columns: Vec<ArrayRef>) {
        self.numbers.extend(self.keys.insert(keys).0);
        self.parts.push(columns);
    }

    /// The columns of each batch that was pushed.
    pub fn into_parts(self) -> Vec<Vec<ArrayRef>> {
        self.parts
    }

    pub fn finish(self, schema: &Schema) -> Index {
        let Self { keys, numbers, parts } = self;
        let column = |(index, field): (usize, &Field)| match parts.as_slice() {
            [] => arrays::unset(&field.ty, 0).into(),
            [only] => only[index].clone().into(),
            _ => Column::joined(parts.iter().map(|part| part[index].clone()).collect()),
        };
        let columns = schema.fields.iter().enumerate().map(column).collect();
        let groups = (keys.len() < numbers.len()).then(|| Groups::of(&numbers, keys.len()));
        Index { keys, groups, columns }
    }
}

/// The rows of each key, in order.
struct Groups {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Groups {
    fn of(numbers: &[u32], key_count: usize) -> Self {
        let mut starts = vec![0; key_count + 1];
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
    /// Where no key repeats there are none: a key's number is its row.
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
