//! A batch of records. Its schema is in the plan, not in the batch.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_model::Result;

use crate::column::concatenated;
use crate::{Column, Ids, Rows, Selection};

#[derive(Debug, Clone)]
pub struct Batch {
    /// In the order of the schema's fields.
    pub columns: Vec<Column>,
    pub ids: Ids,
    /// The input file or stream partition that the records came from.
    pub partition: u32,
    len: usize,
}

impl Batch {
    pub fn new(columns: Vec<Column>, ids: Ids, len: usize) -> Self {
        Self { columns, ids, partition: 0, len }
    }

    /// Records that start at row `first` of their source.
    pub fn from_arrays(arrays: Vec<ArrayRef>, first: u64, len: usize) -> Self {
        Self::new(arrays.into_iter().map(Column::Ready).collect(), Ids::of_rows(first..first + len as u64), len)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn array(&self, index: usize) -> &ArrayRef {
        self.columns[index].array()
    }

    pub fn arrays(&self) -> Vec<ArrayRef> {
        self.columns.iter().map(|column| column.array().clone()).collect()
    }

    /// The same records with other properties.
    pub fn with_columns(&self, columns: Vec<Column>) -> Self {
        Self { columns, ids: self.ids.clone(), partition: self.partition, len: self.len }
    }

    /// These rows, none of them null. No values are copied until they are read.
    pub fn select(&self, rows: Rows) -> Self {
        self.select_with(&mut Selection::new(rows))
    }

    pub fn select_with(&self, selection: &mut Selection) -> Self {
        let columns = self.columns.iter().map(|column| selection.of(column)).collect();
        Self { columns, ids: self.ids.select(selection), partition: self.partition, len: selection.rows().len() }
    }

    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        let count = keep.count_set_bits();
        if count == self.len {
            return self.clone();
        }
        let mut rows = Vec::with_capacity(count);
        rows.extend(keep.set_indices_u32());
        self.select(rows.into())
    }

    pub fn slice(&self, offset: usize, len: usize) -> Self {
        if len == self.len {
            return self.clone();
        }
        let cut = |column: &Column| column.slice(offset, len);
        Self { columns: self.columns.iter().map(cut).collect(), ids: self.ids.map(cut), partition: self.partition, len }
    }

    /// A copy that holds on to no more memory than it shows, for keeping.
    pub fn detached(&self) -> Self {
        let own = |column: &Column| Column::Ready(crate::arrays::compact(column.array()));
        Self { columns: self.columns.iter().map(own).collect(), ids: self.ids.map(own), ..*self }
    }

    /// Joins one or more batches of one schema.
    pub fn concat(batches: &[Batch]) -> Result<Self> {
        let [first, rest @ ..] = batches else { flowloom_model::bail!("there are no batches to join") };
        if rest.is_empty() {
            return Ok(first.clone());
        }
        let ids = Ids::concat(&Vec::from_iter(batches.iter().map(|batch| (&batch.ids, batch.len))))?;
        let column = |index: usize| concatenated(batches.iter().map(|batch| batch.array(index).clone()));
        let columns = (0..first.columns.len()).map(column);
        let len = batches.iter().map(Batch::len).sum();
        Ok(Self { columns: columns.collect::<Result<_>>()?, ids, partition: first.partition, len })
    }

    /// Sorts united paths by position and ordinals. Equal records stay in the order of their paths.
    pub fn in_source_order(self) -> Self {
        let (positions, ordinals) = (self.ids.positions(), self.ids.ordinals());
        let compare = |a: &u32, b: &u32| {
            let (a, b) = (*a as usize, *b as usize);
            let by_ordinals = || ordinals.iter().map(|level| level[a]).cmp(ordinals.iter().map(|level| level[b]));
            positions[a].cmp(&positions[b]).then_with(by_ordinals)
        };
        let mut rows: Vec<u32> = (0..self.len as u32).collect();
        if rows.is_sorted_by(|a, b| compare(a, b).is_le()) {
            return self;
        }
        rows.sort_by(compare);
        self.select(rows.into())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{AsArray, Int64Array};
    use arrow::datatypes::Int64Type;

    use super::*;

    fn values(batch: &Batch) -> Vec<i64> {
        batch.array(0).as_primitive::<Int64Type>().values().to_vec()
    }

    #[test]
    fn the_copies_of_copies_all_differ_and_a_sole_copy_is_its_original() {
        let fan_out =
            |batch: &Batch, rows: Vec<u32>, ordinals: Vec<u32>| batch.select(rows.into()).ids.fanned_out(ordinals);
        let source = Batch::from_arrays(Vec::new(), 5, 3);
        let once = Batch::new(Vec::new(), fan_out(&source, vec![0, 1, 1, 2], vec![0, 0, 1, 0]), 4);
        assert_eq!([once.ids.identities()[0], once.ids.identities()[3]], [5, 7]);
        let twice = fan_out(&once, vec![1, 1, 2, 2], vec![0, 1, 0, 1]);
        assert_eq!(std::collections::BTreeSet::from_iter(twice.identities()).len(), 4);
    }

    #[test]
    fn united_paths_return_to_source_order() {
        let source = Batch::from_arrays(vec![Arc::new(Int64Array::from(vec![10, 20]))], 5, 2);
        let mut copies = source.select(vec![0, 0, 0, 1].into());
        copies.ids = copies.ids.fanned_out(vec![0, 1, 2, 0]);
        let paths = [copies.select(vec![1, 3].into()), copies.select(vec![0, 2].into())];
        let united = Batch::concat(&paths).unwrap().in_source_order();
        assert_eq!(values(&united), [10, 10, 10, 20]);
        assert_eq!((united.ids.rows(), united.ids.ordinals()[0]), (&[5, 5, 5, 6][..], &[0, 1, 2, 0][..]));
    }
}
