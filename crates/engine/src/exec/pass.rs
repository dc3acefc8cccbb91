//! One morsel's way through a pipeline.

mod parts;

use std::mem;
use std::time::{Duration, Instant};

use flowloom_expr::{Clock, Failures};
use flowloom_model::{Field, Result, Schema};
use flowloom_records::host::{FailedRecord, Host};
use flowloom_records::json_write::record_texts;
use flowloom_records::{Batch, Column, allowance, arrays};

use super::operator::Context;
use super::pipeline::{Pipeline, Tap};
use super::waiting::{Parked, Waiting};
use crate::explain::tracer::marked;
use crate::plan::Work;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// More comes from the same source records, so united paths keep waiting.
    Partial,
    /// The source records before this position are through. Later ones wait where they are.
    Before(u64),
    /// These source records are through, but the morsel has more.
    Batch,
    Morsel,
}

impl Flush {
    /// This one, while records from the position on are held back.
    fn before(self, position: u64) -> Self {
        match self {
            Self::Partial => self,
            Self::Before(earlier) => Self::Before(earlier.min(position)),
            Self::Batch | Self::Morsel => Self::Before(position),
        }
    }
}

/// A batch, with the number of the input that it came by.
type Waiter = (Option<usize>, Batch);

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub input: u64,
    pub output: u64,
    pub busy: Duration,
    pub others: Vec<(&'static str, u64)>,
}

impl Tally {
    pub fn add(&mut self, name: &'static str, count: usize) {
        match self.others.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += count as u64,
            None => self.others.push((name, count as u64)),
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub station: usize,
    pub position: u64,
    pub row: u64,
    pub message: String,
    pub record: String,
    /// Whether the record can be sent in again where it failed.
    pub repeatable: bool,
}

/// What a morsel leaves behind.
#[derive(Debug, Default)]
pub struct Harvest {
    pub tallies: Vec<Tally>,
    pub failures: Vec<Failure>,
    pub side_failures: Vec<FailedRecord>,
    pub tapped: Vec<(Tap, Batch)>,
    pub within: Vec<flowloom_records::host::ShapeCounts>,
}

impl Harvest {
    pub fn is_eventful(&self) -> bool {
        !self.failures.is_empty() || self.tallies.iter().any(|tally| tally.output > 0)
    }
}

pub struct Pass<'a> {
    pub pipeline: &'a Pipeline,
    pub host: &'a dyn Host,
    /// The morsel's number. A call within an operator has none: its caller is already in order.
    pub ticket: Option<u64>,
    pub clock: Clock,
    pub harvest: Harvest,
    /// What retries have sent back.
    pub parked: Vec<Parked>,
    /// For each station.
    inboxes: Vec<Vec<Waiter>>,
    /// Where records go one by one: what a station has emitted together, with the station and the output.
    crowds: Vec<(usize, usize, Batch)>,
    accounted: Duration,
}

impl<'a> Pass<'a> {
    pub fn new(pipeline: &'a Pipeline, host: &'a dyn Host, ticket: Option<u64>) -> Self {
        let count = pipeline.stations.len();
        let harvest = Harvest { tallies: vec![Tally::default(); count], ..Harvest::default() };
        let now = if pipeline.live_clock { chrono::Utc::now().timestamp_micros() } else { pipeline.clock.now };
        Self {
            pipeline,
            host,
            ticket,
            clock: Clock { now, ..pipeline.clock },
            harvest,
            parked: Vec::new(),
            inboxes: vec![Vec::new(); count],
            crowds: Vec::new(),
            accounted: Duration::ZERO,
        }
    }

    /// Puts records at a station's input.
    pub fn inject(&mut self, station: usize, batch: Batch) {
        self.inboxes[station].push((None, batch));
    }

    pub fn count(&mut self, station: usize, output: usize, records: usize) {
        let tally = &mut self.harvest.tallies[station];
        match output {
            0 => tally.output += records as u64,
            other => tally.add(self.pipeline.node(station).task.outputs[other].0, records),
        }
    }

    /// Lets records leave by one of a station's outputs.
    pub fn send(&mut self, station: usize, output: usize, mut batch: Batch) {
        self.count(station, output, batch.len());
        if batch.is_empty() {
            return;
        }
        debug_assert!(
            fits(&batch, &self.pipeline.node(station).task.outputs[output].1),
            "a batch differs from its plan"
        );
        if let Some(post) = &self.pipeline.stations[station].post {
            post.leave(output, &mut batch);
            if !marked(&batch).is_empty() {
                allowance::lift();
            }
        }
        if self.pipeline.one_by_one && (batch.len() > 1 || !self.crowds.is_empty()) {
            self.crowds.push((station, output, batch.clone()));
        } else {
            self.hand_on(station, output, &batch);
        }
        if self.pipeline.tapped == Some(station) {
            self.harvest.tapped.push((Tap::Output(output), batch));
        }
    }

    fn hand_on(&mut self, station: usize, output: usize, batch: &Batch) {
        for &(consumer, input) in &self.pipeline.stations[station].consumers[output] {
            self.inboxes[consumer].push((Some(input), batch.clone()));
        }
    }

    /// Takes each record of the crowds to the end of the pipeline before the next one starts.
    fn disperse(&mut self) -> Result<()> {
        for (station, output, crowd) in mem::take(&mut self.crowds) {
            for row in 0..crowd.len() {
                self.hand_on(station, output, &crowd.slice(row, 1));
                self.advance(station + 1, Flush::Batch)?;
            }
        }
        Ok(())
    }

    pub fn fail(&mut self, station: usize, input: &Batch, failures: &Failures) {
        if failures.is_empty() {
            return;
        }
        if let Some(post) = &self.pipeline.stations[station].post {
            post.fail(input, failures);
        }
        let failed = input.filter(&!&failures.survivors());
        let records = record_texts(&self.pipeline.node(station).input, &failed);
        for (index, ((_, message), record)) in failures.iter().zip(records).enumerate() {
            let (position, row) = (failed.ids.positions()[index], failed.ids.rows()[index]);
            let message = message.into();
            self.harvest.failures.push(Failure { station, position, row, message, record, repeatable: true });
        }
    }

    /// Works off the inboxes of the stations from `first` on.
    pub fn advance(&mut self, first: usize, flush: Flush) -> Result<()> {
        self.disperse()?;
        let mut made = 0;
        for station in first..self.inboxes.len() {
            let mut waiting = self.due(station, flush);
            if self.pipeline.node(station).inputs.len() > 1 && !waiting.is_empty() {
                let united = self.unite(station, waiting)?;
                waiting = match self.pipeline.one_by_one {
                    true => (0..united.len()).map(|row| (None, united.slice(row, 1))).collect(),
                    false => vec![(None, united)],
                };
            }
            let count = waiting.len();
            for (index, (_, batch)) in waiting.into_iter().enumerate() {
                let batch = self.admit(station, batch);
                if !batch.is_empty() {
                    self.process_in_parts(station, batch, flush, index + 1 == count, &mut made)?;
                }
                if self.pipeline.one_by_one && index + 1 < count {
                    self.advance(station + 1, Flush::Batch)?;
                }
                self.disperse()?;
            }
            if let (Flush::Morsel, Some(ticket)) = (flush, self.ticket) {
                self.pipeline.stations[station].turnstile.pass(ticket);
            }
        }
        Ok(())
    }

    /// Has a station's operator close the windows of some keys.
    pub fn close(&mut self, station: usize, keys: Batch) -> Result<()> {
        let (operator, started) = (self.pipeline.stations[station].operator.as_ref(), Instant::now());
        operator.map_or(Ok(()), |operator| operator.close(keys, &mut Context { pass: self, station, last: false }))?;
        self.harvest.tallies[station].busy += started.elapsed();
        Ok(())
    }

    /// For a call, which must have its answer: waits for the retries and makes them. Gives whether there were any.
    pub fn finish_retries(&mut self) -> Result<bool> {
        let waiting = Waiting::default();
        waiting.park(self.parked.drain(..));
        while !waiting.is_empty() {
            match waiting.take_due(usize::MAX).transpose()? {
                Some((station, records)) => {
                    let size = if self.pipeline.one_by_one { 1 } else { records.len() };
                    for first in (0..records.len()).step_by(size) {
                        self.inject(station, records.slice(first, size));
                        self.advance(station, Flush::Morsel)?;
                    }
                    waiting.park(self.parked.drain(..));
                }
                None => waiting.rest(),
            }
        }
        Ok(waiting.returns() > 0)
    }

    /// Tells each operator the time, after it has had what the earlier ones emitted.
    pub fn tick(&mut self, caught_up: bool) -> Result<()> {
        let pipeline = self.pipeline;
        for (station, operator) in pipeline
            .stations
            .iter()
            .enumerate()
            .filter_map(|(index, station)| Some((index, station.operator.as_ref()?)))
        {
            if matches!(pipeline.node(station).task.work, Work::Windowed(_)) {
                operator.tick(caught_up, &mut Context { pass: self, station, last: false })?;
                self.advance(station + 1, Flush::Batch)?;
            }
        }
        Ok(())
    }

    fn unite(&mut self, station: usize, mut waiting: Vec<Waiter>) -> Result<Batch> {
        waiting.sort_by_key(|(input, _)| *input);
        let inputs = &self.pipeline.node(station).inputs;
        let mut parts = Vec::with_capacity(waiting.len());
        for (input, mut batch) in waiting {
            if let Some(salt) = input.and_then(|input| self.pipeline.stations[station].path_salts[input]) {
                batch.ids = batch.ids.told_apart(std::iter::repeat(salt));
            }
            let Some(widening) = input.and_then(|input| inputs[input].widening.as_ref()) else {
                parts.push(batch);
                continue;
            };
            let mut failures = Failures::new(batch.len());
            let widened = widening.apply(&batch, &mut failures);
            parts.push(Context { pass: self, station, last: false }.survivors(&widened.clone(), &failures, widened));
        }
        let mut united = Batch::concat(&parts)?.in_source_order();
        united.ids = united.ids.repeats_told_apart();
        Ok(united)
    }

    /// Notes that records enter a station, and gives those that it has to handle.
    fn admit(&mut self, station: usize, mut batch: Batch) -> Batch {
        if let Some(post) = &self.pipeline.stations[station].post {
            batch = post.enter(batch);
        }
        if batch.is_empty() {
            return batch;
        }
        self.harvest.tallies[station].input += batch.len() as u64;
        if self.pipeline.tapped == Some(station) {
            self.harvest.tapped.push((Tap::Input, batch.clone()));
        }
        batch.ids.shape = self.pipeline.stations[station].salt;
        // A fan-out numbers its records at one level, whichever of the united paths before it this batch came by.
        if self.pipeline.node(station).task.numbers_records() {
            let len = batch.len();
            batch.ids.deepen(self.pipeline.stations[station].fan_outs - 1, len);
        }
        if self.pipeline.stations[station].is_retried {
            batch.ids.carried.put(station as u64, batch.columns.clone());
        }
        batch
    }

    fn operate(&mut self, station: usize, batch: Batch, last: bool) -> Result<()> {
        let Some(operator) = &self.pipeline.stations[station].operator else {
            self.send(station, 0, batch);
            return Ok(());
        };
        let (started, accounted) = (Instant::now(), self.accounted);
        let result = operator.process(batch, &mut Context { pass: self, station, last });
        let own = started.elapsed().saturating_sub(self.accounted - accounted);
        self.harvest.tallies[station].busy += own;
        self.accounted += own;
        result
    }
}

/// Whether the batch has exactly the columns that the schema says. Debug builds ask it of every batch.
fn fits(batch: &Batch, schema: &Schema) -> bool {
    let column_fits = |(column, field): (&Column, &Field)| {
        column.array().len() == batch.len() && *column.array().data_type() == arrays::data_type(&field.ty)
    };
    batch.columns.len() == schema.fields.len() && batch.columns.iter().zip(&schema.fields).all(column_fits)
}
