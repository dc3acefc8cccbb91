//! Kernels on lists.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use flowloom_records::arrays;

use super::compare::compare;
use super::{at, interleave, rows_of, stretch};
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
    let len = super::common_len([lists.len(), wanted.len()]);
    let (offsets, items) = arrays::list_items(stretch(lists, len).as_list());
    let wanted = if wanted.len() == 1 { wanted.clone() } else { arrays::take(wanted, &owners(&offsets).into()) };
    any_item(&offsets, &compare(Comparison::Equal, &items, &wanted))
}

/// One list for each row, with an item from each of one or more columns.
pub fn from_columns(columns: &[ArrayRef]) -> ArrayRef {
    let len = rows_of(columns);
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
