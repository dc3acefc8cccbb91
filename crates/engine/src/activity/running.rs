//! An activity takes one record through all its steps before the next, so each step sees what earlier ones wrote.

use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::OffsetBuffer;
use flowloom_expr::{Failures, Performer, Program, Projection};
use flowloom_model::{Error, Result, SchemaRef, Type};
use flowloom_records::host::Host;
use flowloom_records::json_write::json_of;
use flowloom_records::scalar_write::text_of;
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Turn, arrays};

use crate::exec::{Callable, Context, Hold, Operator, Setup};
use crate::plan::Plan;

/// What a step does outside its record.
pub enum Deed {
    Write { projection: Projection, keys: Vec<(usize, String)>, is_history: bool },
    Run { name: String, enter: Projection, leave: Option<(Projection, SchemaRef)> },
    Log,
}

pub struct Steps {
    pub name: String,
    pub program: Program,
    pub deeds: Vec<Deed>,
    pub uses: Arc<Plan>,
    /// Whether records leave as the steps have made them.
    pub changes: bool,
}

enum Means {
    Sink(Arc<dyn Sink>),
    Flow(Box<Callable>),
    Log,
    Nothing,
}

struct Running {
    steps: Arc<Steps>,
    /// For each deed. There are none in a preview, unless it reads its own writes.
    means: Vec<Means>,
    hold: Arc<Hold>,
}

impl Steps {
    pub fn start(self: &Arc<Self>, setup: &Setup<'_>) -> Result<Arc<dyn Operator>> {
        let hold = setup.hold();
        let open = |(index, deed): (usize, &Deed)| {
            setup.inside_held(&self.uses, index + 1, &hold, |step| match deed {
                Deed::Write { .. } => Ok(step.open_sink()?.map_or(Means::Nothing, Means::Sink)),
                Deed::Run { name, .. } => Ok(Means::Flow(step.open_callee(name)?.into())),
                Deed::Log => Ok(if setup.writes() { Means::Log } else { Means::Nothing }),
            })
        };
        let means = self
            .deeds
            .iter()
            .enumerate()
            .filter(|_| setup.writes() || setup.keeps_unsaved())
            .map(open)
            .collect::<Result<_>>()?;
        Ok(Arc::new(Running { steps: self.clone(), means, hold }))
    }
}

impl Operator for Running {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let changed = match self.means.is_empty() {
            true => self.steps.program.run(&context.frame(&batch), None, &mut failures),
            false => context.turn().in_order(|| self.one_by_one(&batch, context, &mut failures))?,
        };
        let output = context.survivors(&batch, &failures, if self.steps.changes { changed } else { batch.clone() });
        context.emit(output);
        Ok(())
    }
}

impl Running {
    /// A record that fails leaves nothing written.
    fn one_by_one(&self, batch: &Batch, context: &Context<'_, '_>, failures: &mut Failures) -> Result<Batch> {
        let mut changed = Vec::new();
        for row in 0..batch.len() {
            let (record, mut own) = (batch.slice(row, 1), Failures::new(1));
            let (frame, (done, fatal)) = (context.frame(&record), Default::default());
            let errand =
                Errand { running: self, host: context.host(), record: &record, now: frame.clock.now, done, fatal };
            let after = self.steps.program.perform(&frame, &errand, &mut own);
            self.hold.settle(own.is_empty())?;
            errand.fatal.take().map_or(Ok(()), Err)?;
            own.reason(0).into_iter().for_each(|reason| failures.fail(row, reason));
            changed.extend(self.steps.changes.then_some(after));
        }
        Ok(if changed.is_empty() { batch.clone() } else { batch.with_columns(Batch::concat(&changed)?.columns) })
    }
}

/// One record's way through the steps.
struct Errand<'a> {
    running: &'a Running,
    host: &'a dyn Host,
    record: &'a Batch,
    /// How many deeds it has done.
    done: Cell<u64>,
    now: i64,
    /// An error that ends the run, and not just this record.
    fatal: Cell<Option<Error>>,
}

impl Performer for Errand<'_> {
    fn perform(&self, effect: usize, record: &Batch, value: Option<&ArrayRef>) -> Result<Option<ArrayRef>, String> {
        // An item of a list takes its record's place in the order, and each deed draws numbers of its own.
        let mut placed = self.record.with_columns(record.columns.clone());
        placed.ids = placed.ids.told_apart([self.done.replace(self.done.get() + 1)]);
        match (&self.running.steps.deeds[effect], &self.running.means[effect]) {
            (Deed::Write { projection, keys, is_history }, Means::Sink(sink)) => {
                let mut written = fit(projection, &placed)?;
                if *is_history {
                    crate::strategies::built_in::stamp(&mut written, self.now);
                }
                if let Some((_, key)) = keys.iter().find(|(index, _)| written.array(*index).is_null(0)) {
                    return Err(format!("the key {key} is null"));
                }
                self.unless_fatal(sink.write(&written, Turn::immediate()))?;
            }
            (Deed::Run { name, enter, leave }, Means::Flow(flow)) => {
                let called = self.unless_fatal(flow.call(fit(enter, &placed)?, self.host))?;
                if let Some((_, failed)) = called.failures.into_iter().next() {
                    return Err(if failed.message.contains(name) {
                        failed.message
                    } else {
                        format!("in {name}: {}", failed.message)
                    });
                }
                return leave.as_ref().map(|(leave, item)| kept(called.output, leave, item)).transpose();
            }
            (_, Means::Log) => {
                value.into_iter().for_each(|value| self.host.log(&self.running.steps.name, &shown(value)))
            }
            _ => {}
        }
        Ok(None)
    }
}

impl Errand<'_> {
    fn unless_fatal<T>(&self, result: Result<T>) -> Result<T, String> {
        result.inspect_err(|error| self.fatal.set(Some(error.clone()))).map_err(|error| error.to_string())
    }
}

fn fit(projection: &Projection, records: &Batch) -> Result<Batch, String> {
    let mut failures = Failures::new(records.len());
    let fitted = projection.apply(records, &mut failures);
    failures.iter().next().map_or(Ok(fitted), |(_, reason)| Err(reason.into()))
}

/// A flow's outputs as one list.
fn kept(outputs: Option<Batch>, leave: &Projection, item: &SchemaRef) -> Result<ArrayRef, String> {
    let Some(outputs) = outputs else { return Ok(arrays::unset(&Type::list_of(Type::Page(item.clone())), 1)) };
    let pages = arrays::page(item, fit(leave, &outputs)?.arrays(), None, outputs.len());
    Ok(arrays::list(OffsetBuffer::from_lengths([outputs.len()]), pages))
}

fn shown(value: &ArrayRef) -> String {
    let is_scalar = !value.data_type().is_nested() && !value.data_type().is_null();
    is_scalar.then(|| text_of(value, 0)).flatten().unwrap_or_else(|| json_of(value, 0))
}
