//! Hidden columns that go wherever their records go, such as what a record was when it entered a retry's loop.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, new_null_array};

use crate::Column;

/// By a shape's number or hash, or by one of the keys below. Checkpoints hold the keys, so they never change.
#[derive(Debug, Clone, Default)]
pub struct Carried(pub BTreeMap<u64, Vec<Column>>);

impl Carried {
    /// In a called flow: the record's position in the outermost one.
    pub(crate) const OUTER_POSITION: u64 = u64::MAX - 1;
    /// Where the idempotency keys stood when the rules that the record called had ended.
    pub const STANDINGS: u64 = u64::MAX - 2;
    /// In a called flow: the idempotency key of the call.
    pub const CALL: u64 = u64::MAX - 3;
    /// Of records that are followed.
    pub const MARKS: u64 = u64::MAX - 16;

    pub fn get(&self, key: u64) -> Option<&[Column]> {
        self.0.get(&key).map(Vec::as_slice)
    }

    pub fn put(&mut self, key: u64, columns: Vec<Column>) {
        self.0.insert(key, columns);
    }

    pub(crate) fn map(&self, mut each: impl FnMut(&Column) -> Column) -> Self {
        Self(self.0.iter().map(|(key, columns)| (*key, columns.iter().map(&mut each).collect())).collect())
    }

    /// Joins those of several batches, each with its length. Where one lacks a key, its values are null.
    pub(crate) fn concat(parts: &[(&Carried, usize)]) -> Self {
        let mut joined = Self::default();
        for (key, columns) in parts.iter().flat_map(|(part, _)| &part.0) {
            let join = |(index, model): (usize, &Column)| {
                let piece = |(part, len): &(&Carried, usize)| (part.get(*key).map(|own| own[index].clone()), *len);
                let (pieces, model): (Vec<_>, _) = (parts.iter().map(piece).collect(), model.clone());
                Column::deferred(move || {
                    let array = |(piece, len): &(Option<Column>, usize)| match piece {
                        Some(piece) => piece.array().clone(),
                        None => new_null_array(model.array().data_type(), *len),
                    };
                    let arrays: Vec<ArrayRef> = pieces.iter().map(array).collect();
                    let arrays: Vec<&dyn Array> = arrays.iter().map(AsRef::as_ref).collect();
                    arrow::compute::concat(&arrays).expect("what one key carries has one type")
                })
            };
            joined.0.entry(*key).or_insert_with(|| columns.iter().enumerate().map(join).collect());
        }
        joined
    }
}
