//! Rows on which a kernel could not do its work. They stay bitmaps until the whole expression is done, so that `if`,
//! `&&`, `||` and `coalesce` can compute both sides on all rows and then forgive the side that a row does not need.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_records::json_read::excerpt;
use flowloom_records::scalar_write::text_of;

use crate::Failures;
use crate::kernels::{at, both, stretch_bits};

pub const OVERFLOW: &str = "overflow";

#[derive(Clone)]
struct Problem {
    /// One bit for each row, or one for all.
    rows: BooleanBuffer,
    reason: &'static str,
    /// The values that the reason is about.
    values: Option<ArrayRef>,
    quote: Option<Arc<str>>,
    /// Where on the stack the value that it spoils is.
    slot: usize,
}

#[derive(Clone, Default)]
pub struct Problems {
    found: Vec<Problem>,
    /// The slot of the running kernel's first argument, and of its result.
    slot: usize,
}

impl Problems {
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    pub fn add(&mut self, rows: Option<BooleanBuffer>, reason: &'static str) {
        self.add_about(rows, None, reason);
    }

    pub fn add_about(&mut self, rows: Option<BooleanBuffer>, values: Option<&ArrayRef>, reason: &'static str) {
        if let Some(rows) = rows.filter(BooleanBuffer::has_true) {
            self.found.push(Problem { rows, reason, values: values.cloned(), quote: None, slot: self.slot });
        }
    }

    /// Takes over the problems of a value that was computed elsewhere.
    pub fn adopt(&mut self, other: &Problems) {
        self.found.extend(other.found.iter().map(|problem| Problem { slot: self.slot, ..problem.clone() }));
    }

    /// Takes over the problems of list items as problems of their lists.
    pub fn adopt_items(&mut self, items: &Problems, offsets: &[i32]) {
        for problem in &items.found {
            self.add(Some(crate::kernels::lists::any_item(offsets, &problem.rows)), problem.reason);
        }
    }

    /// Forgives an argument of the running kernel on the rows that don't need it.
    pub fn only_where(&mut self, argument: usize, needed: impl Fn() -> BooleanBuffer) {
        self.forgive(|other| (other == argument).then(&needed));
    }

    /// As [`Problems::only_where`], for any of its arguments.
    pub fn forgive(&mut self, needed: impl Fn(usize) -> Option<BooleanBuffer>) {
        self.found.retain_mut(|problem| {
            if let Some(needed) = problem.slot.checked_sub(self.slot).and_then(&needed) {
                problem.rows = both(&problem.rows, &needed);
            }
            problem.rows.has_true()
        });
    }

    /// Runs a kernel whose arguments start at `slot`. What it finds is blamed on `quote`.
    pub fn during<T>(&mut self, slot: usize, quote: &Arc<str>, kernel: impl FnOnce(&mut Self) -> T) -> T {
        self.slot = slot;
        let result = kernel(self);
        for problem in self.found.iter_mut().rev().take_while(|problem| problem.slot >= slot) {
            problem.slot = slot;
            problem.quote.get_or_insert_with(|| quote.clone());
        }
        result
    }

    /// Fails the rows. A problem that no kernel was blamed for is placed in `place`.
    pub fn report(self, place: &str, failures: &mut Failures) {
        for Problem { rows, reason, values, quote, .. } in self.found {
            let quote = quote.as_deref().unwrap_or(place);
            for row in stretch_bits(&rows, failures.rows()).set_indices() {
                let message = match values.as_ref().and_then(|values| text_of(values, at(values, row))) {
                    Some(value) => format!("\"{}\" {reason} in {quote}", excerpt(&value)),
                    None => format!("{reason} in {quote}"),
                };
                failures.fail(row, message);
            }
        }
    }
}
