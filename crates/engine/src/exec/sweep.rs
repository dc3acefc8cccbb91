//! Takes a whole source through some of a plan's nodes with the writes off, for Why? and for a funnel.

use std::ops::ControlFlow;
use std::sync::Arc;

use flowloom_model::{Result, SchemaRef};
use flowloom_records::host::{FailedRecord, Host};
use flowloom_records::stream::{Decoded, Morsel, Source};
use flowloom_records::{Batch, arrays};

use super::control::{Control, RunOptions};
use super::driver::{Entry, Feed};
use super::environment::Environment;
use super::job::Job;
use super::ledger::Ledger;
use super::pass::Failure;
use super::pipeline::Tap;
use crate::explain::tracer::Tracer;
use crate::plan::Work;

const FAILURES_KEPT: usize = 100;

/// What each of several passes over the same records runs with.
pub struct Sweeper<'a> {
    /// Gives a host that writes nothing.
    pub new_host: &'a dyn Fn() -> Result<Box<dyn Host>>,
    pub options: &'a RunOptions,
    pub control: &'a Control,
}

pub struct Sweep<'a> {
    pub members: &'a [usize],
    pub tapped: Option<usize>,
    /// Only these rising rows of the source are read, and those before them if the run reads its own writes.
    pub only: Option<Vec<u64>>,
    pub tracer: Option<Arc<Tracer>>,
}

/// What one morsel gave.
pub struct Found<'a> {
    tapped: &'a [(Tap, Batch)],
    /// The records that its source could not read.
    pub unreadable: Vec<&'a Failure>,
}

pub struct Swept {
    pub complete: bool,
    pub failed: u64,
    pub first_failures: Vec<FailedRecord>,
}

impl<'a> Sweep<'a> {
    pub fn of(members: &'a [usize]) -> Self {
        Self { members, tapped: None, only: None, tracer: None }
    }
}

impl Found<'_> {
    /// What left the tapped node by an output.
    pub fn leaving(&self, output: usize) -> impl Iterator<Item = &Batch> {
        self.tapped.iter().filter(move |(tap, _)| *tap == Tap::Output(output)).map(|(_, batch)| batch)
    }
}

impl Sweeper<'_> {
    /// `take` gets the morsels in order. A stream is read up to its present end, and its windows stay open.
    pub(crate) fn sweep(
        &self,
        job: &Job,
        sweep: Sweep<'_>,
        take: impl FnMut(Found<'_>) -> Result<ControlFlow<()>> + Send,
    ) -> Result<Swept> {
        let host = (self.new_host)()?;
        let mut environment = Environment::new(&*host, self.options, self.control, Ledger::new(&job.shapes));
        (environment.failure_room, environment.tracer) = (FAILURES_KEPT, sweep.tracer.clone());
        let complete = match drive(&mut environment, job, sweep, take) {
            Err(_) if self.control.is_stopped() => false,
            driven => driven?,
        };
        let ledger = environment.ledger.into_inner();
        Ok(Swept { complete, failed: ledger.failed, first_failures: ledger.failures })
    }
}

fn drive(
    environment: &mut Environment<'_>,
    job: &Job,
    Sweep { members, tapped, mut only, .. }: Sweep<'_>,
    mut take: impl FnMut(Found<'_>) -> Result<ControlFlow<()>> + Send,
) -> Result<bool> {
    let keeps_windows = |node: &usize| matches!(job.plan.nodes[*node].task.work, Work::Windowed(_));
    let mut run = job.dry_run(environment, &job.plan, members, tapped)?;
    if run.environment.tracer.is_some() && members.iter().any(keeps_windows) {
        // A key's events are listed as they arrive.
        run.pace.threads = 1;
    }
    let narrow = |feed: Feed| match (&feed.entry, only.take()) {
        (Entry::Source { .. }, Some(rows)) => {
            let schema = run.pipeline.node(feed.station).task.output().clone();
            let needs_earlier = run.environment.reads_own_writes;
            let entry = Entry::Source { only: (!needs_earlier).then(|| rows.clone()) };
            let picking = Picking { source: feed.source, rows, needs_earlier, position: feed.position, schema };
            Feed { source: Box::new(picking), entry, ..feed }
        }
        _ => feed,
    };
    run.drive(narrow, &mut |harvest, station, entry| {
        let not_given =
            harvest.failures.iter().filter(|failure| failure.station == station && *entry != Entry::Closing);
        if let Some(post) = &run.pipeline.stations[station].post {
            not_given.clone().for_each(|it| post.fail_to_give(it.row, it.position, &it.message, &it.record));
        }
        let unreadable = not_given.filter(|_| matches!(entry, Entry::Source { .. })).collect();
        take(Found { tapped: &harvest.tapped, unreadable })
    })
}

/// Decodes only the morsels that have one of the rows, and ends after the last of those.
struct Picking {
    source: Box<dyn Source>,
    rows: Vec<u64>,
    /// The rows before them may save what they read.
    needs_earlier: bool,
    position: u64,
    schema: SchemaRef,
}

impl Source for Picking {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let Some(&next) = self.rows.iter().find(|row| **row >= self.position) else { return Ok(None) };
        let Some(morsel) = self.source.next(wanted_rows)? else { return Ok(None) };
        self.position += morsel.rows as u64;
        if next < self.position || self.needs_earlier {
            return Ok(Some(morsel));
        }
        let columns = self.schema.fields.iter().map(|field| arrays::unset(&field.ty, morsel.rows)).collect();
        Ok(Some(Morsel::ready(morsel.rows, Decoded { columns, failures: Vec::new() })))
    }

    fn progress(&self) -> Option<f64> {
        self.source.progress()
    }
}
