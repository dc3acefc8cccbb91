//! Some steps of some keys, on their way through a strategy's shapes.

use std::ops::RangeInclusive;

use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use flowloom_expr::{Clock, Failures, Frame, Projection};
use flowloom_model::Result;
use flowloom_records::Batch;
use flowloom_records::json_write::record_texts;

use super::bench::StopReason;
use super::strategy::Strategy;
use super::trace::Trace;
use crate::exec::Context;
use crate::plan::Port;

/// A shape's running form. A slot is a key's number. What it keeps for one key never depends on another.
pub trait Stage: Send {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events>;

    /// Makes room for this many keys in all.
    fn grow(&mut self, _keys: usize) {}

    fn save(&self, _slot: usize, _out: &mut Vec<u8>) {}

    fn load(&mut self, _slot: usize, _bytes: &mut &[u8]) -> Result<()> {
        Ok(())
    }

    fn outlook(&self, _slot: usize) -> Outlook {
        Outlook::default()
    }

    /// Drops the key's windows.
    fn discard(&mut self, _slot: usize) {}
}

/// What a key's state is waiting for.
#[derive(Clone, Copy, Default)]
pub struct Outlook {
    /// The time at which the clock alone gives a result or frees something.
    pub due: Option<i64>,
    /// Whether the last step would give a result.
    pub open: bool,
    pub holds_anything: bool,
}

impl Outlook {
    pub fn and(self, other: Self) -> Self {
        Self {
            due: self.due.into_iter().chain(other.due).min(),
            open: self.open || other.open,
            holds_anything: self.holds_anything || other.holds_anything,
        }
    }
}

/// A step has two moments: first what its clock has set off goes through the shapes, and then its own event.
pub const fn clock_moment(step: usize) -> u32 {
    step as u32 * 2
}

pub const fn event_moment(step: usize) -> u32 {
    clock_moment(step) + 1
}

pub const fn step_of(moment: u32) -> usize {
    moment as usize / 2
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Arrival,
    Tick,
    /// The steps of each key lie together, and the last of them closes its windows.
    End,
    /// As `End`, but without that last step.
    Discard,
}

pub struct Steps {
    pub cause: Cause,
    pub slots: Vec<u32>,
    pub clocks: Vec<i64>,
    /// The row, in the operator's input, that set each off.
    pub triggers: Vec<u32>,
}

impl Steps {
    pub fn new(cause: Cause) -> Self {
        Self { cause, slots: Vec::new(), clocks: Vec::new(), triggers: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn push(&mut self, slot: u32, clock: i64, trigger: u32) -> usize {
        self.slots.push(slot);
        self.clocks.push(clock);
        self.triggers.push(trigger);
        self.len() - 1
    }

    #[inline]
    pub fn is_last(&self, step: usize) -> bool {
        self.cause == Cause::End && self.slots.get(step + 1) != Some(&self.slots[step])
    }

    /// The slot and the clock of each step, when only time is passing.
    pub fn ticks(&self) -> impl Iterator<Item = (usize, i64)> {
        let steps = self.slots.iter().zip(&self.clocks).take_while(|_| self.cause == Cause::Tick);
        steps.map(|(slot, clock)| (*slot as usize, *clock))
    }
}

/// Events by rising moment. Where there are none, the batch may have no columns.
#[derive(Clone)]
pub struct Events {
    pub batch: Batch,
    pub moments: ScalarBuffer<u32>,
    pub times: ScalarBuffer<i64>,
    /// Below a window that a join holds the contents of: each event's number in it. Otherwise empty.
    pub tags: ScalarBuffer<i64>,
}

impl Default for Events {
    fn default() -> Self {
        Self::new(Batch::from_arrays(Vec::new(), 0, 0), Vec::new(), Vec::new())
    }
}

impl Events {
    pub fn new(batch: Batch, moments: Vec<u32>, times: impl Into<ScalarBuffer<i64>>) -> Self {
        Self { batch, moments: moments.into(), times: times.into(), tags: Vec::new().into() }
    }

    pub fn len(&self) -> usize {
        self.batch.len()
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_empty()
    }

    pub fn with_batch(&self, batch: Batch) -> Self {
        Self { batch, moments: self.moments.clone(), times: self.times.clone(), tags: self.tags.clone() }
    }

    pub fn select(&self, rows: Vec<u32>) -> Self {
        let pick =
            |values: &[i64]| rows.iter().take_while(|_| !values.is_empty()).map(|row| values[*row as usize]).collect();
        Self {
            moments: rows.iter().map(|row| self.moments[*row as usize]).collect(),
            times: rows.iter().map(|row| self.times[*row as usize]).collect(),
            tags: pick(&self.tags),
            batch: self.batch.select(rows.into()),
        }
    }

    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        let count = keep.count_set_bits();
        if count == self.len() {
            return self.clone();
        }
        let mut rows = Vec::with_capacity(count);
        rows.extend(keep.set_indices_u32());
        self.select(rows)
    }

    /// The rows from `*next` on that have come by `moment`. It leaves `next` after them.
    #[inline]
    pub fn up_to(&self, moment: u32, next: &mut usize) -> std::ops::Range<usize> {
        let first = *next;
        while self.moments.get(*next).is_some_and(|own| *own <= moment) {
            *next += 1;
        }
        first..*next
    }

    /// Parts of one schema, one after the other and not yet by moment.
    pub fn concat(mut parts: Vec<Self>) -> Result<Self> {
        parts.retain(|part| !part.is_empty());
        if parts.len() <= 1 {
            return Ok(parts.pop().unwrap_or_default());
        }
        let batches: Vec<Batch> = parts.iter().map(|part| part.batch.clone()).collect();
        let tagged = parts.iter().all(|part| !part.tags.is_empty());
        Ok(Self {
            batch: Batch::concat(&batches)?,
            moments: parts.iter().flat_map(|part| part.moments.iter().copied()).collect(),
            times: parts.iter().flat_map(|part| part.times.iter().copied()).collect(),
            tags: parts.iter().filter(|_| tagged).flat_map(|part| part.tags.iter().copied()).collect(),
        })
    }

    /// Equal events keep their order.
    pub fn sorted_by<T: Ord>(self, order: &[T]) -> Self {
        if order.is_sorted() {
            return self;
        }
        let mut rows: Vec<u32> = (0..self.len() as u32).collect();
        rows.sort_by_key(|row| &order[*row as usize]);
        self.select(rows)
    }
}

/// Events that have left a window, by their tags.
pub struct Departure {
    pub step: usize,
    pub tags: RangeInclusive<i64>,
}

/// An event that failed.
pub struct Lost {
    pub trigger: u32,
    pub node: usize,
    pub row: u64,
    pub reason: StopReason,
    pub message: String,
    pub record: String,
}

pub struct Round<'r, 'p, 'a> {
    pub strategy: &'r Strategy,
    pub context: &'r mut Context<'p, 'a>,
    pub parameters: &'r Batch,
    pub clock: Clock,
    pub steps: &'r Steps,
    /// The node that is running.
    pub node: usize,
    /// By node: its main output, and what leaves by `otherwise`.
    pub outputs: Vec<[Option<Events>; 2]>,
    /// By the window's node.
    pub departures: Vec<Vec<Departure>>,
    pub lost: &'r mut Vec<Lost>,
    pub trace: Option<&'r mut Trace>,
}

impl<'r> Round<'r, '_, '_> {
    pub fn frame<'b>(&self, record: &'b Batch) -> Frame<'b>
    where
        'r: 'b,
    {
        Frame::new(record, self.parameters, self.clock)
    }

    pub fn at(&self, port: Port) -> Events {
        self.outputs[port.node][port.output].clone().unwrap_or_default()
    }

    /// What reaches the running shape's `secondary`.
    pub fn secondary(&self) -> Events {
        self.at(self.strategy.plan.nodes[self.node].task.sides[0].from)
    }

    /// What reaches the running shape. In one moment, its inputs come in the order of `from`.
    pub fn input(&mut self) -> Result<Events> {
        let mut parts = Vec::new();
        for (number, input) in self.strategy.plan.nodes[self.node].inputs.iter().enumerate() {
            let mut part = self.at(input.from);
            if number > 0 {
                let path = flowloom_records::mix(self.node as u64, number as u64);
                part.batch.ids = part.batch.ids.told_apart(std::iter::repeat(path));
            }
            parts.push(match &input.widening {
                Some(widening) if !part.is_empty() => self.widened(&part, widening),
                _ => part,
            });
        }
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let united = Events::concat(parts)?;
        let moments = united.moments.clone();
        Ok(united.sorted_by(&moments))
    }

    fn widened(&mut self, events: &Events, widening: &Projection) -> Events {
        let mut failures = Failures::new(events.len());
        let widened = events.with_batch(widening.apply(&events.batch, &mut failures));
        self.survivors(&widened.clone(), &failures, widened)
    }

    /// Keeps the failed events of `input`, as they entered the running shape.
    pub fn fail(&mut self, input: &Events, failures: &Failures) {
        if failures.is_empty() {
            return;
        }
        let (node, failed) = (self.node, input.filter(&!&failures.survivors()));
        let records = record_texts(&self.strategy.plan.nodes[node].input, &failed.batch);
        for (index, ((_, message), record)) in failures.iter().zip(records).enumerate() {
            let (trigger, row) = (self.steps.triggers[step_of(failed.moments[index])], failed.batch.ids.rows()[index]);
            self.lost.push(Lost { trigger, node, row, reason: StopReason::Failed, message: message.into(), record });
        }
    }

    /// Keeps the failures of `input`, and gives the other rows of `output`, which has one for each of its rows.
    pub fn survivors(&mut self, input: &Events, failures: &Failures, output: Events) -> Events {
        if failures.is_empty() {
            return output;
        }
        self.fail(input, failures);
        output.filter(&failures.survivors())
    }
}
