//! What shapes that make calls ask of a run, and what they change about its pace.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flowloom_model::data_set::Storage;
use flowloom_model::{Result, bail};
use flowloom_records::cut::Cut;
use flowloom_records::host::{Access, ParameterTexts};
use flowloom_records::mix_text;
use flowloom_records::outside::Outside;
use flowloom_records::stream::{Sink, Source};

use super::{Environment, Setup};
use crate::exec::atomic::{AtomicCall, Hold, Holder};
use crate::exec::driver::{MORSEL_ROWS, Pace};
use crate::exec::pipeline::{Callable, Pipeline};
use crate::plan::{Node, Plan};

/// Threads mostly wait for replies, and a slow one should not leave the others' places unused.
const THREADS_FOR_CALLS: usize = 4;
/// A preview makes no more calls than its records need, give or take this many.
const PREVIEW_ROWS: usize = 10;

impl Environment<'_> {
    /// Known once it is prepared.
    pub fn calls_out(&self) -> bool {
        self.rows_for_calls.load(Ordering::Relaxed) < usize::MAX
    }

    pub(super) fn slowed_for_calls(&self, pace: Pace) -> Pace {
        if !self.calls_out() {
            return pace;
        }
        let morsel_rows = pace.morsel_rows.min(self.rows_for_calls.load(Ordering::Relaxed));
        let threads = if self.writes { self.options.threads.unwrap_or(pace.threads.max(THREADS_FOR_CALLS)) } else { 1 };
        Pace { threads: threads.max(1), first_morsel_rows: morsel_rows, morsel_rows, ..pace }
    }

    /// A source may give more than it is asked for, which neither calls nor a full loop can take. A stream never does.
    pub(super) fn cut_for_calls(&self, pipeline: &Pipeline, mut source: Box<dyn Source>) -> Box<dyn Source> {
        let retries = pipeline.stations.iter().any(|station| station.is_retried);
        if source.as_stream().is_some() || !(retries || self.calls_out()) {
            return source;
        }
        Box::new(Cut::new(source, self.rows_for_calls.load(Ordering::Relaxed).min(MORSEL_ROWS) as u64))
    }
}

impl Setup<'_> {
    /// A preview makes only the calls of the shapes for which the user has turned them on.
    pub fn makes_calls(&self) -> bool {
        let is_on = |shape: &str| self.options().live_calls.iter().any(|live| live == shape);
        self.environment.writes || self.nesting.shape(self.node).is_some_and(is_on)
    }

    pub fn makes_any_calls(&self) -> bool {
        self.environment.writes || !self.options().live_calls.is_empty()
    }

    pub fn outside(&self) -> Result<&dyn Outside> {
        self.host().outside()
    }

    pub fn parameter_texts(&self) -> Arc<ParameterTexts> {
        self.bound.texts.clone()
    }

    pub(super) fn announce_calls(&self) -> Result<()> {
        let announce = self.node.task.outgoing.as_ref().filter(|_| self.makes_calls());
        let Some(outgoing) = announce.and_then(|announce| announce(self)) else { return Ok(()) };
        let rows = if self.environment.writes { outgoing.morsel_rows } else { outgoing.morsel_rows.min(PREVIEW_ROWS) };
        self.environment.rows_for_calls.fetch_min(rows.max(1), Ordering::Relaxed);
        self.outside().map(|outside| outside.announce(&outgoing.need))
    }

    /// What puts a sink under the calls around this node, so that they can hold it back.
    pub fn holder(&self) -> Holder {
        Holder(self.nesting.holds.clone())
    }

    pub(super) fn held_sink(&self, access: &Access) -> Result<Arc<dyn Sink>> {
        Ok(self.holder().around(self.host().open_sink(access)?))
    }

    pub fn hold(&self) -> Arc<Hold> {
        Hold::new(mix_text(2, &self.place()), self.environment.reads_own_writes)
    }

    /// As [`Setup::inside`], with all that the node writes under the hold.
    pub fn inside_held<T>(
        &self,
        plan: &Arc<Plan>,
        index: usize,
        hold: &Arc<Hold>,
        start: impl FnOnce(&Setup<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut nesting = self.nesting.inside(self.node, "");
        nesting.holds.push(hold.clone());
        start(&Setup::new(self.environment, plan, index, &nesting)?)
    }

    /// The flow that runs inside this node, such that a call that fails writes nothing.
    pub fn open_atomic_callee(&self, rule: &str) -> Result<AtomicCall> {
        let Some(plan) = &self.node.task.calls else { bail!("{rule} can't be called") };
        let hold = self.hold();
        let mut nesting = self.nesting.inside(self.node, rule);
        nesting.holds.push(hold.clone());
        let pipeline = Pipeline::start(self.environment, plan, &plan.main_path(), &nesting, plan.output)?;
        let only_saves = |node: &Node| {
            let storage = node.task.data_set.as_ref().map(|used| &used.data_set.storage);
            let is_plain = storage.is_some_and(|storage| storage.is_table() || matches!(storage, Storage::File(_)));
            (is_plain && !node.task.teaches) || !node.task.writes()
        };
        let keeps_order = !plan.nodes.iter().all(|node| only_saves(node) && node.task.outgoing.is_none());
        Ok(AtomicCall { callee: Callable { pipeline, output: 0 }, hold, keeps_order })
    }
}
