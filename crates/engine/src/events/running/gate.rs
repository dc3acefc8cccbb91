//! Each key's clock. It turns events into steps, holds them until their time, and refuses late ones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use flowloom_expr::prefetch::{self, AHEAD};
use flowloom_model::Result;
use flowloom_records::saved;

use crate::events::StopReason;
use crate::events::packing::{Packing, Parcel};
use crate::events::round::{Cause, Events, Lost, Outlook, Steps, event_moment};
use crate::events::shapes::entry::{Entry, time_text};

/// What every event reads of its key, together so that it costs one cache miss.
#[derive(Clone, Copy)]
pub struct KeyClock {
    pub time: i64,
    /// The last round that the key was in.
    pub used: u32,
    /// Whether it differs from what the store has.
    pub changed: bool,
}

/// The time, the number in order of arrival, and the packed event.
type Waiting = BinaryHeap<Reverse<(i64, u64, Box<[u8]>)>>;

pub struct Gate {
    pub clocks: Vec<KeyClock>,
    /// The slots of the keys that have changed.
    pub changed: Vec<u32>,
    pub round: u32,
    /// Empty where there is no lateness.
    waiting: Vec<Waiting>,
    lateness: i64,
    system_time: bool,
    packing: Packing,
}

/// Events of one shard. Their moments are their rows in the operator's input.
pub struct Arrivals {
    pub events: Events,
    /// How many events the operator had before its input.
    pub earlier: u64,
}

impl Gate {
    pub fn new(entry: &Entry, packing: Packing) -> Self {
        let (lateness, system_time) = (entry.lateness, entry.has_system_time());
        Self { clocks: Vec::new(), changed: Vec::new(), round: 0, waiting: Vec::new(), lateness, system_time, packing }
    }

    pub fn grow(&mut self, keys: usize) {
        self.clocks.resize(keys, KeyClock { time: i64::MIN, used: self.round, changed: false });
        self.waiting.resize_with(if self.lateness > 0 { keys } else { 0 }, Waiting::new);
    }

    #[inline]
    pub fn touch(&mut self, slot: u32) -> &mut i64 {
        let clock = &mut self.clocks[slot as usize];
        clock.used = self.round;
        if !std::mem::replace(&mut clock.changed, true) {
            self.changed.push(slot);
        }
        &mut clock.time
    }

    /// `node` is the entry's, which answers for late events.
    pub fn admit(
        &mut self,
        arrivals: &Arrivals,
        slots: Vec<u32>,
        node: usize,
        lost: &mut Vec<Lost>,
    ) -> Result<(Steps, Events)> {
        let Arrivals { events, earlier } = arrivals;
        let mut refuse = |row: usize, clock: i64| {
            let (trigger, message) = (events.moments[row], late(events.times[row], clock));
            let (row, reason) = (events.batch.ids.rows()[row], StopReason::Late);
            lost.push(Lost { trigger, node, row, reason, message, record: String::new() });
        };
        if self.lateness == 0 {
            return Ok(self.admit_at_once(events, slots, refuse));
        }
        let (packed, mut steps, mut released) =
            (self.packing.pack(events)?, Steps::new(Cause::Arrival), Parcel::default());
        for (row, slot) in slots.into_iter().enumerate() {
            let (time, trigger, clock) = (events.times[row], events.moments[row], *self.touch(slot));
            if time < clock {
                refuse(row, clock);
                continue;
            }
            self.waiting[slot as usize].push(Reverse((
                time,
                earlier + u64::from(trigger),
                packed.row(row).data().into(),
            )));
            let moved = time.saturating_sub(self.lateness).max(clock);
            self.release(slot, moved, trigger, &mut steps, &mut released);
            if moved > self.clocks[slot as usize].time {
                self.clocks[slot as usize].time = moved;
                steps.push(slot, moved, trigger);
            }
        }
        Ok((steps, self.packing.unpack(released)?))
    }

    /// Without lateness, each event is a step of its own.
    fn admit_at_once(
        &mut self,
        events: &Events,
        mut slots: Vec<u32>,
        mut refuse: impl FnMut(usize, i64),
    ) -> (Steps, Events) {
        let (mut times, mut late_rows, system_time) = (events.times.to_vec(), Vec::new(), self.system_time);
        for (row, (slot, time)) in slots.iter().zip(&mut times).enumerate() {
            slots.get(row + 2 * AHEAD).into_iter().for_each(|far| prefetch::value(&self.clocks[*far as usize]));
            let clock = self.touch(*slot);
            if *time >= *clock {
                *clock = *time;
            } else if system_time {
                // The wall clock was set back, or was read by two threads out of turn.
                *time = *clock;
            } else {
                refuse(row, *clock);
                late_rows.push(row as u32);
            }
        }
        let mut events = Events { times: times.into(), ..events.clone() };
        if !late_rows.is_empty() {
            let rows: Vec<u32> = (0..events.len() as u32).filter(|row| late_rows.binary_search(row).is_err()).collect();
            slots = rows.iter().map(|row| slots[*row as usize]).collect();
            events = events.select(rows);
        }
        let triggers = std::mem::replace(&mut events.moments, (0..slots.len()).map(event_moment).collect());
        (Steps { cause: Cause::Arrival, slots, clocks: events.times.to_vec(), triggers: triggers.to_vec() }, events)
    }

    fn release(&mut self, slot: u32, until: i64, trigger: u32, steps: &mut Steps, released: &mut Parcel) {
        let Some(waiting) = self.waiting.get_mut(slot as usize) else { return };
        while let Some(first) = waiting.peek_mut().filter(|first| first.0.0 <= until) {
            let Reverse((time, _, event)) = std::collections::binary_heap::PeekMut::pop(first);
            released.push(event_moment(steps.push(slot, time, trigger)), &event);
            let clock = &mut self.clocks[slot as usize].time;
            *clock = time.max(*clock);
        }
        if waiting.is_empty() {
            waiting.shrink_to_fit();
        }
    }

    /// Moves keys' clocks without an event: each with its trigger and to a time or, at the end, past all that waits.
    pub fn advance(
        &mut self,
        cause: Cause,
        keys: impl Iterator<Item = (u32, u32, Option<i64>)>,
    ) -> Result<(Steps, Events)> {
        let (mut steps, mut released) = (Steps::new(cause), Parcel::default());
        for (slot, trigger, time) in keys {
            self.release(slot, time.unwrap_or(i64::MAX), trigger, &mut steps, &mut released);
            let clock = self.touch(slot);
            *clock = time.unwrap_or(i64::MIN).max(*clock);
            steps.push(slot, *clock, trigger);
        }
        Ok((steps, self.packing.unpack(released)?))
    }

    pub fn outlook(&self, slot: usize) -> Outlook {
        let due = self.waiting.get(slot).and_then(Waiting::peek).map(|first| first.0.0);
        // A key's own clock decides what is late, so it never stops mattering.
        Outlook { due, open: due.is_some(), holds_anything: !self.system_time }
    }

    pub fn save(&self, slot: usize, out: &mut Vec<u8>) {
        saved::put(out, &self.clocks[slot].time);
        self.waiting.get(slot).into_iter().for_each(|waiting| saved::put(out, waiting));
    }

    pub fn load(&mut self, slot: usize, bytes: &mut &[u8]) -> Result<()> {
        self.clocks[slot].time = saved::take(bytes)?;
        if let Some(waiting) = self.waiting.get_mut(slot) {
            *waiting = saved::take(bytes)?;
        }
        Ok(())
    }
}

fn late(time: i64, clock: i64) -> String {
    format!(
        "the event is late by {}s: its time is {}, but its key's clock is at {} already. \
         Raise the strategy's lateness or, in a batch, sort by time before this shape",
        (clock - time) as f64 / 1e6,
        time_text(time),
        time_text(clock)
    )
}
