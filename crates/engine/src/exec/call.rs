//! Single-case calls. The flow is started once, and calls that come together go through it as one batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, UInt64Array};
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::host::Host;
use flowloom_records::{Batch, Ids};

use super::control::{Control, RunOptions};
use super::driver::guarded;
use super::environment::{Environment, Nesting};
use super::job::Job;
use super::ledger::Ledger;
use super::pipeline::{Callable, Called, Pipeline};
use crate::plan::Work;

/// What a call takes and gives.
#[derive(Debug, Clone)]
pub struct Signature {
    pub input: SchemaRef,
    /// Absent without an abstract destination.
    pub output: Option<SchemaRef>,
}

pub struct Caller {
    callable: Callable,
    /// The flow reads by key what it writes, so a batch may hold only one call.
    pub one_at_a_time: bool,
    calls: AtomicU64,
}

impl Job {
    /// Refuses a flow that can't answer a single case, with the reason.
    pub fn signature(&self) -> Result<Signature> {
        let Some(input) = self.plan.input_schema() else { bail!("it has no abstract source, so it takes no record") };
        for node in self.plan.main_path().into_iter().map(|node| &self.plan.nodes[node]) {
            let shape = node.shape.as_deref().unwrap_or_default();
            let obstacle = match (&node.task.work, node.task.single_file_written()) {
                (Work::Gather(_), _) => bail!("the shape {shape} sorts or summarizes, which needs a whole batch"),
                (Work::Windowed(_), _) => format!("the shape {shape} has an event strategy"),
                (_, Some(data_set)) => format!("the shape {shape} writes {data_set} as a single file"),
                _ => continue,
            };
            bail!("{obstacle}. Send the records to a stream, and read that in a real-time run");
        }
        Ok(Signature { input: input.clone(), output: self.plan.output_schema().cloned() })
    }

    /// Asks the host for all that a run would read and write, and starts nothing.
    pub fn rehearse(&self, host: &dyn Host, options: &RunOptions) -> Result<()> {
        let control = Control::default();
        let mut environment = Environment::new(host, options, &control, Ledger::new(&self.shapes));
        environment.writes = true;
        environment.prepare(&self.plan, &self.plan.main_path()).map(drop)
    }

    /// Starts the flow, which reads its side inputs. Every call must be given this host.
    pub fn caller(&self, host: &dyn Host, options: &RunOptions) -> Result<Caller> {
        let control = Control::default();
        let mut environment = Environment::new(host, options, &control, Ledger::new(&self.shapes));
        (environment.writes, environment.real_time) = (true, true);
        let members = self.plan.main_path();
        let reads_own_writes = environment.prepare(&self.plan, &members)?.batch_size == 1;
        // When one call of a batch fails after a write, the others go through again, and would repeat their calls.
        let one_at_a_time = reads_own_writes || (environment.calls_out() && self.plan.writes());
        let start = || Pipeline::start(&environment, &self.plan, &members, &Nesting::default(), self.plan.output);
        Ok(Caller { callable: Callable { pipeline: guarded(start)?, output: 0 }, one_at_a_time, calls: 0.into() })
    }
}

impl Caller {
    /// One record for each call. Each is the first row of its source, yet draws numbers of its own.
    pub fn records(&self, columns: Vec<ArrayRef>, len: usize) -> Batch {
        let first = self.calls.fetch_add(len as u64, Ordering::Relaxed);
        let identities = UInt64Array::from_iter_values(first..first + len as u64);
        let ids = Ids::restored(Arc::new(UInt64Array::from_value(0, len)), Arc::new(identities), 0);
        Batch::new(columns.into_iter().map(Into::into).collect(), ids, len)
    }

    /// A position in the result is the index of a call in [`Caller::records`].
    pub fn call(&self, records: Batch, host: &dyn Host) -> Result<Called> {
        guarded(|| self.callable.call(records, host))
    }
}
