//! Works on some of a batch's rows, or on the items of its lists, as a batch of their own.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use flowloom_records::{Batch, Column, Ids, Selection, arrays, mix};

use crate::kernels::lists::owners;
use crate::{Clock, Failures, Frame};

/// Records that each come from one row of an outer frame, which fails when they do.
pub struct Inner {
    pub record: Batch,
    /// The outer row of each record, rising.
    pub owners: Vec<u32>,
    /// Marks the list items that are null. They are no records, and can't fail.
    pub nulls: Option<NullBuffer>,
    primary: Option<Batch>,
    secondary: Option<Batch>,
    parameters: Batch,
    clock: Clock,
}

pub fn properties(pages: &StructArray) -> Vec<Column> {
    (0..pages.num_columns()).map(|index| arrays::page_property(pages, index).into()).collect()
}

impl Inner {
    fn new(frame: &Frame, owners: Vec<u32>, record: impl FnOnce(&mut Selection) -> Batch) -> Self {
        let mut selection = Selection::new(owners.clone().into());
        let record = record(&mut selection);
        let mut follow =
            |batch: &Batch| if batch.len() == 1 { batch.clone() } else { batch.select_with(&mut selection) };
        let (primary, secondary) = (frame.primary.map(&mut follow), frame.secondary.map(&mut follow));
        Self {
            record,
            owners,
            nulls: None,
            primary,
            secondary,
            parameters: follow(frame.parameters),
            clock: frame.clock,
        }
    }

    pub fn rows(frame: &Frame, keep: &BooleanBuffer) -> Self {
        Self::new(frame, keep.set_indices_u32().collect(), |selection| frame.record.select_with(selection))
    }

    /// The items of a list of pages for each row. `Primary` stays the outermost record.
    pub fn items(frame: &Frame, lists: &ArrayRef) -> (Self, OffsetBuffer<i32>, ArrayRef) {
        let (offsets, items) = arrays::list_items(lists.as_list());
        let (pages, owners, outer) = (items.as_struct(), owners(&offsets), &frame.record.ids);
        let identity = |(item, owner): (usize, &u32)| {
            // The complement keeps these apart from the identities that fan-outs make.
            mix(outer.identities()[*owner as usize], !(item as u64 - offsets[*owner as usize] as u64))
        };
        let identities = UInt64Array::from_iter_values(owners.iter().enumerate().map(identity));
        let rows = UInt64Array::from_iter_values(owners.iter().map(|owner| outer.rows()[*owner as usize]));
        let ids = Ids::split_off(&mut vec![Arc::new(rows), Arc::new(identities)], 0);
        let record = Batch::new(properties(pages), ids, pages.len());
        let frame = Frame { primary: frame.primary.or(Some(frame.record)), ..*frame };
        (Self { nulls: pages.nulls().cloned(), ..Self::new(&frame, owners, |_| record) }, offsets, items)
    }

    /// Runs `work` on the records, and passes their failures on to the outer rows.
    pub fn run<T>(&self, failures: &mut Failures, work: impl FnOnce(&Frame, &mut Failures) -> T) -> T {
        let frame = Frame {
            record: &self.record,
            primary: self.primary.as_ref(),
            secondary: self.secondary.as_ref(),
            parameters: &self.parameters,
            clock: self.clock,
        };
        let mut own = Failures::new(self.record.len());
        let result = work(&frame, &mut own);
        for (row, reason) in own.iter().filter(|(row, _)| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)))
        {
            failures.fail(self.owners[row] as usize, reason);
        }
        result
    }
}
