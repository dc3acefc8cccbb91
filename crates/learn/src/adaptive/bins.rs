//! Sorts a predictor's values into numbered bins.

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::sample::Tally;

pub const MISSING: u8 = 0;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Binning {
    /// The lowest value of each bin from the second on.
    Ranges(Vec<f64>),
    /// The bin of each of the sorted `cells`, and that of any other value.
    Values { cells: Vec<f64>, bins: Vec<u8>, other: u8 },
}

impl Binning {
    pub fn last_bin(&self) -> u8 {
        match self {
            Binning::Ranges(edges) => 1 + edges.len() as u8,
            Binning::Values { bins, other, .. } => bins.iter().copied().fold(*other, u8::max).max(1),
        }
    }

    #[inline]
    pub fn bin(&self, cell: f64) -> u8 {
        match self {
            _ if cell.is_nan() => MISSING,
            Binning::Ranges(edges) => 1 + edges.partition_point(|&edge| edge <= cell) as u8,
            Binning::Values { cells, bins, other } => {
                let index = cells.partition_point(|&known| known < cell);
                if cells.get(index) == Some(&cell) { bins[index] } else { *other }
            }
        }
    }
}

/// Neighbouring values, from `edge` up.
#[derive(Clone, Copy)]
pub struct Range {
    pub edge: f64,
    pub counts: Counts,
}

/// At most `most` ranges with about as many responses each. Few values each get their own.
pub fn ranges(values: &[Tally], most: usize) -> Vec<Range> {
    let mut left: usize = values.iter().map(|value| value.rows).sum();
    let mut ranges: Vec<Range> = Vec::new();
    let (mut filled, mut share, mut previous) = (0, 0, f64::NEG_INFINITY);
    for (index, value) in values.iter().enumerate() {
        let spare = most - ranges.len();
        let full = filled >= share || value.rows >= share || values.len() - index <= spare;
        match ranges.last_mut() {
            Some(last) if !full || spare == 0 => last.counts += value.counts,
            _ => {
                let middle = previous.midpoint(value.cell);
                ranges.push(Range { edge: if middle > previous { middle } else { value.cell }, counts: value.counts });
                (filled, share) = (0, left.div_ceil(spare));
            }
        }
        filled += value.rows;
        left -= value.rows;
        previous = value.cell;
    }
    ranges
}

pub fn edges(ranges: &[Range]) -> Vec<f64> {
    ranges.iter().skip(1).map(|range| range.edge).collect()
}
