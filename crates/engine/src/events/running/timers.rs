//! Finds the quiet keys that have something due, without looking at the others.
//!
//! A key that has had an event is queued by the wall time at which it falls idle. From then on it follows its
//! partition's clock, and is queued by the time at which its state is due.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};

type Queue = BinaryHeap<Reverse<(i64, u32)>>;

/// The clocks at the last tick.
#[derive(Clone, Default)]
pub struct Pulse {
    pub wall: i64,
    /// The time that the idle keys of each partition have.
    pub partitions: BTreeMap<u32, i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Watch {
    /// The wall time of the key's last event.
    pub seen: Option<i64>,
    pub partition: u32,
    is_active: bool,
    /// The earliest time for which it is in its partition's queue.
    armed: Option<i64>,
}

pub struct Timers {
    idle: i64,
    pub watches: Vec<Watch>,
    active: Queue,
    armed: BTreeMap<u32, Queue>,
}

fn pop_until(queue: &mut Queue, time: i64) -> Option<(i64, u32)> {
    queue.peek_mut().filter(|first| first.0.0 <= time).map(|first| PeekMut::pop(first).0)
}

impl Timers {
    pub fn new(idle: i64) -> Self {
        Self { idle, watches: Vec::new(), active: Queue::new(), armed: BTreeMap::new() }
    }

    pub fn see(&mut self, slot: u32, partition: u32, wall: i64) {
        let watch = &mut self.watches[slot as usize];
        watch.armed.take_if(|_| watch.partition != partition);
        (watch.seen, watch.partition) = (Some(wall), partition);
        if !std::mem::replace(&mut watch.is_active, true) {
            self.active.push(Reverse((wall.saturating_add(self.idle), slot)));
        }
    }

    /// The time that the key has taken from its partition, if it was idle at the last tick.
    pub fn idle_clock(&self, slot: u32, pulse: &Pulse) -> Option<i64> {
        let watch = &self.watches[slot as usize];
        pulse
            .partitions
            .get(&watch.partition)
            .copied()
            .filter(|_| self.idle_at(watch).is_some_and(|at| at <= pulse.wall))
    }

    fn idle_at(&self, watch: &Watch) -> Option<i64> {
        Some(watch.seen?.saturating_add(self.idle))
    }

    /// The keys that have fallen idle since the last tick. They need to be armed.
    pub fn fallen_idle(&mut self, wall: i64) -> Vec<u32> {
        let mut idle = Vec::new();
        while let Some((_, slot)) = pop_until(&mut self.active, wall) {
            match self.idle_at(&self.watches[slot as usize]).filter(|at| *at > wall) {
                Some(later) => self.active.push(Reverse((later, slot))),
                None => {
                    self.watches[slot as usize].is_active = false;
                    idle.push(slot);
                }
            }
        }
        idle
    }

    pub fn arm(&mut self, slot: u32, due: i64) {
        let watch = &mut self.watches[slot as usize];
        if watch.armed.is_none_or(|armed| due < armed) {
            watch.armed = Some(due);
            self.armed.entry(watch.partition).or_default().push(Reverse((due, slot)));
        }
    }

    /// The idle keys whose time has come, each with its partition's clock. They need to be armed again.
    pub fn due(&mut self, pulse: &Pulse) -> Vec<(u32, i64)> {
        let mut due = Vec::new();
        for (partition, queue) in &mut self.armed {
            let Some(&clock) = pulse.partitions.get(partition) else { continue };
            while let Some((time, slot)) = pop_until(queue, clock) {
                let watch = &mut self.watches[slot as usize];
                if watch.partition == *partition
                    && watch.armed.take_if(|armed| *armed == time).is_some()
                    && !watch.is_active
                {
                    due.push((slot, clock));
                }
            }
        }
        due
    }
}
