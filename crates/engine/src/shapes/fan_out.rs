//! One record that becomes several. They stand or fall together, so that a failed record can be sent in again whole.

use arrow::array::{Array, ArrayRef, AsArray};
use flowloom_expr::Failures;
use flowloom_model::{SchemaRef, Type};
use flowloom_records::{Batch, Column, arrays};

use crate::exec::Context;

/// For each of the new records, the row of the one that it came from. The rows never fall.
pub struct FanOut(pub Vec<u32>);

impl FanOut {
    /// A copy of its original for each new record, with an id of its own.
    pub fn copies(&self, batch: &Batch) -> Batch {
        let mut ordinals = vec![0; self.0.len()];
        for index in 1..self.0.len() {
            ordinals[index] = if self.0[index] == self.0[index - 1] { ordinals[index - 1] + 1 } else { 0 };
        }
        let repeats = ordinals.iter().any(|ordinal| *ordinal > 0);
        let mut copies =
            if !repeats && self.0.len() == batch.len() { batch.clone() } else { batch.select(self.0.clone().into()) };
        copies.ids = if repeats { copies.ids.fanned_out(ordinals) } else { copies.ids.passed_fan_out(self.0.len()) };
        copies
    }

    /// Fails the originals of the new records that failed.
    pub fn blame(&self, failures: &Failures, originals: &mut Failures) {
        failures.iter().for_each(|(row, message)| originals.fail(self.0[row] as usize, message));
    }

    /// Keeps the failures of the originals, and gives the new records of all others.
    pub fn survivors(
        &self,
        context: &mut Context<'_, '_>,
        originals: &Batch,
        failures: &Failures,
        output: Batch,
    ) -> Batch {
        if failures.is_empty() {
            return output;
        }
        context.fail(originals, failures);
        let sound = failures.survivors();
        output.filter(&self.0.iter().map(|row| sound.value(*row as usize)).collect())
    }

    /// The pages in a column of pages or of lists of pages, as records. A null page gives none.
    pub fn of_pages(batch: &Batch, column: &ArrayRef) -> (Self, Batch, Batch) {
        let (rows, pages): (Vec<u32>, ArrayRef) = match column.as_list_opt::<i32>() {
            Some(lists) => {
                let (offsets, items) = arrays::list_items(lists);
                (
                    offsets.lengths().enumerate().flat_map(|(row, len)| std::iter::repeat_n(row as u32, len)).collect(),
                    items,
                )
            }
            None => {
                let rows: Vec<u32> = (0..column.len() as u32).filter(|row| column.is_valid(*row as usize)).collect();
                let pages = arrays::take(column, &rows.clone().into());
                (rows, pages)
            }
        };
        let (fan_out, pages) = (Self(rows), pages.as_struct());
        let copies = fan_out.copies(batch);
        let columns = (0..pages.num_columns()).map(|index| Column::Ready(arrays::page_property(pages, index)));
        let items = copies.with_columns(columns.collect());
        (fan_out, copies, items)
    }
}

/// The schema of a page, or of a list's pages.
pub fn page_schema(ty: &Type) -> Option<&SchemaRef> {
    match if let Type::List(item) = ty { item } else { ty } {
        Type::Page(schema) => Some(schema),
        _ => None,
    }
}
