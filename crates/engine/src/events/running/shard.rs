//! The keys that one thread at a time works on, with their state in every shape.

use flowloom_expr::Clock;
use flowloom_model::Result;
use flowloom_records::host::Host;
use flowloom_records::saved;

use super::Shared;
use super::gate::{Arrivals, Gate};
use super::store::SavedKey;
use super::timers::{Timers, Watch};
use crate::events::round::{Cause, Events, Lost, Outlook, Round, Stage, Steps, step_of};
use crate::exec::Context;
use crate::matching::{KeySet, Keys};

/// What a key takes in memory before it holds anything, for itself and for each shape.
const BYTES_A_KEY: usize = 64;
const BYTES_A_SHAPE: usize = 48;
/// State in memory is about this many times its saved size.
const UNPACKED: usize = 3;
/// What an event is taken to add at least, until the next measurement.
const BYTES_AN_EVENT: usize = 128;
/// How many keys a measurement samples.
const KEYS_MEASURED: usize = 2048;
/// A key in use that is larger than this stays, because it would be read back at once.
const LARGE_KEY_BYTES: usize = 1 << 16;

pub struct Shard {
    keys: KeySet,
    /// The number of each key's first event, in order of arrival.
    firsts: Vec<u64>,
    gate: Gate,
    /// With their nodes.
    stages: Vec<(usize, Box<dyn Stage>)>,
    timers: Option<Timers>,
    /// The bytes at the last measurement, the events since then, and after how many the next is due.
    measured: usize,
    events: usize,
    allowance: usize,
    /// The bytes at which keys move to the store.
    limit: usize,
}

/// What comes of some steps. The events' moments are their triggers.
#[derive(Default)]
pub struct Yield {
    pub events: Vec<Events>,
    pub lost: Vec<Lost>,
}

impl Shard {
    pub fn new(shared: &Shared) -> Self {
        let entry = &shared.strategy.entry;
        Self {
            keys: KeySet::default(),
            firsts: Vec::new(),
            gate: Gate::new(entry, shared.packing.clone()),
            stages: shared.makers.iter().map(|(node, make)| (*node, make())).collect(),
            timers: shared.real_time.then(|| Timers::new(entry.idle)),
            measured: 0,
            events: 0,
            allowance: 0,
            limit: shared.shard_bytes,
        }
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// Each key's slot, and the rows whose keys have none yet.
    fn insert(&mut self, keys: &Keys) -> (Vec<u32>, Vec<u32>) {
        let (slots, new_rows) = self.keys.insert(keys);
        let count = self.keys.len();
        self.firsts.resize(count, 0);
        self.gate.grow(count);
        self.stages.iter_mut().for_each(|(_, stage)| stage.grow(count));
        self.timers.iter_mut().for_each(|timers| timers.watches.resize(count, Watch::default()));
        (slots, new_rows)
    }

    /// Each key's slot. One that is not in memory comes from the store, or is new and gets the `first` of its row.
    pub fn fetch(&mut self, keys: &Keys, shared: &Shared, first: impl Fn(usize) -> u64) -> Result<Vec<u32>> {
        let (slots, new_rows) = self.insert(keys);
        let store = (!new_rows.is_empty()).then(|| shared.store.lock()).filter(|store| !store.is_empty());
        for row in new_rows.into_iter().map(|row| row as usize) {
            self.firsts[slots[row] as usize] = first(row);
            if let Some(store) = &store
                && let Some((first, body)) = store.get(&self.keys.bytes(slots[row]))?
            {
                self.load(slots[row], first, &body, shared)?;
            }
        }
        Ok(slots)
    }

    /// Takes in keys whose state may be newer than the store's.
    pub fn adopt(&mut self, keys: &Keys, states: &[&SavedKey], shared: &Shared) -> Result<Vec<u32>> {
        let (slots, _) = self.insert(keys);
        for (slot, saved) in slots.iter().zip(states) {
            saved.body.iter().try_for_each(|body| self.load(*slot, saved.first, body, shared))?;
        }
        Ok(slots)
    }

    pub fn mark_changed(&mut self, slot: u32) {
        self.gate.touch(slot);
    }

    fn load(&mut self, slot: u32, first: u64, mut body: &[u8], shared: &Shared) -> Result<()> {
        self.firsts[slot as usize] = first;
        self.events += body.len() * UNPACKED / BYTES_AN_EVENT;
        let (seen, partition): (Option<i64>, u32) = saved::take(&mut body)?;
        if let Some((timers, seen)) = self.timers.as_mut().zip(seen) {
            // A key is not idle for the time in which the run was stopped: its events may be waiting in the stream.
            timers.see(slot, partition, seen.max(shared.started));
        }
        self.gate.load(slot as usize, &mut body)?;
        self.stages.iter_mut().try_for_each(|(_, stage)| stage.load(slot as usize, &mut body))
    }

    fn watch(&self, slot: u32) -> Watch {
        self.timers.as_ref().map_or_else(Watch::default, |timers| timers.watches[slot as usize])
    }

    fn body(&self, slot: u32) -> Vec<u8> {
        let (mut body, watch) = (Vec::with_capacity(128), self.watch(slot));
        saved::put(&mut body, &(watch.seen, watch.partition));
        self.gate.save(slot as usize, &mut body);
        self.stages.iter().for_each(|(_, stage)| stage.save(slot as usize, &mut body));
        body
    }

    fn saved(&self, slot: u32) -> SavedKey {
        let Outlook { due, open, holds_anything } = self.outlook(slot);
        SavedKey {
            key: self.keys.bytes(slot),
            first: self.firsts[slot as usize],
            partition: self.watch(slot).partition,
            due: due.filter(|_| self.timers.is_some()),
            open,
            body: holds_anything.then(|| self.body(slot)),
        }
    }

    fn outlook(&self, slot: u32) -> Outlook {
        let stages = self.stages.iter().map(|(_, stage)| stage.outlook(slot as usize));
        stages.fold(self.gate.outlook(slot as usize), Outlook::and)
    }

    pub fn changed(&self) -> impl ExactSizeIterator<Item = SavedKey> {
        self.gate.changed.iter().map(|slot| self.saved(*slot))
    }

    pub fn mark_stored(&mut self) {
        let Gate { changed, clocks, .. } = &mut self.gate;
        changed.drain(..).for_each(|slot| clocks[slot as usize].changed = false);
    }

    /// The keys with open windows or, with `all`, every one. Each comes with its `first`.
    pub fn open_keys(&self, all: bool) -> impl Iterator<Item = (u64, Box<[u8]>)> {
        let slots = (0..self.keys.len() as u32).filter(move |slot| all || self.outlook(*slot).open);
        slots.map(|slot| (self.firsts[slot as usize], self.keys.bytes(slot)))
    }

    pub fn admit(&mut self, keys: &Keys, arrivals: &Arrivals, job: &mut Job<'_, '_, '_>) -> Result<()> {
        let (shared, rows) = (job.shared, &arrivals.events.moments);
        self.gate.round = self.gate.round.wrapping_add(1);
        let slots = self.fetch(keys, shared, |row| arrivals.earlier + u64::from(rows[row]))?;
        let watched = self.timers.as_ref().map(|timers| {
            let pulse = shared.pulse.lock();
            for (slot, idle_clock) in slots.iter().filter_map(|slot| Some((slot, timers.idle_clock(*slot, &pulse)?))) {
                let clock = self.gate.touch(*slot);
                *clock = idle_clock.max(*clock);
            }
            slots.clone()
        });
        let earlier_losses = job.out.lost.len();
        let (steps, events) = self.gate.admit(arrivals, slots, shared.strategy.members[0], &mut job.out.lost)?;
        if let Some((timers, slots)) = self.timers.as_mut().zip(watched) {
            let (late, wall) = (&job.out.lost[earlier_losses..], super::wall_clock());
            let partition = if shared.strategy.entry.has_system_time() { 0 } else { arrivals.events.batch.partition };
            let on_time =
                slots.iter().zip(rows).filter(|(_, row)| late.binary_search_by_key(*row, |lost| lost.trigger).is_err());
            on_time.for_each(|(slot, _)| timers.see(*slot, partition, wall));
        }
        self.events += rows.len();
        self.run(&steps, events, job)
    }

    /// Moves the clocks of the idle keys that have something due. Their triggers count from `first_trigger`.
    /// Gives how many they were.
    pub fn tick(&mut self, first_trigger: u32, job: &mut Job<'_, '_, '_>) -> Result<u32> {
        let pulse = job.shared.pulse.lock().clone();
        let fallen_idle = self.timers.as_mut().map(|timers| timers.fallen_idle(pulse.wall));
        self.arm(fallen_idle.into_iter().flatten());
        let due = self.timers.as_mut().map(|timers| timers.due(&pulse)).unwrap_or_default();
        if !due.is_empty() {
            let keys = due.iter().zip(first_trigger..).map(|((slot, clock), trigger)| (*slot, trigger, Some(*clock)));
            let (steps, events) = self.gate.advance(Cause::Tick, keys)?;
            self.run(&steps, events, job)?;
            self.arm(due.iter().map(|(slot, _)| *slot));
        }
        Ok(due.len() as u32)
    }

    fn arm(&mut self, slots: impl Iterator<Item = u32>) {
        for slot in slots {
            if let Some((due, timers)) = self.outlook(slot).due.zip(self.timers.as_mut()) {
                timers.arm(slot, due);
            }
        }
    }

    /// Releases the waiting events of these keys, and then closes or drops their windows.
    pub fn finish(&mut self, keys: &Keys, triggers: &[u32], cause: Cause, job: &mut Job<'_, '_, '_>) -> Result<()> {
        let slots = self.fetch(keys, job.shared, |_| 0)?;
        let ending = slots.iter().zip(triggers).map(|(slot, trigger)| (*slot, *trigger, None));
        let (steps, events) = self.gate.advance(cause, ending)?;
        self.run(&steps, events, job)?;
        for (_, stage) in self.stages.iter_mut().filter(|_| cause == Cause::Discard) {
            slots.iter().for_each(|slot| stage.discard(*slot as usize));
        }
        self.events += slots.len();
        Ok(())
    }

    fn run(&mut self, steps: &Steps, events: Events, job: &mut Job<'_, '_, '_>) -> Result<()> {
        let (strategy, nodes) = (&*job.shared.strategy, job.shared.strategy.plan.nodes.len());
        let mut trace = strategy.observer.as_ref().map(|observer| observer.trace.lock());
        let mut round = Round {
            strategy,
            context: job.context,
            parameters: &job.shared.parameters,
            clock: job.clock,
            steps,
            node: 0,
            outputs: vec![Default::default(); nodes],
            departures: (0..nodes).map(|_| Vec::new()).collect(),
            lost: &mut job.out.lost,
            trace: trace.as_deref_mut(),
        };
        round.outputs[strategy.members[0]][0] = Some(events);
        for (node, stage) in &mut self.stages {
            round.node = *node;
            let input = round.input()?;
            if let Some(trace) = &mut round.trace {
                trace.enter(strategy, *node, &input);
            }
            round.outputs[*node][0] = Some(stage.run(input, &mut round)?);
        }
        if let Some(trace) = round.trace {
            trace.leave(strategy, &round.outputs);
        }
        let mut output = round.outputs[strategy.end()][0].take().unwrap_or_default();
        output.moments = output.moments.iter().map(|moment| steps.triggers[step_of(*moment)]).collect();
        job.out.events.push(output);
        Ok(())
    }

    fn bytes_of(&self, body: &[u8]) -> usize {
        BYTES_A_KEY + BYTES_A_SHAPE * self.stages.len() + UNPACKED * body.len()
    }

    /// The bytes of all keys. Busy keys come early, so the first are each measured, and the rest by a sample.
    fn estimate(&self) -> usize {
        let bytes_of = |slot: usize| self.bytes_of(&self.body(slot as u32));
        let (count, early) = (self.keys.len(), self.keys.len().min(KEYS_MEASURED / 4));
        let stride = (count - early).div_ceil(KEYS_MEASURED).max(1);
        let sample: Vec<usize> = (early..count).step_by(stride).map(bytes_of).collect();
        // One huge key stands for no others.
        let largest = sample.iter().max().copied().unwrap_or(0);
        (0..early).map(bytes_of).sum::<usize>() + (sample.iter().sum::<usize>() - largest) * stride + largest
    }

    /// Moves the keys that were used longest ago to the store, if there are more than memory has room for.
    pub fn relieve(&mut self, shared: &Shared, host: &dyn Host) -> Result<()> {
        if self.events <= self.allowance {
            return Ok(());
        }
        let bytes = self.estimate();
        let growth = (bytes.saturating_sub(self.measured) / self.events).max(BYTES_AN_EVENT);
        self.measured = bytes;
        if bytes > self.limit / 8 * 7 {
            self.evict(shared, host)?;
        }
        (self.events, self.allowance) = (0, self.limit.saturating_sub(self.measured) / 2 / growth);
        Ok(())
    }

    fn evict(&mut self, shared: &Shared, host: &dyn Host) -> Result<()> {
        let Gate { clocks, round, .. } = &self.gate;
        let mut slots: Vec<u32> = (0..clocks.len() as u32).collect();
        slots.sort_by_key(|slot| round.wrapping_sub(clocks[*slot as usize].used));
        let (mut kept, mut kept_bytes, mut leaving) = (Vec::new(), 0, Vec::new());
        for slot in slots {
            let (clock, has_room) = (clocks[slot as usize], kept_bytes < shared.shard_bytes / 2);
            let saved = (has_room || clock.used == *round).then(|| self.saved(slot));
            let bytes = saved.as_ref().and_then(|saved| saved.body.as_ref()).map(|body| self.bytes_of(body));
            let fits = |bytes: &usize| kept_bytes + bytes <= shared.shard_bytes / 2;
            match saved.zip(bytes.filter(|bytes| fits(bytes) || (clock.used == *round && *bytes > LARGE_KEY_BYTES))) {
                Some((saved, bytes)) => {
                    kept.push((saved, clock));
                    kept_bytes += bytes;
                }
                None => leaving.extend(clock.changed.then_some(slot)),
            }
        }
        shared.store.lock().put(leaving.into_iter().map(|slot| self.saved(slot)), host)?;
        shared.note_eviction();
        let round = *round;
        *self = Self { measured: kept_bytes, limit: shared.shard_bytes.max(2 * kept_bytes), ..Self::new(shared) };
        let states: Vec<&SavedKey> = kept.iter().map(|(saved, _)| saved).collect();
        let slots = self.adopt(&Keys::from_bytes(states.iter().map(|saved| &*saved.key)), &states, shared)?;
        for (slot, (_, clock)) in slots.into_iter().zip(&kept) {
            self.gate.clocks[slot as usize] = *clock;
            self.gate.changed.extend(clock.changed.then_some(slot));
        }
        self.gate.round = round;
        Ok(())
    }
}

/// One call of the operator, as its shards see it.
pub struct Job<'j, 'p, 'a> {
    pub shared: &'j Shared,
    pub context: &'j mut Context<'p, 'a>,
    pub clock: Clock,
    pub out: Yield,
}
