//! Naive Bayes over merged bins, with a rising classifier that turns scores into propensities.

use serde::{Deserialize, Serialize};

use super::bins::{Binning, MISSING, Range, edges, ranges};
use super::counts::{Counts, auc, chi_square};
use super::predictors::{Kind, Predictor};
use super::sample::{Sample, Tally, is_recorded};

const LEAST_AUC: f64 = 0.52;
const CORRELATED: f64 = 0.8;
/// Standard deviations, for a two-sided test at 5%.
const SIGNIFICANT: f64 = 1.96;
const RESPONSES_PER_RANGE: usize = 50;
const MOST_RANGES: usize = 20;
const MOST_TEXT_GROUPS: usize = 100;
const MOST_INTERVALS: usize = 200;
/// A text that is seen less often shares a bin with all other texts.
const LEAST_PER_TEXT: usize = 5;

/// A predictor's bins. Any that no response fell in is not one of its k bins, and adds nothing.
pub struct Bins {
    pub binning: Binning,
    pub counts: Vec<Counts>,
}

impl Bins {
    pub fn new(sample: &Sample, index: usize, kind: Kind) -> Self {
        let cells = &sample.columns[index].cells;
        let values = sample.tally(cells);
        let (binning, bins) = if kind.is_ordered() {
            let mut ranges = ranges(&values, (cells.len() / RESPONSES_PER_RANGE).clamp(8, MOST_RANGES));
            merge_alike(&mut ranges);
            (Binning::Ranges(edges(&ranges)), ranges.len())
        } else {
            group_texts(&values)
        };
        let mut counts = vec![Counts::default(); bins + 2];
        for (&cell, row) in cells.iter().zip(&sample.rows).filter(|&(&cell, _)| is_recorded(cell)) {
            counts[usize::from(binning.bin(cell))] += row.counts();
        }
        Self { binning, counts }
    }

    pub fn contributions(&self) -> Vec<f64> {
        let all: Counts = self.counts.iter().copied().sum();
        let share = 1.0 / self.counts.iter().filter(|bin| bin.total() > 0.0).count() as f64;
        let contribution = |bin: &Counts| {
            (bin.positives + share).ln() - all.positives.ln_1p() - (bin.negatives + share).ln() + all.negatives.ln_1p()
        };
        self.counts.iter().map(|bin| if bin.total() > 0.0 { contribution(bin) } else { 0.0 }).collect()
    }

    pub fn auc(&self) -> f64 {
        let mut bins: Vec<Counts> = self.counts.iter().copied().filter(|bin| bin.total() > 0.0).collect();
        bins.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
        auc(bins).unwrap_or(0.5)
    }
}

/// Merges the most alike neighbours until all differ significantly.
fn merge_alike(ranges: &mut Vec<Range>) {
    loop {
        let differences = ranges.windows(2).map(|pair| chi_square(&[pair[0].counts, pair[1].counts]));
        match differences.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((index, difference)) if difference < SIGNIFICANT * SIGNIFICANT => {
                let merged = ranges.remove(index + 1);
                ranges[index].counts += merged.counts;
            }
            _ => return,
        }
    }
}

/// Texts have no order of their own, so neighbours are those with the nearest rates.
fn group_texts(values: &[Tally]) -> (Binning, usize) {
    let (common, rare): (Vec<&Tally>, Vec<&Tally>) = values.iter().partition(|value| value.rows >= LEAST_PER_TEXT);
    let rest = (!rare.is_empty()).then(|| rare.iter().map(|value| value.counts).sum::<Counts>());
    let mut groups: Vec<Counts> = common.iter().map(|value| value.counts).chain(rest).collect();
    groups.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
    // Sorting many texts by rate makes chance look significant, so they must first differ as a whole.
    let freedom = groups.len() as f64 - 1.0;
    if freedom > 1.0 && chi_square(&groups) < freedom + SIGNIFICANT * (2.0 * freedom).sqrt() {
        groups.truncate(1);
    }
    let tally = |same: &[Counts]| Tally { cell: same[0].rate(), rows: 1, counts: same.iter().copied().sum() };
    let rates: Vec<Tally> = groups.chunk_by(|a, b| a.rate() == b.rate()).map(tally).collect();
    let mut ranges = ranges(&rates, MOST_TEXT_GROUPS);
    merge_alike(&mut ranges);
    let by_rate = Binning::Ranges(edges(&ranges));
    let binning = Binning::Values {
        cells: common.iter().map(|value| value.cell).collect(),
        bins: common.iter().map(|value| by_rate.bin(value.counts.rate())).collect(),
        other: rest.map_or(MISSING + 1 + ranges.len() as u8, |rest| by_rate.bin(rest.rate())),
    };
    (binning, ranges.len())
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Active {
    predictor: usize,
    binning: Binning,
    contributions: Vec<f64>,
    auc: f64,
}

impl Active {
    fn contribution(&self, cell: f64) -> f64 {
        if is_recorded(cell) { self.contributions[usize::from(self.binning.bin(cell))] } else { 0.0 }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bayes {
    active: Vec<Active>,
    log_odds: f64,
    /// The lowest score of each interval from the second on.
    edges: Vec<f64>,
    propensities: Vec<f64>,
}

impl Bayes {
    pub fn fit(sample: &Sample, predictors: &[Predictor]) -> Self {
        let all = sample.counts();
        let mut model = Self {
            active: active_predictors(sample, predictors),
            log_odds: all.positives.ln_1p() - all.negatives.ln_1p(),
            edges: Vec::new(),
            propensities: Vec::new(),
        };
        let mut scores = vec![0.0; sample.rows.len()];
        model.scores(&sample.cells(), &mut scores);
        let most = (scores.len() / RESPONSES_PER_RANGE).clamp(8, MOST_INTERVALS);
        let intervals = pool(ranges(&sample.tally(&scores), most));
        model.edges = edges(&intervals);
        model.propensities = intervals.iter().map(|interval| interval.counts.propensity()).collect();
        model
    }

    pub(super) fn scores(&self, columns: &[&[f64]], scores: &mut [f64]) {
        scores.fill(self.log_odds);
        for active in &self.active {
            for (score, &cell) in scores.iter_mut().zip(columns[active.predictor]) {
                *score += active.contribution(cell);
            }
        }
        scores.iter_mut().for_each(|score| *score /= 1.0 + self.active.len() as f64);
    }

    pub fn propensities(&self, columns: &[&[f64]], out: &mut [f64]) {
        self.scores(columns, out);
        for score in out {
            *score = self.propensities[self.edges.partition_point(|edge| edge <= score)];
        }
    }

    /// What the cell's bin adds to the log odds. There is nothing for a predictor that is not active.
    pub fn effect(&self, predictor: usize, cell: f64) -> Option<f64> {
        self.active.iter().find(|active| active.predictor == predictor).map(|active| active.contribution(cell))
    }

    pub fn importance(&self, predictor: usize) -> f64 {
        self.active.iter().find(|active| active.predictor == predictor).map_or(0.0, |active| active.auc - 0.5)
    }
}

/// From the best down, the predictors that tell enough and do not repeat a better one.
fn active_predictors(sample: &Sample, predictors: &[Predictor]) -> Vec<Active> {
    let candidate = |(index, predictor): (usize, &Predictor)| {
        let bins = Bins::new(sample, index, predictor.kind);
        Active { predictor: index, contributions: bins.contributions(), auc: bins.auc(), binning: bins.binning }
    };
    let mut active: Vec<Active> = predictors.iter().enumerate().map(candidate).collect();
    active.sort_by(|a, b| b.auc.total_cmp(&a.auc));
    let mut better: Vec<Vec<f64>> = Vec::new();
    active.retain(|candidate| {
        if candidate.auc < LEAST_AUC {
            return false;
        }
        let own = standardised(sample, candidate);
        let repeats = better.iter().any(|other| dot(&own, other).abs() > CORRELATED);
        better.extend((!repeats).then_some(own));
        !repeats
    });
    active
}

/// Each response's contribution, centred and scaled so that the dot product of two predictors is their correlation.
fn standardised(sample: &Sample, active: &Active) -> Vec<f64> {
    let weights: Vec<f64> = sample.rows.iter().map(|row| row.weight.into()).collect();
    let cells = &sample.columns[active.predictor].cells;
    let mut values: Vec<f64> = cells.iter().map(|&cell| active.contribution(cell)).collect();
    let mean = dot(&values, &weights) / weights.iter().sum::<f64>();
    values.iter_mut().zip(&weights).for_each(|(value, weight)| *value = (*value - mean) * weight.sqrt());
    let length = dot(&values, &values).sqrt();
    values.iter_mut().for_each(|value| *value /= length);
    values
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Pools adjacent violators, until the rates rise.
fn pool(intervals: Vec<Range>) -> Vec<Range> {
    let mut pooled: Vec<Range> = Vec::new();
    for mut interval in intervals {
        while let Some(lower) = pooled.pop_if(|lower| lower.counts.rate() >= interval.counts.rate()) {
            interval = Range { edge: lower.edge, counts: lower.counts + interval.counts };
        }
        pooled.push(interval);
    }
    pooled
}
