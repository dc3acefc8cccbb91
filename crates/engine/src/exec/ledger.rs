//! A run's counts and failures, from the harvests of its morsels.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use flowloom_records::host::{FailedRecord, ShapeCounts};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::control::{Control, Progress};
use super::pass::Harvest;
use super::pipeline::Pipeline;

const PUBLISH_EVERY: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    counts: IndexMap<String, ShapeCounts>,
    /// Records that the primary source has given.
    pub read: u64,
    pub failed: u64,
    /// In a real-time run: `failed` as it was at some moments of the last hour and at the one before, in seconds.
    failed_by: VecDeque<(i64, u64)>,
    #[serde(skip)]
    pub lag: Option<u64>,
    /// Failures that have not been handed on yet.
    #[serde(skip)]
    pub failures: Vec<FailedRecord>,
    #[serde(skip)]
    published: Option<Instant>,
    /// The moment from which the next rate is measured, and what had been read by then.
    #[serde(skip)]
    measured: Option<(Instant, u64)>,
    #[serde(skip)]
    per_second: Option<f64>,
}

impl Ledger {
    pub fn new(shapes: &[String]) -> Self {
        let entry = |shape: &String| (shape.clone(), ShapeCounts { shape: shape.clone(), ..ShapeCounts::default() });
        Self { counts: shapes.iter().map(entry).collect(), ..Self::default() }
    }

    pub fn counts(&self) -> Vec<ShapeCounts> {
        self.counts.values().cloned().collect()
    }

    pub fn of(&self, shape: &str) -> Option<&ShapeCounts> {
        self.counts.get(shape)
    }

    /// Takes in all but the tapped records. Once `room` failures are waiting, further ones are only counted.
    pub fn enter(&mut self, pipeline: &Pipeline, harvest: &mut Harvest, room: usize) {
        for (station, tally) in harvest.tallies.iter().enumerate() {
            let node = pipeline.node(station);
            let shape = pipeline.nesting.shape(node).filter(|_| pipeline.stations[station].accounted);
            let Some(counts) = shape.and_then(|shape| self.counts.get_mut(shape)) else { continue };
            counts.busy_nanos += tally.busy.as_nanos() as u64;
            if node.is_own() && !pipeline.nesting.is_called() {
                counts.input += tally.input;
                counts.output += tally.output;
                for (name, count) in &tally.others {
                    *counts.others.entry((*name).into()).or_default() += count;
                }
            }
        }
        for within in harvest.within.drain(..) {
            let Some(counts) = self.counts.get_mut(&within.shape) else { continue };
            counts.input += within.input;
            counts.output += within.output;
            within.others.into_iter().for_each(|(name, count)| *counts.others.entry(name).or_default() += count);
        }
        let own = harvest.failures.drain(..).filter(|failure| pipeline.stations[failure.station].accounted);
        for failed in own.map(|failure| pipeline.failed_record(failure)).chain(harvest.side_failures.drain(..)) {
            self.fail(failed, room);
        }
    }

    pub fn fail(&mut self, failed: FailedRecord, room: usize) {
        self.failed += 1;
        if let Some(counts) = self.counts.get_mut(&failed.shape) {
            counts.failed += 1;
        }
        if self.failures.len() < room {
            self.failures.push(failed);
        }
    }

    /// The failures that count towards the limit.
    pub fn recent_failures(&self) -> u64 {
        self.failed - self.failed_by.front().map_or(0, |(_, failed)| *failed)
    }

    /// Stops counting the failures of more than an hour ago towards the limit.
    pub fn forgive(&mut self, now_seconds: i64) {
        const HOUR: i64 = 3600;
        if self.failed_by.is_empty() {
            self.failed_by.push_back((now_seconds - HOUR, 0));
        }
        if self.failed_by.back().is_some_and(|(_, failed)| *failed != self.failed) {
            self.failed_by.pop_back_if(|(second, _)| *second == now_seconds);
            self.failed_by.push_back((now_seconds, self.failed));
        }
        while self.failed_by.get(1).is_some_and(|(second, _)| *second <= now_seconds - HOUR) {
            self.failed_by.pop_front();
        }
    }

    pub fn publish(&mut self, control: &Control, fraction: Option<f64>) {
        self.published = Some(Instant::now());
        let (since, read) = *self.measured.get_or_insert((Instant::now(), self.read));
        if since.elapsed() >= Duration::from_secs(1) {
            self.per_second = Some((self.read - read) as f64 / since.elapsed().as_secs_f64());
            self.measured = Some((Instant::now(), self.read));
        }
        let Self { read, lag, per_second, .. } = *self;
        control.publish(Progress { fraction, read, lag, per_second, counts: self.counts() });
    }

    pub fn publish_now_and_then(&mut self, control: &Control, fraction: Option<f64>) {
        if self.published.is_none_or(|last| last.elapsed() >= PUBLISH_EVERY) {
            self.publish(control, fraction);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_count_for_an_hour() {
        let mut ledger = Ledger::default();
        let recent = [(0, 0), (10, 3), (1800, 5), (3609, 5), (3610, 5), (9000, 5)].map(|(second, failed)| {
            ledger.failed = failed;
            ledger.forgive(second);
            ledger.recent_failures()
        });
        assert_eq!(recent, [0, 3, 5, 5, 2, 0]);
    }
}
