//! Bounds what one thread makes of one batch. The limits on values hold for each record, and a batch has many.
//!
//! Whatever can make far more bytes than it was given says so here. Past the allowance the work is abandoned, wherever
//! it is, so that its caller can start over with fewer records. It unwinds, so no half-made value is ever seen.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;

use crate::{Batch, Rows, arrays};

pub const UNLIMITED: usize = usize::MAX;
/// About what a value takes in a column, apart from long text.
pub const VALUE_BYTES: usize = 16;

thread_local! {
    static ALLOWED: Cell<usize> = const { Cell::new(UNLIMITED) };
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

struct Overdrawn;

/// Gives the result of the work unless it was abandoned, and the bytes that it has spent.
pub fn attempt<T>(allowed: usize, work: impl FnOnce() -> T) -> (Option<T>, usize) {
    let (outer_allowed, outer_spent) = (ALLOWED.replace(allowed), SPENT.replace(0));
    let result = catch_unwind(AssertUnwindSafe(work));
    ALLOWED.set(outer_allowed);
    let spent = SPENT.replace(outer_spent);
    match result {
        Err(panic) if !panic.is::<Overdrawn>() => resume_unwind(panic),
        result => (result.ok(), spent),
    }
}

/// Whether the work that is under way can still be abandoned.
pub fn is_limited() -> bool {
    ALLOWED.get() != UNLIMITED
}

/// To be said before anything that must not be done twice. From here on, bytes are only counted.
pub fn lift() {
    ALLOWED.set(UNLIMITED);
}

#[inline]
pub fn spend(bytes: usize) {
    SPENT.set(SPENT.get().saturating_add(bytes));
    if SPENT.get() > ALLOWED.get() {
        resume_unwind(Box::new(Overdrawn));
    }
}

/// For a copy of the long texts and the lists, which many rows may only have shared so far.
pub fn spend_on_copy(values: &dyn Array, copies: usize) {
    let is_short =
        values.as_string_view_opt().map_or(!values.data_type().is_nested(), |it| it.data_buffers().is_empty());
    if !is_short {
        spend(arrays::bytes_shown(values).saturating_sub(values.len() * VALUE_BYTES).saturating_mul(copies));
    }
}

pub fn spend_on_records(records: &Batch) {
    for column in &records.columns {
        spend_on_copy(column.operand(), column.as_repeated().map_or(1, |_| records.len()));
    }
}

/// For picking these rows, which copies the items of their lists, though no text.
pub fn spend_on_rows(values: &dyn Array, rows: &Rows) {
    match values.data_type() {
        DataType::Struct(_) => values.as_struct().columns().iter().for_each(|column| spend_on_rows(column, rows)),
        DataType::List(_) => {
            let lists = values.as_list::<i32>();
            let items: usize = rows.iter().flatten().map(|row| lists.value_length(row as usize) as usize).sum();
            spend(items.saturating_mul(row_bytes(lists.values())));
        }
        _ => {}
    }
}

/// What picking a row takes on average.
pub fn row_bytes(values: &dyn Array) -> usize {
    match values.data_type() {
        DataType::Struct(_) => values.as_struct().columns().iter().map(|column| row_bytes(column)).sum(),
        DataType::List(_) => {
            let lists = values.as_list::<i32>();
            let items = (lists.offsets()[lists.len()] - lists.offsets()[0]) as usize;
            items.saturating_mul(row_bytes(lists.values())) / lists.len().max(1)
        }
        _ => VALUE_BYTES,
    }
}
