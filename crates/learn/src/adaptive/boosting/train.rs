//! Adds trees for as long as they help on held-out responses, then calibrates on those responses.

use std::collections::BTreeMap;

use super::features::Binned;
use super::grow::{Grower, Slope};
use super::{Feature, Forest, Split, Tree};
use crate::adaptive::predictors::Predictor;
use crate::adaptive::sample::{Row, Sample};
use crate::numbers::{logistic, logit};

const LEARNING_RATE: f32 = 0.1;
const MOST_ROUNDS: usize = 300;
/// Rounds without progress before training stops.
const PATIENCE: usize = 20;
/// The share of the loss that counts as progress.
const PROGRESS: f64 = 1e-4;
const FOLDS: usize = 5;
/// A small sample is cheap to fit and easy to misjudge, so it is fitted once for each fold, and the fits are averaged.
const ROWS_IN_ALL_FITS: usize = 24_000;
/// How firmly calibration holds on to the scale that the trees gave.
const SCALE_PRIOR: f64 = 10.0;

/// One fit. Its splits are chosen without the held-out rows, but the leaves that it keeps come from all rows.
struct Fold {
    training: Vec<u32>,
    held_out: Vec<u32>,
    /// Each row's log odds by the leaves from the training rows, and by those from all rows.
    blind: Vec<f32>,
    full: Vec<f32>,
    trees: Vec<(Tree, Vec<f32>)>,
    exhausted: bool,
}

impl Fold {
    fn new(rows: &[Row], fold: usize, log_odds: f64) -> Self {
        let mut seen = [0; 2];
        let (held_out, training) = (0..rows.len() as u32).partition(|&row| {
            let alike = &mut seen[usize::from(rows[row as usize].positive)];
            *alike += 1;
            *alike % FOLDS == (fold + 1) % FOLDS
        });
        let start = vec![log_odds as f32; rows.len()];
        Self { training, held_out, blind: start.clone(), full: start, trees: Vec::new(), exhausted: false }
    }

    fn add_tree(&mut self, rows: &[Row], features: &[Binned], grower: &Grower) {
        let blind = slopes(rows, &self.blind);
        let (splits, gains): (Vec<Split>, Vec<f32>) = grower.grow(&self.training, &blind).into_iter().unzip();
        self.exhausted = splits.is_empty();
        if self.exhausted {
            return;
        }
        let mut nodes = vec![0; rows.len()];
        splits.iter().for_each(|split| split.descend(&features[split.feature as usize].bins, &mut nodes));
        let training = self.training.iter().map(|&row| (nodes[row as usize], blind[row as usize]));
        fit_leaves(splits.len(), training, &nodes, &mut self.blind);
        let all = nodes.iter().copied().zip(slopes(rows, &self.full));
        let leaves = fit_leaves(splits.len(), all, &nodes, &mut self.full);
        self.trees.push((Tree { splits, leaves }, gains));
    }
}

fn slopes(rows: &[Row], log_odds: &[f32]) -> Vec<Slope> {
    let slope = |(row, &log_odds): (&Row, &f32)| {
        let propensity = 1.0 / (1.0 + (-log_odds).exp());
        let residual = f32::from(u8::from(row.positive)) - propensity;
        Slope { residual: row.weight * residual, curvature: row.weight * propensity * (1.0 - propensity) }
    };
    rows.iter().zip(log_odds).map(slope).collect()
}

/// Finds the leaves' values, and adds to each row that of its leaf.
fn fit_leaves(depth: usize, slopes: impl Iterator<Item = (u8, Slope)>, nodes: &[u8], log_odds: &mut [f32]) -> Vec<f32> {
    let mut sums = vec![Slope::default(); 1 << depth];
    slopes.for_each(|(node, slope)| sums[usize::from(node)] = sums[usize::from(node)] + slope);
    // Where a rare response turns out to be common, the step overshoots by far.
    let leaves: Vec<f32> = sums.iter().map(|sum| (LEARNING_RATE * sum.step()).clamp(-1.0, 1.0)).collect();
    log_odds.iter_mut().zip(nodes).for_each(|(log_odds, &node)| *log_odds += leaves[usize::from(node)]);
    leaves
}

/// The held-out responses, each with the log odds that it was given unseen.
fn judged(folds: &[Fold], rows: &[Row]) -> Vec<(Row, f64)> {
    let pairs = folds.iter().flat_map(|fold| fold.held_out.iter().map(move |&row| (fold, row as usize)));
    pairs.map(|(fold, row)| (rows[row], fold.blind[row].into())).collect()
}

fn loss(judged: &[(Row, f64)], scale: impl Fn(f64) -> f64) -> f64 {
    let loss = |&(row, log_odds): &(Row, f64)| {
        f64::from(row.weight) * (if row.positive { -scale(log_odds) } else { scale(log_odds) }).exp().ln_1p()
    };
    judged.iter().map(loss).sum()
}

/// By how much the trees' sum must be stretched to fit the held-out responses.
fn calibrated_scale(judged: &[(Row, f64)], base: f64) -> f64 {
    let cost =
        |scale: f64| loss(judged, |log_odds| base + scale * (log_odds - base)) + SCALE_PRIOR * scale.ln().powi(2);
    let scales = (10..=30).map(|twentieths| f64::from(twentieths) / 20.0);
    scales.map(|scale| (scale, cost(scale))).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(scale, _)| scale)
}

impl Forest {
    pub fn fit(sample: &Sample, predictors: &[Predictor]) -> Self {
        let rows = &sample.rows[..];
        let base = logit(sample.counts().propensity());
        let binned = predictors.iter().enumerate().map(|(index, predictor)| Binned::new(sample, index, predictor.kind));
        let features: Vec<Binned> = binned.flatten().collect();
        let grower = Grower::new(&features, rows.len());
        let fits = (ROWS_IN_ALL_FITS / rows.len()).clamp(1, FOLDS);
        let mut folds: Vec<Fold> = (0..fits).map(|fold| Fold::new(rows, fold, base)).collect();

        let mut best = judged(&folds, rows);
        let (mut least, mut rounds) = (loss(&best, |log_odds| log_odds), 0);
        for round in 1..=MOST_ROUNDS {
            folds.iter_mut().filter(|fold| !fold.exhausted).for_each(|fold| fold.add_tree(rows, &features, &grower));
            let now = judged(&folds, rows);
            let loss = loss(&now, |log_odds| log_odds);
            if loss < least * (1.0 - PROGRESS) {
                (best, least, rounds) = (now, loss, round);
            } else if round >= rounds + PATIENCE {
                break;
            }
        }
        let share = (calibrated_scale(&best, base) / fits as f64) as f32;
        let trees = folds.into_iter().flat_map(|fold| fold.trees.into_iter().take(rounds));
        let mut forest = Self::assemble(trees, share, &features, base);
        forest.centre(sample);
        forest
    }

    /// Adds up the trees that have the same splits, and drops the features that none has.
    fn assemble(trees: impl Iterator<Item = (Tree, Vec<f32>)>, share: f32, binned: &[Binned], log_odds: f64) -> Self {
        let mut features: Vec<Feature> = Vec::new();
        let mut distinct: BTreeMap<Vec<Split>, Vec<f32>> = BTreeMap::new();
        for (mut tree, gains) in trees {
            for (split, gain) in tree.splits.iter_mut().zip(gains) {
                let Binned { predictor, ref binning, .. } = binned[split.feature as usize];
                let index = features.iter().position(|feature| feature.predictor == predictor).unwrap_or_else(|| {
                    features.push(Feature { predictor, binning: binning.clone(), gain: 0.0 });
                    features.len() - 1
                });
                features[index].gain += f64::from(gain);
                split.feature = index as u32;
            }
            let sums = distinct.entry(tree.splits).or_insert_with(|| vec![0.0; tree.leaves.len()]);
            sums.iter_mut().zip(tree.leaves).for_each(|(sum, leaf)| *sum += share * leaf);
        }
        Self {
            features,
            trees: distinct.into_iter().map(|(splits, leaves)| Tree { splits, leaves }).collect(),
            log_odds,
        }
    }

    /// Shifts all log odds so that the mean propensity is the sample's.
    fn centre(&mut self, sample: &Sample) {
        let mut log_odds = vec![0.0; sample.rows.len()];
        self.propensities(&sample.cells(), &mut log_odds);
        log_odds.iter_mut().for_each(|value| *value = logit(*value));
        let all = sample.counts();
        let mut shift = 0.0;
        for _ in 0..4 {
            let (mut excess, mut curvature) = (-all.propensity() * all.total(), 0.0);
            for (row, log_odds) in sample.rows.iter().zip(&log_odds) {
                let propensity = logistic(log_odds + shift);
                excess += f64::from(row.weight) * propensity;
                curvature += f64::from(row.weight) * propensity * (1.0 - propensity);
            }
            shift -= (excess / curvature).clamp(-1.0, 1.0);
        }
        self.log_odds += shift;
    }
}
