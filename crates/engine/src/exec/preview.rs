//! A preview is a run of all that leads to one shape, with its writes off, which ends once it has its records.

use std::convert::identity;
use std::ops::{ControlFlow, Range};

use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::Batch;
use flowloom_records::host::Host;
use flowloom_records::json_write::record_texts;

use parking_lot::Mutex;

use super::control::{Control, RunOptions};
use super::driver::Entry;
use super::environment::Environment;
use super::job::Job;
use super::ledger::Ledger;
use super::pass::Harvest;
use super::pipeline::Tap;
use crate::plan::{Node, Plan};
use crate::strategies::preview::ENTERING;
use crate::view::{Preview, RecordView, Table};

const FAILURES_SHOWN: usize = 1000;

/// Keeps a range of the records that come by.
struct Window {
    schema: SchemaRef,
    wanted: Range<usize>,
    /// Whether it keeps as many of the latest records instead.
    slides: bool,
    seen: usize,
    table: Table,
}

impl Window {
    fn new(schema: &SchemaRef, wanted: Range<usize>, slides: bool) -> Self {
        let table = Table { schema: RecordView::of(schema), ..Table::default() };
        Self { schema: schema.clone(), wanted, slides, seen: 0, table }
    }

    /// Gives the part of the batch that it kept.
    fn offer(&mut self, batch: &Batch) -> Batch {
        if self.slides {
            let end = self.seen + batch.len();
            self.wanted = end.saturating_sub(self.wanted.len())..end.max(self.wanted.len());
        }
        let within = |position: usize| position.saturating_sub(self.seen).min(batch.len());
        let kept = batch.slice(within(self.wanted.start), within(self.wanted.end) - within(self.wanted.start));
        self.seen += batch.len();
        self.table.records.extend(record_texts(&self.schema, &kept));
        self.table.rows.extend(kept.ids.rows());
        let surplus = self.table.rows.len().saturating_sub(self.wanted.len());
        self.table.records.drain(..surplus);
        self.table.rows.drain(..surplus);
        kept
    }

    fn is_full(&self) -> bool {
        self.seen >= self.wanted.end && !self.slides
    }
}

struct Collector<'a> {
    plan: &'a Plan,
    node: &'a Node,
    /// Where the shown records are tapped: a destination shows what reaches it.
    shown: Tap,
    output: Window,
    input: Window,
    /// Whether the node decides for customers. They are its input, and what entered the shape is an output.
    decides: bool,
    others: Vec<Window>,
}

impl<'a> Collector<'a> {
    fn new(plan: &'a Plan, node: usize, offset: usize, limit: usize, slides: bool) -> Self {
        let node = &plan.nodes[node];
        let shown = if node.task.is_destination { Tap::Input } else { Tap::Output(0) };
        let schema = if node.task.is_destination { &node.input } else { node.task.output() };
        let end = offset.saturating_add(limit);
        let decides = node.task.outputs.iter().any(|(name, _)| *name == ENTERING);
        Self {
            plan,
            node,
            shown,
            output: Window::new(schema, offset..end, slides),
            input: Window::new(&node.input, 0..if decides && !slides { usize::MAX } else { limit }, slides),
            decides,
            others: node.task.outputs[1..].iter().map(|(_, schema)| Window::new(schema, offset..end, slides)).collect(),
        }
    }

    /// Takes the tapped records, and drops the failures that come after the last record shown.
    fn take(&mut self, harvest: &mut Harvest) {
        let tapped = |wanted: Tap| harvest.tapped.iter().filter(move |(tap, _)| *tap == wanted).map(|(_, batch)| batch);
        let mut positions = Vec::new();
        for batch in tapped(self.shown) {
            positions.extend_from_slice(self.output.offer(batch).ids.positions());
        }
        let mut shown = positions.clone();
        for (index, window) in self.others.iter_mut().enumerate() {
            for batch in tapped(Tap::Output(index + 1)) {
                let kept = window.offer(batch);
                if self.decides {
                    shown.extend_from_slice(kept.ids.positions());
                    shown.sort_unstable();
                }
            }
        }
        let gathers = self.node.holds_records();
        for batch in tapped(Tap::Input).filter(|_| gathers || !shown.is_empty()) {
            let became_output = |position: &u64| gathers || shown.binary_search(position).is_ok();
            self.input.offer(&batch.filter(&batch.ids.positions().iter().map(became_output).collect()));
        }
        if let (true, Some(last)) = (self.output.is_full(), positions.last()) {
            harvest.failures.retain(|failure| failure.position <= *last);
        }
    }
}

impl Collector<'_> {
    fn view(&self, ledger: &Ledger, complete: bool, cancelled: bool) -> Preview {
        let Node { task, inputs, .. } = self.node;
        let names = task.outputs[1..].iter().map(|(name, _)| (*name).to_owned());
        let mut other_outputs: indexmap::IndexMap<_, _> =
            names.zip(self.others.iter().map(|window| window.table.clone())).collect();
        let input = other_outputs.shift_remove(ENTERING).unwrap_or_else(|| self.input.table.clone());
        Preview {
            cancelled,
            complete,
            output: self.output.table.clone(),
            input: (task.shows_input && !inputs.is_empty()).then_some(input),
            customers: self.decides.then(|| self.input.table.clone()),
            other_outputs,
            changed: task.changed.clone(),
            counts: ledger.counts().into_iter().map(Into::into).collect(),
            failed: ledger.failures.iter().map(|failed| self.plan.followable(failed)).collect(),
        }
    }
}

impl Job {
    /// The records from `offset` on. It opens no sink, and reads a stream up to its present end.
    pub fn preview(
        &self,
        host: &dyn Host,
        options: &RunOptions,
        control: &Control,
        offset: usize,
        limit: usize,
    ) -> Result<Preview> {
        self.watch(Environment::new(host, options, control, Ledger::new(&self.shapes)), offset, limit)
    }

    /// Follows a stream until it is stopped, without using up its records. [`Control::latest`] has the last `limit`.
    /// Of any other source it is a plain preview.
    pub fn follow(&self, host: &dyn Host, options: &RunOptions, control: &Control, limit: usize) -> Result<Preview> {
        let mut environment = Environment::new(host, options, control, Ledger::new(&self.shapes));
        let origin = self.shown.or(self.plan.output).map(|shown| self.plan.upstream_of(shown)[0]);
        environment.real_time = origin.is_some_and(|origin| self.plan.nodes[origin].task.endless);
        self.watch(environment, 0, limit)
    }

    fn watch(&self, mut environment: Environment<'_>, offset: usize, limit: usize) -> Result<Preview> {
        let Some(shown) = self.shown.or(self.plan.output) else { bail!("choose a shape to preview") };
        environment.failure_room = FAILURES_SHOWN;
        let collector = Mutex::new(Collector::new(&self.plan, shown, offset, limit, environment.real_time));
        let complete = match self.collect(&mut environment, shown, &collector) {
            Err(_) if environment.control.is_stopped() => false,
            collected => collected?,
        };
        let collector = collector.into_inner();
        Ok(self.observed(collector.view(
            environment.ledger.get_mut(),
            complete,
            !complete && !collector.output.is_full(),
        )))
    }

    fn observed(&self, mut preview: Preview) -> Preview {
        self.observer.iter().for_each(|observer| observer.complete(&mut preview));
        preview
    }

    /// Gives whether the collector has seen the last record.
    fn collect(
        &self,
        environment: &mut Environment<'_>,
        shown: usize,
        collector: &Mutex<Collector<'_>>,
    ) -> Result<bool> {
        let members = self.leading_to(&self.plan, shown, environment.options);
        let mut run = self.dry_run(environment, &self.plan, &members, Some(shown))?.starting_small();
        let mut take = |harvest: &mut Harvest, _, _: &Entry| {
            let mut collector = collector.lock();
            collector.take(harvest);
            Ok(if collector.output.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        let Environment { control, ledger, real_time, .. } = run.environment;
        if !real_time {
            run.pipeline.tap_wants = collector.lock().output.wanted.end;
            return Ok(run.drive(identity, &mut take)? && !collector.lock().output.is_full());
        }
        let mut shown_once = false;
        run.follow(&mut take, |lull| {
            if lull.eventful || !std::mem::replace(&mut shown_once, true) {
                control.show(self.observed(collector.lock().view(&ledger.lock(), false, false)));
            }
        })?;
        Ok(false)
    }
}
