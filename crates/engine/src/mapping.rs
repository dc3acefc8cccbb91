//! Shapes that treat each record by itself and keep nothing. They are the same code in every kind of graph.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Failures, Frame};
use flowloom_model::Result;
use flowloom_records::Batch;

use crate::exec::{Context, Operator};
use crate::explain::Account;
use crate::shapes::fan_out::FanOut;

pub trait Mapping: Send + Sync {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped;

    /// Why it treats the frame's one record as it does.
    fn explain(&self, _frame: &Frame<'_>) -> Account {
        Account::default()
    }
}

/// Failed records are still in it.
pub enum Mapped {
    /// One record for each that came in.
    Changed(Batch),
    /// For each new record, the row of the one that it came from; these never fall. Failures are of those rows.
    Multiplied(Vec<u32>, Batch),
    /// The records as they were: these leave by the main output, and all others by the second.
    Routed(BooleanBuffer),
}

/// Runs a mapping in a data flow.
pub struct Mapper(pub Arc<dyn Mapping>);

impl Operator for Mapper {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        context.explain(&batch, |frame, _| self.0.explain(frame));
        let mut failures = Failures::new(batch.len());
        match self.0.apply(&context.frame(&batch), &mut failures) {
            Mapped::Changed(changed) => {
                let changed = context.survivors(&batch, &failures, changed);
                context.emit(changed);
            }
            Mapped::Multiplied(rows, records) => {
                let fan_out = FanOut(rows);
                let output = fan_out.copies(&batch).with_columns(records.columns);
                let output = fan_out.survivors(context, &batch, &failures, output);
                context.emit(output);
            }
            Mapped::Routed(matches) => {
                context.fail(&batch, &failures);
                let sound = failures.survivors();
                context.emit_where(0, &batch, &(&matches & &sound));
                context.emit_where(1, &batch, &(&!&matches & &sound));
            }
        }
        Ok(())
    }
}
