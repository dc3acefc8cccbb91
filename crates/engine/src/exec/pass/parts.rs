//! A batch of which a station makes too many bytes goes on in parts, each through all the later stations.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering;

use flowloom_model::Result;
use flowloom_records::Batch;
use flowloom_records::allowance::{self, UNLIMITED};

use super::{Flush, Pass, Tally, Waiter};
use crate::explain::tracer::marked;

/// How much smaller the next try is. Each size that is tried on the way down may leave a batch waiting.
const SHRINK: usize = 8;
const MOST_GROWTH: usize = 64;

/// How far a pass was before a station began on a part.
struct Before {
    tally: Tally,
    failures: usize,
    tapped: usize,
    within: usize,
    parked: usize,
    /// For each station that reads this one.
    inboxes: Vec<(usize, usize)>,
}

impl Pass<'_> {
    /// Takes the batches that the flush lets a station have now.
    pub(super) fn due(&mut self, station: usize, flush: Flush) -> Vec<Waiter> {
        let (inbox, unites) = (&mut self.inboxes[station], self.pipeline.node(station).inputs.len() > 1);
        let end = match flush {
            Flush::Partial if unites => return Vec::new(),
            // More may come of the record at that position, which only united paths need to wait for.
            Flush::Before(position) => position + u64::from(!unites),
            Flush::Partial | Flush::Batch | Flush::Morsel => return mem::take(inbox),
        };
        let mut due = Vec::new();
        for (input, batch) in mem::take(inbox) {
            let is_next = unites || inbox.is_empty();
            let len = if is_next { batch.ids.outer_positions().partition_point(|position| *position < end) } else { 0 };
            due.extend((len > 0).then(|| (input, batch.slice(0, len))));
            inbox.extend((len < batch.len()).then(|| (input, batch.slice(len, batch.len() - len))));
        }
        due
    }

    /// The final batch is the last that is due. `made` counts the bytes that the stations before have made of these records.
    pub(super) fn process_in_parts(
        &mut self,
        station: usize,
        mut batch: Batch,
        flush: Flush,
        is_final: bool,
        made: &mut usize,
    ) -> Result<()> {
        let (pipeline, mut followed) = (self.pipeline, VecDeque::new());
        let (own, most) = (&pipeline.stations[station], pipeline.batch_bytes);
        let last = is_final && flush == Flush::Morsel;
        // Inside a called flow, it is the caller that starts over if it can.
        if allowance::is_limited() || batch.len() == 1 {
            if !own.can_start_over {
                allowance::lift();
            }
            return self.operate(station, batch, last);
        }
        if own.post.is_some() && own.can_start_over {
            followed.extend(marked(&batch).into_iter().map(|(row, _)| row));
        }
        let mut done = 0;
        loop {
            // What is said of a followed record can't be unsaid, so those are a part by themselves.
            let marks = followed.iter().zip(done..).take_while(|(marked, row)| *marked == row).count();
            let alike = if marks > 0 { marks } else { followed.front().map_or(batch.len(), |next| next - done) };
            let rows = own.part_rows.load(Ordering::Relaxed);
            let len = rows.min(alike);
            let (part, is_all) = (batch.slice(0, len), len == batch.len());
            let before = (own.can_start_over && len > 1 && marks == 0).then(|| self.before(station));
            let allowed = if before.is_some() { most.saturating_sub(*made) } else { UNLIMITED };
            let (result, spent) = allowance::attempt(allowed, || self.operate(station, part, last && is_all));
            if result.is_none() || spent > most {
                own.part_rows.store(len.div_ceil(SHRINK), Ordering::Relaxed);
            } else if len == rows && spent < most / 4 {
                own.part_rows.store(rows * (most / 2 / spent.max(1)).min(MOST_GROWTH), Ordering::Relaxed);
            }
            let Some(result) = result else {
                before.into_iter().for_each(|before| self.go_back(station, before));
                *made = 0;
                continue;
            };
            result?;
            if is_all {
                *made = made.saturating_add(spent);
                return Ok(());
            }
            followed.drain(..marks.min(len));
            (batch, done) = (batch.slice(len, batch.len() - len), done + len);
            self.advance(station + 1, flush.before(batch.ids.outer_positions()[0]))?;
        }
    }

    fn before(&self, station: usize) -> Before {
        let readers = self.pipeline.stations[station].consumers.iter().flatten();
        Before {
            tally: self.harvest.tallies[station].clone(),
            failures: self.harvest.failures.len(),
            tapped: self.harvest.tapped.len(),
            within: self.harvest.within.len(),
            parked: self.parked.len(),
            inboxes: readers.map(|(reader, _)| (*reader, self.inboxes[*reader].len())).collect(),
        }
    }

    /// Failures on a side stay, since each is reported only once.
    fn go_back(&mut self, station: usize, before: Before) {
        self.harvest.tallies[station] = before.tally;
        self.harvest.failures.truncate(before.failures);
        self.harvest.tapped.truncate(before.tapped);
        self.harvest.within.truncate(before.within);
        self.parked.truncate(before.parked);
        before.inboxes.into_iter().for_each(|(reader, len)| self.inboxes[reader].truncate(len));
    }
}
