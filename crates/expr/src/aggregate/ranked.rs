//! An exact percentile of a window: its values in order, in short runs, with a bookmark at the wanted rank.

use std::collections::VecDeque;

use arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::kept::ordered_bits;
use super::running::{Rule, Running, Value};
use super::state::{doubles_of, interpolated};
use super::{Aggregate, Total};
use crate::problems::Problems;

/// A run of this length is split in two.
const LONGEST_RUN: usize = 128;

/// Doubles are held as integers that have their order.
#[derive(Default, Serialize, Deserialize)]
pub struct Ranked {
    arrivals: VecDeque<Option<i64>>,
    /// Only a sole run can be empty.
    runs: Vec<Vec<i64>>,
    /// For each run but the last: a value that is not below its own, nor above those of the next.
    bounds: Vec<i64>,
    len: usize,
    /// The run that had the last result, and the number of values before it. A rank moves little at a time.
    bookmark: usize,
    before: usize,
}

impl Ranked {
    fn insert(&mut self, value: i64) {
        if self.runs.is_empty() {
            self.runs = vec![Vec::new()];
        }
        let index = self.bounds.partition_point(|bound| *bound < value);
        let run = &mut self.runs[index];
        run.insert(run.partition_point(|other| *other <= value), value);
        self.len += 1;
        self.before += usize::from(index < self.bookmark);
        if run.len() == LONGEST_RUN {
            let upper = run.split_off(LONGEST_RUN / 2);
            self.bounds.insert(index, run[run.len() - 1]);
            self.runs.insert(index + 1, upper);
            self.bookmark += usize::from(index < self.bookmark);
        }
    }

    fn remove(&mut self, value: i64) {
        let mut index = self.bounds.partition_point(|bound| *bound < value);
        // A value that equals a bound may lie on either side of it.
        if self.runs[index].last().is_some_and(|last| *last < value) {
            index += 1;
        }
        let run = &mut self.runs[index];
        run.remove(run.partition_point(|other| *other < value));
        self.len -= 1;
        self.before -= usize::from(index < self.bookmark);
        if run.is_empty() && !self.bounds.is_empty() {
            self.runs.remove(index);
            self.bounds.remove(index.min(self.bounds.len() - 1));
            self.bookmark -= usize::from(index < self.bookmark);
        }
    }

    fn at(&mut self, rank: usize) -> f64 {
        while rank < self.before {
            self.bookmark -= 1;
            self.before -= self.runs[self.bookmark].len();
        }
        while rank >= self.before + self.runs[self.bookmark].len() {
            self.before += self.runs[self.bookmark].len();
            self.bookmark += 1;
        }
        f64::from_bits(ordered_bits(self.runs[self.bookmark][rank - self.before]) as u64)
    }
}

impl Running for Ranked {
    type In = i64;
    type Out = Option<f64>;

    fn read(column: &ArrayRef) -> Vec<i64> {
        i64::read(column)
    }

    fn push(&mut self, value: Option<&i64>, rule: Rule) {
        value.into_iter().for_each(|value| self.insert(*value));
        if rule.slides {
            self.arrivals.push_back(value.copied());
        }
    }

    fn pop(&mut self, count: usize) {
        for _ in 0..count {
            self.arrivals.pop_front().flatten().into_iter().for_each(|value| self.remove(value));
        }
    }

    fn result(&mut self, rule: Rule) -> Option<f64> {
        let fraction = if let Aggregate::Percentile(fraction) = rule.aggregate { fraction } else { 0.5 };
        let place = self.len.checked_sub(1)? as f64 * fraction;
        Some(interpolated(self.at(place as usize), self.at(place.ceil() as usize), place))
    }

    fn finish(results: Vec<Option<f64>>, _: &Total, problems: &mut Problems) -> ArrayRef {
        doubles_of(results, problems)
    }
}
