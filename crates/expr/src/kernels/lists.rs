//! Kernels on lists.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use flowloom_records::allowance::{self, VALUE_BYTES};
use flowloom_records::arrays;

use super::compare::compare;
use super::{at, interleave, rows_of};
use crate::sort_rows;
use crate::syntax::Comparison;

/// The row that each item belongs to.
pub fn owners(offsets: &OffsetBuffer<i32>) -> Vec<u32> {
    offsets.lengths().zip(0..).flat_map(|(len, row)| std::iter::repeat_n(row, len)).collect()
}

/// The lists that have an item whose bit is set.
pub fn any_item(offsets: &[i32], items: &BooleanBuffer) -> BooleanBuffer {
    let has_one = |row: usize| (offsets[row]..offsets[row + 1]).any(|item| items.value(item as usize));
    BooleanBuffer::collect_bool(offsets.len() - 1, has_one)
}

/// The offsets of `len` lists whose items belong to these rising rows.
pub fn offsets_of(owners: impl IntoIterator<Item = u32>, len: usize) -> OffsetBuffer<i32> {
    let mut lengths = vec![0; len];
    owners.into_iter().for_each(|owner| lengths[owner as usize] += 1);
    OffsetBuffer::from_lengths(lengths)
}

pub fn contains(lists: &ArrayRef, wanted: &ArrayRef) -> BooleanBuffer {
    let (offsets, items) = arrays::list_items(lists.as_list());
    if lists.len() == 1 && wanted.len() != 1 {
        return among(wanted, &items);
    }
    let wanted = if wanted.len() == 1 { wanted.clone() } else { arrays::take(wanted, &owners(&offsets).into()) };
    any_item(&offsets, &compare(Comparison::Equal, &items, &wanted))
}

/// Whether each value is in one list that all rows share, which is not copied for each of them.
fn among(values: &ArrayRef, items: &ArrayRef) -> BooleanBuffer {
    if items.len() >= LOOKUP_FROM && items.data_type() == values.data_type() {
        return Lookup::of([items.clone()]).has(values);
    }
    let equal = |index| compare(Comparison::Equal, values, &items.slice(index, 1));
    (0..items.len()).fold(BooleanBuffer::new_unset(values.len()), |found, index| &found | &equal(index))
}

/// From this many items on, `in` looks a value up instead of comparing it with each.
pub const LOOKUP_FROM: usize = 16;

/// Values of one type.
pub struct Lookup(foldhash::HashSet<Vec<u8>>);

impl Lookup {
    pub fn of(columns: impl IntoIterator<Item = ArrayRef>) -> Self {
        let mut keys = foldhash::HashSet::default();
        for column in columns {
            keys.extend(sort_rows(&[(column, false)]).iter().map(|row| row.data().to_vec()));
        }
        Self(keys)
    }

    pub fn has(&self, values: &ArrayRef) -> BooleanBuffer {
        sort_rows(&[(values.clone(), false)]).iter().map(|row| self.0.contains(row.data())).collect()
    }
}

/// One list for each row, with an item from each of one or more columns.
pub fn from_columns(columns: &[ArrayRef]) -> ArrayRef {
    let len = rows_of(columns);
    allowance::spend(len * columns.len() * VALUE_BYTES);
    let picks =
        (0..len).flat_map(|row| columns.iter().enumerate().map(move |(index, column)| (index, at(column, row))));
    let items = interleave(columns, &picks.collect::<Vec<_>>());
    arrays::list(OffsetBuffer::from_repeated_length(columns.len(), len), items)
}

/// A property of pages or, as one flat list, of the pages in lists.
pub fn property(values: &ArrayRef, index: usize) -> ArrayRef {
    let Some(lists) = values.as_list_opt() else { return arrays::page_property(values.as_struct(), index) };
    let (offsets, items) = arrays::list_items(lists);
    let found = property(&items, index);
    match found.as_list_opt::<i32>() {
        Some(inner) => {
            let flat = offsets.iter().map(|offset| inner.offsets()[*offset as usize]);
            arrays::list(OffsetBuffer::new(flat.collect()), inner.values().clone())
        }
        None => arrays::list(offsets, found),
    }
}
