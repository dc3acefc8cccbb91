//! The operator that runs a strategy in a data flow.
//!
//! Keys are shared out among shards by their hash. A batch visits the shards in turn, behind the batch before it, so
//! several threads keep state at once and each key still gets its events in order. The output then goes back into the
//! order of the records that set it off, which makes it the same for any number of shards.

mod gate;
mod shard;
mod store;
mod timers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flowloom_expr::{Failures, Frame};
use flowloom_model::Result;
use flowloom_records::host::Host;
use flowloom_records::json_write::record_texts;
use flowloom_records::stream::{Decoded, Source};
use flowloom_records::{Batch, Ids, Selection, Turnstile, saved};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use self::gate::Arrivals;
use self::shard::{Job, Shard, Yield};
use self::store::{Key, SavedKey, Store};
use self::timers::Pulse;
use super::StopReason;
use super::packing::Packing;
use super::round::{Cause, Events, Lost};
use super::shapes::join::JoinPlan;
use super::strategy::{Maker, Strategy};
use crate::computed;
use crate::exec::{Context, Operator, Setup, Windows};
use crate::matching::Keys;

const MOST_SHARDS: usize = 16;
/// Changed keys go into the run's own checkpoint while they are this small, which saves a second write to disk.
const INLINE_KEYS: usize = 256;
const INLINE_BYTES: usize = 32 << 10;
/// A join can make very many events of few. Its input is cut into pieces that give about this many.
const PIECE_OUTPUT: usize = 1 << 18;
const SMALLEST_PIECE: usize = 64;
/// How many stored keys a tick brings into memory at a time.
const KEYS_AT_A_TIME: usize = 8192;
const MANY_KEYS: usize = 10_000;

fn wall_clock() -> i64 {
    chrono::Utc::now().timestamp_micros()
}

/// What all shards use.
pub struct Shared {
    strategy: Arc<Strategy>,
    makers: Vec<(usize, Maker)>,
    packing: Packing,
    parameters: Batch,
    store: Mutex<Store>,
    shard_bytes: usize,
    real_time: bool,
    /// Whether `max_ahead` holds.
    refuses_the_future: bool,
    /// The wall time at which this attempt started.
    started: i64,
    pulse: Mutex<Pulse>,
    recall: Mutex<Recall>,
}

/// How far ticks have looked for stored keys that are due.
#[derive(Default)]
struct Recall {
    reached: BTreeMap<u32, i64>,
    /// The wall time at which keys that were stored since have fallen idle, so that the search must start over.
    again_at: Option<i64>,
    last_eviction: i64,
}

impl Shared {
    fn note_eviction(&self) {
        let recall = &mut *self.recall.lock();
        recall.last_eviction = wall_clock();
        recall.again_at.get_or_insert(recall.last_eviction.saturating_add(self.strategy.entry.idle));
    }
}

/// What belongs to no one key.
#[derive(Default, Clone, Serialize, Deserialize)]
struct Totals {
    events: u64,
    /// The latest time of each partition.
    latest: BTreeMap<u32, i64>,
    #[serde(skip)]
    tickets: u64,
    /// The last checkpoint, while nothing has changed since.
    #[serde(skip)]
    checkpoint: Option<Vec<u8>>,
}

pub struct Detector {
    shared: Shared,
    shards: Vec<(Turnstile, Mutex<Shard>)>,
    totals: Mutex<Totals>,
    ending: Cause,
    /// The keys whose windows are being closed, in the order of their first events.
    closing: RwLock<Vec<Key>>,
    piece_rows: AtomicUsize,
}

/// A batch's place in the queue of each shard. It is given up also when the batch fails.
struct Ticket<'d>(&'d Detector, u64);

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.shards.iter().for_each(|(turnstile, _)| turnstile.pass(self.1));
    }
}

impl Drop for Detector {
    /// Freeing many keys takes a while, which the end of a run need not wait for.
    fn drop(&mut self) {
        if self.shards.iter_mut().any(|(_, shard)| shard.get_mut().key_count() > MANY_KEYS) {
            let shards = std::mem::take(&mut self.shards);
            _ = std::thread::Builder::new().spawn(move || drop(shards));
        }
    }
}

impl Detector {
    pub fn start(strategy: Arc<Strategy>, setup: &Setup<'_>) -> Result<Self> {
        let own = setup.with_defaults(strategy.parameters())?;
        let (generation, totals, inline): (u64, Totals, Vec<SavedKey>) =
            setup.saved_state().map(|mut state| saved::take(&mut state)).transpose()?.unwrap_or_default();
        let count = if strategy.observer.is_some() { 1 } else { setup.options().thread_count().min(MOST_SHARDS) };
        let is_traced = strategy.observer.as_ref().is_some_and(|observer| observer.start(&strategy));
        let shared = Shared {
            makers: strategy.makers(&own)?,
            packing: Packing::new(strategy.plan.nodes[strategy.members[0]].task.output(), &[])?,
            parameters: own.parameters().clone(),
            store: Mutex::new(Store::open(&setup.place(), generation, setup.host())?),
            shard_bytes: if is_traced { usize::MAX } else { setup.memory_share() / count },
            real_time: setup.is_real_time(),
            refuses_the_future: setup.stands_for_real_time(),
            started: wall_clock(),
            pulse: Mutex::default(),
            recall: Mutex::default(),
            strategy,
        };
        let has_join = shared.strategy.parts::<JoinPlan>().next().is_some();
        let detector = Self {
            shards: (0..count).map(|_| (Turnstile::default(), Mutex::new(Shard::new(&shared)))).collect(),
            totals: Mutex::new(totals),
            ending: if setup.options().windows == Windows::Discard { Cause::Discard } else { Cause::End },
            closing: RwLock::default(),
            piece_rows: AtomicUsize::new(if has_join { SMALLEST_PIECE } else { usize::MAX }),
            shared,
        };
        detector.in_shards(inline.iter().map(|saved| &*saved.key), |shard, keys, rows| {
            let states: Vec<&SavedKey> = rows.iter().map(|row| &inline[*row as usize]).collect();
            shard.adopt(keys, &states, &detector.shared)?.into_iter().for_each(|slot| shard.mark_changed(slot));
            Ok(())
        })?;
        Ok(detector)
    }

    /// Hands each shard its share of these keys, with their rows among them.
    fn in_shards<'k>(
        &self,
        keys: impl Iterator<Item = &'k [u8]>,
        mut visit: impl FnMut(&mut Shard, &Keys, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let keys = Keys::from_bytes(keys);
        let shares = keys.shares(self.shards.len()).into_iter().zip(&self.shards).filter(|(rows, _)| !rows.is_empty());
        shares.into_iter().try_for_each(|(rows, (_, shard))| visit(&mut shard.lock(), &keys.select(&rows), &rows))
    }

    fn job<'j, 'p, 'a>(&'j self, context: &'j mut Context<'p, 'a>) -> Job<'j, 'p, 'a> {
        let clock = context.frame(&self.shared.parameters).clock;
        Job { shared: &self.shared, context, clock, out: Yield::default() }
    }

    /// The sound events of a batch and their keys. An event's moment is its row.
    fn read(&self, batch: &Batch, job: &mut Job<'_, '_, '_>) -> (Events, Keys) {
        let Shared { strategy, parameters, real_time, refuses_the_future, .. } = &self.shared;
        let (entry, node, mut failures) = (&strategy.entry, strategy.members[0], Failures::new(batch.len()));
        let (mut keys, times) =
            entry.read(&Frame::new(batch, parameters, job.clock), *refuses_the_future, &mut failures);
        let kept = batch.with_columns(entry.kept.iter().map(|index| batch.columns[*index].clone()).collect());
        let mut events = Events::new(kept, (0..batch.len() as u32).collect(), times);
        if let Some(observer) = &strategy.observer {
            observer.trace.lock().arrive(strategy, batch, &events, &keys);
        }
        if !failures.is_empty() {
            job.out.lost.extend(failures.iter().map(|(row, message)| {
                let (trigger, row, reason) = (row as u32, batch.ids.rows()[row], StopReason::Failed);
                Lost { trigger, node, row, reason, message: message.into(), record: String::new() }
            }));
            events = events.filter(&failures.survivors());
            keys =
                batch.with_columns(keys.into_iter().map(Into::into).collect()).filter(&failures.survivors()).arrays();
        }
        if let Some(latest) = real_time.then(|| events.times.iter().max()).flatten() {
            let totals = &mut *self.totals.lock();
            let known = totals.latest.entry(batch.partition).or_insert(*latest);
            *known = *latest.max(known);
        }
        let keys = Keys::new(&keys, events.len());
        (events, keys)
    }

    /// Each shard's events and keys.
    fn shared_out(&self, events: Events, keys: Keys) -> Vec<(Events, Keys)> {
        if self.shards.len() == 1 {
            return vec![(events, keys)];
        }
        let share = |rows: Vec<u32>| {
            let keys = keys.select(&rows);
            (events.select(rows), keys)
        };
        keys.shares(self.shards.len()).into_iter().map(share).collect()
    }

    /// Sends on what came of the `triggers`, in their order. Gives how many events that were.
    fn deliver(&self, triggers: &Batch, job: Job<'_, '_, '_>) -> Result<usize> {
        let (Job { context, out: Yield { events, mut lost }, .. }, strategy) = (job, &self.shared.strategy);
        lost.sort_by_key(|lost| lost.trigger);
        let refused: Vec<&mut Lost> = lost.iter_mut().filter(|lost| lost.node == strategy.members[0]).collect();
        if !refused.is_empty() {
            let records = triggers.select(refused.iter().map(|lost| lost.trigger).collect::<Vec<_>>().into());
            let records = record_texts(&strategy.plan.nodes[strategy.members[0]].input, &records);
            refused.into_iter().zip(records).for_each(|(lost, record)| lost.record = record);
        }
        if let Some(observer) = &strategy.observer {
            observer.trace.lock().lose(&lost);
        }
        for Lost { trigger, node, row, message, record, .. } in lost {
            // An event that has been through some of the shapes can't be sent in again at the first.
            let (position, repeatable) = (triggers.ids.positions()[trigger as usize], node == strategy.members[0]);
            let place = &strategy.plan.nodes[node].place;
            let message = if repeatable { message } else { format!("in {} › {place}: {message}", strategy.name) };
            context.fail_inside(position, row, message, record, repeatable);
        }
        let events = Events::concat(events)?;
        let order = events.moments.clone();
        let Events { mut batch, moments: rows, .. } = events.sorted_by(&order);
        if batch.is_empty() {
            return Ok(0);
        }
        let (mut previous, mut ordinal) = (u32::MAX, 0);
        let ordinals = rows.iter().map(|row| {
            ordinal = if std::mem::replace(&mut previous, *row) == *row { ordinal + 1 } else { 0 };
            ordinal
        });
        let (ordinals, count) = (ordinals.collect(), batch.len());
        let causes = triggers.ids.select(&mut Selection::new(flowloom_records::Rows::new(rows, None)));
        (batch.ids, batch.partition) = (batch.ids.set_off_by(causes, ordinals), triggers.partition);
        context.emit(batch);
        Ok(count)
    }

    /// Brings the clocks that idle keys follow up to date, and gives the stored keys that have fallen due by them.
    fn beat(&self, now: i64) -> Result<Vec<(u64, Key)>> {
        let (entry, wall) = (&self.shared.strategy.entry, wall_clock());
        let behind = |(partition, latest): (&u32, &i64)| (*partition, latest.saturating_sub(entry.lateness));
        let partitions: BTreeMap<u32, i64> = match entry.has_system_time() {
            true => [(0, now)].into(),
            false => self.totals.lock().latest.iter().map(behind).collect(),
        };
        let (recall, mut due) = (&mut *self.shared.recall.lock(), Vec::new());
        if recall.again_at.is_some_and(|at| at <= wall) {
            recall.reached.clear();
            recall.again_at = Some(recall.last_eviction.saturating_add(entry.idle)).filter(|at| *at > wall);
        }
        for (partition, clock) in &partitions {
            let reached = recall.reached.insert(*partition, *clock).unwrap_or(i64::MIN);
            due.extend(self.shared.store.lock().due_keys(*partition, reached, *clock)?);
        }
        *self.shared.pulse.lock() = Pulse { wall, partitions };
        Ok(due)
    }
}

impl Operator for Detector {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (mut turn, mut queued, mut done) = (Some(context.turn()), None, 0);
        while done < batch.len() {
            let most = self.piece_rows.load(Ordering::Relaxed);
            let piece = batch.slice(done, most.min(batch.len() - done));
            let mut job = self.job(context);
            let (events, keys) = self.read(&piece, &mut job);
            let shares = self.shared_out(events, keys);
            if let Some(turn) = turn.take() {
                queued = Some(turn.in_order(|| {
                    let totals = &mut *self.totals.lock();
                    (totals.events, totals.checkpoint) = (totals.events + batch.len() as u64, None);
                    totals.tickets += 1;
                    (Ticket(self, totals.tickets - 1), totals.events - batch.len() as u64)
                }));
            }
            let (ticket, earlier) =
                queued.as_ref().map_or((0, 0), |(ticket, earlier)| (ticket.1, earlier + done as u64));
            done += piece.len();
            for ((events, keys), (turnstile, shard)) in shares.into_iter().zip(&self.shards) {
                if events.is_empty() {
                    (done == batch.len()).then(|| turnstile.pass(ticket));
                    continue;
                }
                turnstile.turn(ticket, done == batch.len()).in_order(|| {
                    let shard = &mut *shard.lock();
                    shard.admit(&keys, &Arrivals { events, earlier }, &mut job)?;
                    shard.relieve(&self.shared, job.context.host())
                })?;
            }
            let made = self.deliver(&piece, job)?;
            if most != usize::MAX && (piece.len() == most || made > PIECE_OUTPUT) {
                let fitting = piece.len() * PIECE_OUTPUT / made.max(1);
                self.piece_rows.store(fitting.clamp(SMALLEST_PIECE, 4 * most), Ordering::Relaxed);
            }
            if done < batch.len() {
                context.flush()?;
            }
        }
        Ok(())
    }

    fn tick(&self, _: bool, context: &mut Context<'_, '_>) -> Result<()> {
        let mut job = self.job(context);
        let (stored, mut moved) = (self.beat(job.clock.now)?, 0);
        for part in stored.chunks(KEYS_AT_A_TIME).chain([&[][..]]) {
            let keys = part.iter().map(|(_, key)| &**key);
            self.in_shards(keys, |shard, keys, _| shard.fetch(keys, &self.shared, |_| 0).map(drop))?;
            for (_, shard) in &self.shards {
                let shard = &mut *shard.lock();
                moved += shard.tick(moved, &mut job)?;
                shard.relieve(&self.shared, job.context.host())?;
            }
        }
        self.totals.lock().checkpoint.take_if(|_| moved > 0);
        self.deliver(&Batch::new(Vec::new(), Ids::of_rows(0..moved.into()), moved as usize), job).map(drop)
    }

    fn drain(&self, _: &dyn Host) -> Result<Option<Box<dyn Source>>> {
        let all = self.ending == Cause::Discard;
        let mut keys = self.shared.store.lock().open_keys(all)?;
        self.shards.iter().for_each(|(_, shard)| keys.extend(shard.lock().open_keys(all)));
        keys.retain(|_| self.shared.strategy.observer.as_ref().is_none_or(|observer| !observer.keeps_windows_open));
        keys.sort_unstable();
        keys.dedup();
        let count = keys.len() as u64;
        *self.closing.write() = keys.into_iter().map(|(_, key)| key).collect();
        self.totals.lock().checkpoint = None;
        Ok(Some(computed::source(count, |_| Ok(Decoded::default()))))
    }

    fn close(&self, numbers: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (closing, mut job) = (self.closing.read(), self.job(context));
        self.in_shards(numbers.ids.rows().iter().map(|number| &*closing[*number as usize]), |shard, keys, rows| {
            shard.finish(keys, rows, self.ending, &mut job)?;
            shard.relieve(&self.shared, job.context.host())
        })?;
        self.deliver(&numbers, job).map(drop)
    }

    fn checkpoint(&self, host: &dyn Host) -> Result<Option<Vec<u8>>> {
        let (totals, store) = (&mut *self.totals.lock(), &mut *self.shared.store.lock());
        if totals.checkpoint.is_some() && !store.has_uncommitted() {
            return Ok(totals.checkpoint.clone());
        }
        let mut shards: Vec<_> = self.shards.iter().map(|(_, shard)| shard.lock()).collect();
        let mut inline = Vec::new();
        let are_few = shards.iter().map(|shard| shard.changed().len()).sum::<usize>() <= INLINE_KEYS;
        for shard in &shards {
            match are_few {
                true => inline.extend(shard.changed()),
                false => store.put(shard.changed(), host)?,
            }
        }
        let bytes: usize = inline.iter().map(|saved| saved.key.len() + saved.body.as_ref().map_or(0, Vec::len)).sum();
        if bytes > INLINE_BYTES || store.has_uncommitted() {
            store.put(inline.drain(..), host)?;
            shards.iter_mut().for_each(|shard| shard.mark_stored());
        }
        let mut state = Vec::new();
        saved::put(&mut state, &(store.commit()?, &*totals, inline));
        Ok(Some(totals.checkpoint.insert(state).clone()))
    }
}
