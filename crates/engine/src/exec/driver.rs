//! Runs a source's morsels through a pipeline on all threads.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use arrow::array::{AsArray, BooleanBufferBuilder, ListArray};
use flowloom_model::{Error, Result, Schema, Type};
use flowloom_records::host::Host;
use flowloom_records::stream::{LaterColumn, Morsel, Postponed, ReadFailure, Source};
use flowloom_records::{Batch, Column, Ids};
use parking_lot::{Mutex, MutexGuard};

use super::pass::{Failure, Flush, Harvest, Pass};
use super::pipeline::Pipeline;

/// Small enough for a morsel's columns to stay in the processor's cache.
pub const MORSEL_ROWS: usize = 32_768;
const MOST_COPIED_ITEMS: u64 = 4 << 20;
const WORKER_STACK_BYTES: usize = 16 << 20;

/// How a feed's records enter the pipeline.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    /// They leave a source, which numbers them. With `only`, just these rising rows do.
    Source { only: Option<Vec<u64>> },
    /// They leave an operator that gathered them, with their ids in two more columns.
    Drained,
    /// They stand for the keys whose windows an operator is to close.
    Closing,
    /// They enter a station again, with their ids in two more columns.
    Repeated,
}

pub struct Feed {
    pub source: Box<dyn Source>,
    pub station: usize,
    pub entry: Entry,
    /// Records handed out so far.
    pub position: u64,
    /// Records before this position were done before the run was continued.
    pub done: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub threads: usize,
    /// The most records that go through the graph together.
    pub batch_size: usize,
    pub first_morsel_rows: usize,
    pub morsel_rows: usize,
}

/// How far the feed was when a morsel had been cut from it.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub position: u64,
    pub fraction: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driven {
    Exhausted,
    /// No morsel is under way, and the feed can be driven on.
    Paused,
}

pub type Deliver<'a> = dyn FnMut(Harvest, Mark) -> Result<ControlFlow<()>> + Send + 'a;

#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub pipeline: &'a Pipeline,
    pub host: &'a dyn Host,
    pub pace: Pace,
    /// Asked with the feed's position before each morsel.
    pub pause: &'a (dyn Fn(u64) -> bool + Sync),
}

struct Intake<'a> {
    source: &'a mut dyn Source,
    position: &'a mut u64,
    wanted_rows: usize,
    /// The source has nothing more, though records may still wait for a retry.
    is_dry: bool,
    is_paused: bool,
}

enum Taken {
    /// With its records' identities, if they are not their rows, and the columns that it leaves for later.
    Morsel(Morsel, Option<Vec<u64>>, Vec<(usize, Column)>),
    /// Records that a retry sends back to this station.
    Returned(usize, Batch),
}

/// Hands over harvests in morsel order, whatever order they come in.
struct Outlet<'a, 'd> {
    deliver: &'a mut Deliver<'d>,
    next: u64,
    early: BTreeMap<u64, Result<(Harvest, Mark)>>,
    end: Option<Result<()>>,
}

impl Outlet<'_, '_> {
    /// Gives whether more is wanted.
    fn accept(&mut self, ticket: u64, result: Result<(Harvest, Mark)>) -> bool {
        let sound = result.is_ok();
        self.early.insert(ticket, result);
        while let (None, Some(result)) = (&self.end, self.early.remove(&self.next)) {
            self.next += 1;
            match result.and_then(|(harvest, mark)| (self.deliver)(harvest, mark)) {
                Ok(ControlFlow::Continue(())) => {}
                ended => self.end = Some(ended.map(|_| ())),
            }
        }
        sound && self.end.is_none()
    }
}

impl Driver<'_> {
    /// `deliver` gets each morsel's harvest in order. Once it breaks, the feed is not to be driven again.
    pub fn drive(&self, feed: &mut Feed, deliver: &mut Deliver<'_>) -> Result<Driven> {
        let Feed { source, station, entry, position, done } = feed;
        let wanted_rows = self.pace.first_morsel_rows;
        let intake =
            Mutex::new(Intake { source: source.as_mut(), position, wanted_rows, is_dry: false, is_paused: false });
        let next = self.pipeline.next_ticket.load(Ordering::Relaxed);
        let outlet = Mutex::new(Outlet { deliver, next, early: BTreeMap::new(), end: None });
        let work = || {
            while let Some((ticket, taken)) = self.take(&intake, *station, *done) {
                let result = taken.and_then(|(taken, mark)| {
                    let harvest = guarded(|| self.process(taken, mark, ticket, *station, entry, *done))?;
                    Ok((harvest, mark))
                });
                if result.is_err() {
                    self.pipeline.stations.iter().for_each(|station| station.turnstile.pass(ticket));
                }
                if !outlet.lock().accept(ticket, result) {
                    intake.lock().is_paused = true;
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.pace.threads {
                // With fewer threads than asked for, the others do the work.
                drop(std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn_scoped(scope, work));
            }
            work();
        });
        outlet.into_inner().end.transpose()?;
        Ok(if intake.into_inner().is_paused { Driven::Paused } else { Driven::Exhausted })
    }

    /// Lets time pass, while no morsel is under way.
    pub fn tick(&self, caught_up: bool) -> Result<Harvest> {
        let mut pass = Pass::new(self.pipeline, self.host, None);
        guarded(|| pass.tick(caught_up))?;
        self.pipeline.waiting.park(pass.parked);
        Ok(pass.harvest)
    }

    /// A thread that sends records back asks again afterwards, so the last one to leave finds none waiting.
    fn take(&self, intake: &Mutex<Intake<'_>>, station: usize, done: u64) -> Option<(u64, Result<(Taken, Mark)>)> {
        let (mut intake, waiting) = (intake.lock(), &self.pipeline.waiting);
        let ticket = || self.pipeline.next_ticket.fetch_add(1, Ordering::Relaxed);
        while !intake.is_paused {
            // Whoever follows a stream comes back in a moment anyway.
            if intake.is_dry && (waiting.is_empty() || (self.pipeline.follows && intake.source.as_stream().is_some())) {
                break;
            }
            let position = (*intake.position).max(done);
            if (self.pause)(position) {
                intake.is_paused = true;
                break;
            }
            if let Some(due) = waiting.take_due(self.pace.morsel_rows) {
                let mark = Mark { position, fraction: intake.source.progress() };
                return Some((ticket(), due.map(|(station, records)| (Taken::Returned(station, records), mark))));
            }
            if intake.is_dry || waiting.is_full() {
                MutexGuard::unlocked(&mut intake, || waiting.rest());
                continue;
            }
            let intake = &mut *intake;
            let to_skip = done.saturating_sub(*intake.position).min(MORSEL_ROWS as u64) as usize;
            let was_read = &self.pipeline.stations[station].was_read;
            let unread = (0..was_read.len()).filter(|index| !was_read[*index].load(Ordering::Relaxed)).collect();
            let mut postponed = Postponed { unread, columns: Vec::new() };
            let taken = match guarded(|| intake.source.next_postponing(intake.wanted_rows.max(to_skip), &mut postponed))
            {
                Ok(None) => {
                    intake.is_dry = true;
                    continue;
                }
                Ok(Some(morsel)) => {
                    *intake.position += morsel.rows as u64;
                    if *intake.position <= done {
                        continue;
                    }
                    intake.wanted_rows = (intake.wanted_rows * 2).min(self.pace.morsel_rows);
                    let identities = intake.source.as_stream().and_then(|stream| stream.take_identities());
                    let mark = Mark { position: *intake.position, fraction: intake.source.progress() };
                    Ok((Taken::Morsel(morsel, identities, deferred(postponed, was_read)), mark))
                }
                Err(error) => {
                    intake.is_paused = true;
                    Err(error)
                }
            };
            return Some((ticket(), taken));
        }
        None
    }

    fn process(
        &self,
        taken: Taken,
        mark: Mark,
        ticket: u64,
        station: usize,
        entry: &Entry,
        done: u64,
    ) -> Result<Harvest> {
        let mut pass = Pass::new(self.pipeline, self.host, Some(ticket));
        let started = Instant::now();
        let (station, entry, batch) = match taken {
            Taken::Morsel(morsel, identities, later) => {
                let (mut batch, failures) = decode(morsel, identities, mark, entry)?;
                later.into_iter().for_each(|(index, column)| batch.columns.insert(index, column));
                (station, entry, to_do(batch, failures, mark, station, entry, done, &mut pass.harvest))
            }
            Taken::Returned(target, records) => (target, &Entry::Repeated, records),
        };
        pass.harvest.tallies[station].busy += started.elapsed();
        let (node, mut offset) = (self.pipeline.node(station), 0);
        let schema = if *entry == Entry::Repeated { &node.input } else { node.task.output() };
        loop {
            let rows = offset..offset + self.pace.batch_size.min(batch.len() - offset);
            let part = batch.slice(offset, fitting_together(&batch, schema, rows));
            offset += part.len();
            match entry {
                Entry::Repeated => pass.inject(station, part),
                Entry::Closing => pass.close(station, part)?,
                _ => pass.send(station, 0, part),
            }
            if offset == batch.len() {
                break;
            }
            pass.advance(0, Flush::Batch)?;
        }
        drop(batch);
        pass.advance(0, Flush::Morsel)?;
        self.pipeline.waiting.park(pass.parked);
        pass.harvest.failures.sort_by_key(|failure| (failure.position, failure.station));
        Ok(pass.harvest)
    }
}

/// How many of these rows may be one batch. Among several records, each item of a list that reads `Primary` gets a copy
/// of its record's lists. A record alone needs none.
fn fitting_together(batch: &Batch, schema: &Schema, rows: Range<usize>) -> usize {
    if rows.len() <= 1 {
        return rows.len();
    }
    let columns = batch.columns.iter().zip(schema.fields.iter()).filter(|(_, field)| matches!(field.ty, Type::List(_)));
    let lists: Vec<&ListArray> = columns.map(|(column, _)| column.array().as_list()).collect();
    let mut copies = 0;
    let overflows = |row: usize| {
        copies += lists.iter().map(|list| list.value_length(row) as u64).max().unwrap_or(0).pow(2);
        copies > MOST_COPIED_ITEMS
    };
    (!lists.is_empty()).then(|| rows.clone().position(overflows)).flatten().map_or(rows.len(), |count| count.max(1))
}

/// Once a column has been read, later morsels decode it at once, and so not in a step that waits for its turn.
fn deferred(postponed: Postponed, was_read: &Arc<[AtomicBool]>) -> Vec<(usize, Column)> {
    let column = |(index, decode): (usize, LaterColumn)| {
        let was_read = was_read.clone();
        let column = Column::deferred(move || {
            was_read[index].store(true, Ordering::Relaxed);
            decode().unwrap_or_else(|error| resume_unwind(Box::new(error)))
        });
        (index, column)
    };
    postponed.columns.into_iter().map(column).collect()
}

fn decode(
    morsel: Morsel,
    identities: Option<Vec<u64>>,
    mark: Mark,
    entry: &Entry,
) -> Result<(Batch, Vec<ReadFailure>)> {
    let (len, first) = (morsel.rows, mark.position - morsel.rows as u64);
    let mut decoded = (morsel.decode)()?;
    let ids = match (entry, identities) {
        (_, Some(identities)) => Ids::of_rows(first..mark.position).known_as(identities),
        (Entry::Source { .. } | Entry::Closing, _) => Ids::of_rows(first..mark.position),
        _ => Ids::split_off(&mut decoded.columns, first),
    };
    let mut batch = Batch::new(decoded.columns.into_iter().map(Into::into).collect(), ids, len);
    batch.partition = morsel.partition;
    Ok((batch, decoded.failures))
}

/// A morsel's sound records that are still to be done. Those that could not be read go into the harvest.
fn to_do(
    batch: Batch,
    failures: Vec<ReadFailure>,
    mark: Mark,
    station: usize,
    entry: &Entry,
    done: u64,
    harvest: &mut Harvest,
) -> Batch {
    let (len, first) = (batch.len(), mark.position - batch.len() as u64);
    let mut keep = BooleanBufferBuilder::new(len);
    let skipped = done.saturating_sub(first) as usize;
    keep.append_n(skipped, false);
    match entry {
        Entry::Source { only: Some(rows) } => {
            (first + skipped as u64..mark.position).for_each(|row| keep.append(rows.binary_search(&row).is_ok()));
        }
        _ => keep.append_n(len - skipped, true),
    }
    let failures_before = harvest.failures.len();
    for failed in failures {
        if keep.get_bit(failed.index) {
            keep.set_bit(failed.index, false);
            harvest.failures.push(Failure {
                station,
                position: first + failed.index as u64,
                row: batch.ids.rows()[failed.index],
                message: failed.message,
                record: failed.record,
                repeatable: *entry != Entry::Drained,
            });
        }
    }
    let batch = batch.filter(&keep.finish());
    if matches!(entry, Entry::Source { .. }) {
        harvest.tallies[station].input += (batch.len() + harvest.failures.len() - failures_before) as u64;
    }
    batch
}

/// A panic must not leave other threads waiting for a turn that never comes. A column that was left for later
/// unwinds with its error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        if let Some(error) = panic.downcast_ref::<Error>() {
            return Err(error.clone());
        }
        let reason = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(format!("Flowloom has a fault of its own: {}", reason.unwrap_or("no reason is known"))))
    })
}
