//! Turns the sample's columns into bins that trees can split.

use crate::adaptive::bins::{Binning, MISSING, edges, ranges};
use crate::adaptive::counts::Counts;
use crate::adaptive::predictors::Kind;
use crate::adaptive::sample::{Sample, Tally};

pub const MOST_BINS: usize = 64;
const ROWS_PER_BIN: usize = 8;
/// A text with this share of the sample is common: its rate is more than the echo of a few outcomes.
const COMMON_SHARE: usize = 32;
const MOST_TEXTS: usize = 4096;
/// How many responses the overall rate counts for in the rate of a text.
const PRIOR_WEIGHT: f64 = 5.0;

pub struct Binned {
    pub predictor: usize,
    pub binning: Binning,
    /// One for each row of the sample.
    pub bins: Vec<u8>,
    /// One more than the highest bin.
    pub width: usize,
    pub ordered: bool,
    pub has_missing: bool,
}

impl Binned {
    /// `None` for a predictor that tells no two responses apart.
    pub fn new(sample: &Sample, predictor: usize, kind: Kind) -> Option<Self> {
        let cells = &sample.columns[predictor].cells;
        let most = (cells.len() / ROWS_PER_BIN).clamp(12, MOST_BINS - 1);
        let values = sample.tally(cells);
        let (binning, bins): (Binning, Vec<u8>) = if kind.is_ordered() {
            let binning = Binning::Ranges(edges(&ranges(&values, most)));
            let bins = cells.iter().map(|&cell| binning.bin(cell)).collect();
            (binning, bins)
        } else {
            by_rate(sample, cells, values, most)
        };
        let (lowest, highest) = (*bins.iter().min()?, *bins.iter().max()?);
        (lowest < highest).then(|| Self {
            predictor,
            binning,
            bins,
            width: usize::from(highest) + 1,
            ordered: kind.is_ordered(),
            has_missing: lowest == MISSING,
        })
    }
}

/// Orders texts by their rate. A response with an uncommon text is placed by the earlier responses alone, as a new
/// customer would be: its own outcome would make any identifier look like a perfect predictor.
fn by_rate(sample: &Sample, cells: &[f64], mut values: Vec<Tally>, most: usize) -> (Binning, Vec<u8>) {
    let prior = sample.counts().propensity();
    let rate = |counts: Counts| (counts.positives + PRIOR_WEIGHT * prior) / (counts.total() + PRIOR_WEIGHT);
    let common = (cells.len() / COMMON_SHARE).max(ROWS_PER_BIN);
    values.retain(|value| value.rows > 1);
    values.sort_by_key(|value| std::cmp::Reverse(value.rows));
    values.truncate(MOST_TEXTS);
    values.sort_by(|a, b| a.cell.total_cmp(&b.cell));
    let unseen = rate(Counts::default());
    let mut earlier = vec![Counts::default(); values.len()];
    let mut rates = Vec::with_capacity(cells.len());
    for (cell, row) in cells.iter().zip(&sample.rows) {
        rates.push(match values.binary_search_by(|value| value.cell.total_cmp(cell)) {
            _ if cell.is_nan() => f64::NAN,
            Err(_) => unseen,
            Ok(index) if values[index].rows >= common => rate(values[index].counts),
            Ok(index) => {
                let before = earlier[index];
                earlier[index] += row.counts();
                rate(before)
            }
        });
    }
    let by_rate = Binning::Ranges(edges(&ranges(&sample.tally(&rates), most)));
    let binning = Binning::Values {
        cells: values.iter().map(|value| value.cell).collect(),
        bins: values.iter().map(|value| by_rate.bin(rate(value.counts))).collect(),
        other: by_rate.bin(unseen),
    };
    (binning, rates.iter().map(|&rate| by_rate.bin(rate)).collect())
}
