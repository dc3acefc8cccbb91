//! A preview is a run of all that leads to one shape, with its writes off, which ends once it has its records.

use std::ops::{ControlFlow, Range};

use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::Batch;
use flowloom_records::host::Host;
use flowloom_records::json_write::record_texts;

use super::control::{Control, RunOptions};
use super::driver::{Driven, Driver, Entry, Pace};
use super::environment::{Environment, Nesting};
use super::job::Job;
use super::ledger::Ledger;
use super::pass::Harvest;
use super::pipeline::{Pipeline, Tap};
use crate::plan::{Node, Work};
use crate::view::{Preview, RecordView, Table};

const FIRST_MORSEL_ROWS: usize = 1024;
const FAILURES_SHOWN: usize = 1000;

/// Keeps a range of the records that come by.
struct Window {
    schema: SchemaRef,
    wanted: Range<usize>,
    seen: usize,
    table: Table,
}

impl Window {
    fn new(schema: &SchemaRef, wanted: Range<usize>) -> Self {
        let table = Table { schema: RecordView::of(schema), ..Table::default() };
        Self { schema: schema.clone(), wanted, seen: 0, table }
    }

    /// Gives the part of the batch that it kept.
    fn offer(&mut self, batch: &Batch) -> Batch {
        let within = |position: usize| position.saturating_sub(self.seen).min(batch.len());
        let kept = batch.slice(within(self.wanted.start), within(self.wanted.end) - within(self.wanted.start));
        self.seen += batch.len();
        self.table.records.extend(record_texts(&self.schema, &kept));
        self.table.rows.extend(kept.ids.rows());
        kept
    }

    fn is_full(&self) -> bool {
        self.seen >= self.wanted.end
    }
}

struct Collector<'a> {
    node: &'a Node,
    /// Where the shown records are tapped: a destination shows what reaches it.
    shown: Tap,
    output: Window,
    input: Window,
    others: Vec<Window>,
}

impl<'a> Collector<'a> {
    fn new(node: &'a Node, offset: usize, limit: usize) -> Self {
        let shown = if node.task.is_destination { Tap::Input } else { Tap::Output(0) };
        let schema = if node.task.is_destination { &node.input } else { node.task.output() };
        let end = offset.saturating_add(limit);
        Self {
            node,
            shown,
            output: Window::new(schema, offset..end),
            input: Window::new(&node.input, 0..limit),
            others: node.task.outputs[1..].iter().map(|(_, schema)| Window::new(schema, offset..end)).collect(),
        }
    }

    /// Takes the tapped records, and drops the failures that come after the last record shown.
    fn take(&mut self, harvest: &mut Harvest) {
        let tapped = |wanted: Tap| harvest.tapped.iter().filter(move |(tap, _)| *tap == wanted).map(|(_, batch)| batch);
        let mut positions = Vec::new();
        for batch in tapped(self.shown) {
            positions.extend_from_slice(self.output.offer(batch).ids.positions());
        }
        let gathers = matches!(self.node.task.work, Work::Gather(_));
        for batch in tapped(Tap::Input).filter(|_| gathers || !positions.is_empty()) {
            let became_output = |position: &u64| gathers || positions.binary_search(position).is_ok();
            self.input.offer(&batch.filter(&batch.ids.positions().iter().map(became_output).collect()));
        }
        for (index, window) in self.others.iter_mut().enumerate() {
            tapped(Tap::Output(index + 1)).for_each(|batch| drop(window.offer(batch)));
        }
        if let (true, Some(last)) = (self.output.is_full(), positions.last()) {
            harvest.failures.retain(|failure| failure.position <= *last);
        }
    }
}

impl Job {
    /// The records from `offset` on. It opens no sink.
    pub fn preview(
        &self,
        host: &dyn Host,
        options: &RunOptions,
        control: &Control,
        offset: usize,
        limit: usize,
    ) -> Result<Preview> {
        let Some(shown) = self.shown.or(self.plan.output) else { bail!("choose a shape to preview") };
        let node = &self.plan.nodes[shown];
        let mut environment = Environment::new(host, options, control, Ledger::new(&self.shapes));
        environment.failure_room = FAILURES_SHOWN;
        let mut collector = Collector::new(node, offset, limit);
        let complete = match self.collect(&mut environment, shown, &mut collector) {
            Err(_) if control.is_stopped() => false,
            collected => collected?,
        };
        let ledger = environment.ledger.into_inner();
        let names = node.task.outputs[1..].iter().map(|(name, _)| (*name).to_owned());
        Ok(Preview {
            cancelled: !complete && !collector.output.is_full(),
            complete,
            output: collector.output.table,
            input: (node.task.shows_input && !node.inputs.is_empty()).then_some(collector.input.table),
            other_outputs: names.zip(collector.others.into_iter().map(|window| window.table)).collect(),
            changed: node.task.changed.clone(),
            counts: ledger.counts().into_iter().map(Into::into).collect(),
            failed: ledger.failures.into_iter().map(Into::into).collect(),
        })
    }

    /// Gives whether the collector has seen the last record.
    fn collect(&self, environment: &mut Environment<'_>, shown: usize, collector: &mut Collector<'_>) -> Result<bool> {
        let members = self.plan.upstream_of(shown);
        let pace = environment.prepare(&self.plan, &members)?;
        let pace = Pace { first_morsel_rows: pace.morsel_rows.min(FIRST_MORSEL_ROWS), ..pace };
        let environment = &*environment;
        let pipeline = Pipeline::start(environment, &self.plan, &members, &Nesting::default(), Some(shown))?;
        let pause = |_| environment.control.is_stopped();
        let driver = Driver { pipeline: &pipeline, host: environment.host, pace, pause: &pause };
        for station in pipeline.origins() {
            let mut feed = environment.feed(&pipeline, station)?;
            let from_source = matches!(feed.entry, Entry::Source { .. });
            let driven = driver.drive(&mut feed, &mut |mut harvest, mark| {
                collector.take(&mut harvest);
                let mut ledger = environment.ledger.lock();
                ledger.read += if from_source { harvest.tallies[station].input } else { 0 };
                ledger.enter(&pipeline, &mut harvest, FAILURES_SHOWN);
                ledger.publish_now_and_then(environment.control, mark.fraction);
                Ok(if collector.output.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            if driven == Driven::Paused || collector.output.is_full() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
