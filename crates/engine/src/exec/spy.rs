//! Takes a whole input through a plan with its writes off, and shows what comes by some places.

use std::mem;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::Batch;
use flowloom_records::host::{FailedRecord, Host};
use parking_lot::Mutex;

use super::control::{Control, RunOptions};
use super::driver::{Driven, Driver, Entry, Pace};
use super::environment::{Environment, Nesting};
use super::job::Job;
use super::ledger::Ledger;
use super::operator::{Context, Operator};
use super::pipeline::Pipeline;
use crate::plan::{Input, Node, Plan, Task, Work};

/// Few enough for a reader that soon has what it wants.
const FIRST_MORSEL_ROWS: usize = 1024;

/// A place to look at.
pub struct Peephole {
    inputs: Vec<Input>,
    pub schema: SchemaRef,
}

impl Peephole {
    pub fn before(plan: &Plan, node: usize) -> Self {
        Self { inputs: plan.nodes[node].inputs.clone(), schema: plan.nodes[node].input.clone() }
    }

    pub fn after(plan: &Plan, node: usize, output: usize) -> Self {
        let from = crate::plan::Port { node, output };
        Self { inputs: vec![Input { from, widening: None }], schema: plan.schema_at(from).clone() }
    }
}

pub enum Seen {
    /// At the peephole with this index. Those of one peephole come in order.
    Records(usize, Batch),
    Failure(FailedRecord),
}

pub struct Spying<'a> {
    pub host: &'a dyn Host,
    pub options: &'a RunOptions,
    pub control: &'a Control,
    /// The part of the progress bar that this reading fills.
    pub share: Range<f64>,
}

pub struct Spied {
    pub read: u64,
    /// Whether the input was read to its end.
    pub complete: bool,
}

struct Spy(usize, Arc<Mutex<Vec<Seen>>>);

impl Operator for Spy {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        context.turn().in_order(|| self.1.lock().push(Seen::Records(self.0, batch)));
        Ok(())
    }
}

impl Job {
    /// Goes on until the input ends or `see` breaks. A stop is an error.
    pub(crate) fn spy(
        &self,
        peepholes: &[Peephole],
        Spying { host, options, control, share }: Spying<'_>,
        see: &mut (dyn FnMut(Seen) -> Result<ControlFlow<()>> + Send),
    ) -> Result<Spied> {
        let (mut plan, waiting) = (Plan::clone(&self.plan), Arc::<Mutex<Vec<Seen>>>::default());
        let mut members = Vec::new();
        for (index, Peephole { inputs, schema }) in peepholes.iter().enumerate() {
            let Some(first) = inputs.first() else { continue };
            let spy = plan.push(Node {
                place: format!("/spy/{index}"),
                shape: None,
                within: None,
                inputs: inputs.clone(),
                input: schema.clone(),
                parameters: plan.nodes[first.from.node].parameters.clone(),
                task: Task::new(Work::stateless(Spy(index, waiting.clone())), schema.clone()),
            });
            members.extend(self.leading_to(&plan, spy, options));
        }
        members.sort_unstable();
        members.dedup();
        let plan = Arc::new(plan);
        let mut environment = Environment::new(host, options, control, Ledger::new(&self.shapes));
        let pace = environment.prepare(&plan, &members)?;
        let pace = Pace { first_morsel_rows: pace.morsel_rows.min(FIRST_MORSEL_ROWS), ..pace };
        let pipeline = Pipeline::start(&environment, &plan, &members, &Nesting::default(), None)?;
        let pause = |_| control.is_stopped();
        let driver = Driver { pipeline: &pipeline, host, pace, pause: &pause };
        let stages = self.stages_without_writes(&pipeline);
        let mut complete = true;
        for (stage, &station) in stages.iter().enumerate() {
            let mut feed = environment.feed(&pipeline, station)?;
            let from_source = matches!(feed.entry, Entry::Source { .. });
            let overall = |fraction: f64| {
                share.start + (share.end - share.start) * (stage as f64 + fraction) / stages.len() as f64
            };
            let driven = driver.drive(&mut feed, &mut |mut harvest, mark| {
                let mut ledger = environment.ledger.lock();
                ledger.read += if from_source { harvest.tallies[station].input } else { 0 };
                ledger.enter(&pipeline, &mut harvest, usize::MAX);
                ledger.publish_now_and_then(control, mark.fraction.map(overall));
                let records = mem::take(&mut *waiting.lock());
                for seen in records.into_iter().chain(ledger.failures.drain(..).map(Seen::Failure)) {
                    if see(seen)?.is_break() {
                        complete = false;
                        return Ok(ControlFlow::Break(()));
                    }
                }
                Ok(ControlFlow::Continue(()))
            })?;
            if !complete {
                break;
            }
            if driven == Driven::Paused {
                bail!("it was cancelled");
            }
        }
        let read = environment.ledger.lock().read;
        Ok(Spied { read, complete })
    }

    /// The nodes that a look at `node` runs. Where calls are off, trying them again would only repeat the records.
    pub(super) fn leading_to(&self, plan: &Plan, node: usize, options: &RunOptions) -> Vec<usize> {
        let is_muted = options.live_calls.is_empty() && plan.nodes.iter().any(|node| node.task.outgoing.is_some());
        if self.is_sound && !is_muted { plan.upstream_with_retries(node) } else { plan.upstream_of(node) }
    }

    /// A stream goes on, so its open windows stay open.
    pub(super) fn stages_without_writes(&self, pipeline: &Pipeline) -> Vec<usize> {
        let stays_open =
            |station: &usize| self.follows_a_stream() && matches!(pipeline.node(*station).task.work, Work::Windowed(_));
        pipeline.origins().into_iter().filter(|station| !stays_open(station)).collect()
    }
}
