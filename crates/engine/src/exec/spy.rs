//! Takes a whole input through a plan with its writes off, and shows what comes by some places.

use std::convert::identity;
use std::mem;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::Batch;
use flowloom_records::host::{FailedRecord, Host};
use parking_lot::Mutex;

use super::control::{Control, RunOptions};
use super::environment::Environment;
use super::job::Job;
use super::ledger::Ledger;
use super::operator::{Context, Operator};
use crate::plan::{Input, Node, Plan, Task, Work};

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
        let mut environment = Environment::new(host, options, control, Ledger::new(&self.shapes));
        let mut run = self.dry_run(&mut environment, &Arc::new(plan), &members, None)?.starting_small();
        (run.failure_room, run.share) = (usize::MAX, Some(share));
        let mut is_enough = false;
        // A morsel's failures reach the ledger after this has seen its records, so they are shown the next time.
        let mut show = || {
            let failures = mem::take(&mut run.environment.ledger.lock().failures);
            let records = mem::take(&mut *waiting.lock());
            for seen in failures.into_iter().map(Seen::Failure).chain(records) {
                if see(seen)?.is_break() {
                    is_enough = true;
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        let complete = run.drive(identity, &mut |_, _, _| show())? && show()?.is_continue();
        if !complete && !is_enough {
            bail!("it was cancelled");
        }
        Ok(Spied { read: run.environment.ledger.lock().read, complete })
    }
}
