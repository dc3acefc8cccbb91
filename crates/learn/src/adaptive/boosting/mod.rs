//! Gradient-boosted trees. All nodes of a level share one split, so that a tree is a few comparisons of bytes and
//! one look-up: that scores many customers at once without a branch, and overfits less than a free tree.

mod features;
mod grow;
mod train;

use serde::{Deserialize, Serialize};

use super::bins::Binning;
use crate::numbers::logistic;

/// Customers scored together, so that their bins stay in the nearest cache.
const BLOCK: usize = 512;
/// Fewer customers than this are quicker one by one.
const FEW: usize = 8;
/// No propensity is ever quite 0 or 1.
const MOST_LOG_ODDS: f64 = 14.0;

/// Holds for the bins from `first` to `first + span`. The range may wrap around to take in bin 0, the missing values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Split {
    feature: u32,
    first: u8,
    span: u8,
}

impl Split {
    #[inline]
    fn holds(self, bin: u8) -> bool {
        bin.wrapping_sub(self.first) <= self.span
    }

    /// Moves each row from its node to that node's child.
    fn descend(self, bins: &[u8], nodes: &mut [u8]) {
        for (node, &bin) in nodes.iter_mut().zip(bins) {
            *node = *node << 1 | u8::from(self.holds(bin));
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Tree {
    splits: Vec<Split>,
    leaves: Vec<f32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Feature {
    predictor: usize,
    binning: Binning,
    gain: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forest {
    /// Only those that a tree splits on.
    features: Vec<Feature>,
    trees: Vec<Tree>,
    log_odds: f64,
}

impl Forest {
    pub fn propensities(&self, columns: &[&[f64]], out: &mut [f64]) {
        if out.len() < FEW {
            out.iter_mut().enumerate().for_each(|(row, out)| *out = self.propensity(self.sum_of_one(columns, row)));
            return;
        }
        let mut bins = vec![[0; BLOCK]; self.features.len()];
        let (mut nodes, mut sums) = ([0; BLOCK], [0.0; BLOCK]);
        for (block, out) in out.chunks_mut(BLOCK).enumerate() {
            for (feature, bins) in self.features.iter().zip(&mut bins) {
                let cells = &columns[feature.predictor][block * BLOCK..];
                bins.iter_mut().zip(cells).for_each(|(bin, &cell)| *bin = feature.binning.bin(cell));
            }
            let nodes = &mut nodes[..out.len()];
            sums.fill(0.0);
            for tree in &self.trees {
                nodes.fill(0);
                tree.splits.iter().for_each(|split| split.descend(&bins[split.feature as usize], nodes));
                // A table that any byte can index needs no bounds checks.
                let mut leaves = [0.0; 1 << u8::BITS];
                leaves[..tree.leaves.len()].copy_from_slice(&tree.leaves);
                sums.iter_mut().zip(&*nodes).for_each(|(sum, &node)| *sum += leaves[usize::from(node)]);
            }
            out.iter_mut().zip(&sums).for_each(|(out, &sum)| *out = self.propensity(sum));
        }
    }

    fn sum_of_one(&self, columns: &[&[f64]], row: usize) -> f32 {
        self.sum_of_bins(&self.bins_of(columns, row))
    }

    fn bins_of(&self, columns: &[&[f64]], row: usize) -> Vec<u8> {
        self.features.iter().map(|feature| feature.binning.bin(columns[feature.predictor][row])).collect()
    }

    fn sum_of_bins(&self, bins: &[u8]) -> f32 {
        let child = |node: usize, split: &Split| node << 1 | usize::from(split.holds(bins[split.feature as usize]));
        self.trees.iter().map(|tree| tree.leaves[tree.splits.iter().fold(0, child)]).sum()
    }

    /// How far the first row's log odds lie above their average over the predictor's bins, all else being equal.
    /// There is nothing for a predictor that no tree splits on.
    pub fn effect(&self, predictor: usize, columns: &[&[f64]]) -> Option<f64> {
        let feature = self.features.iter().position(|feature| feature.predictor == predictor)?;
        let mut bins = self.bins_of(columns, 0);
        let (own, last) = (self.sum_of_bins(&bins), self.features[feature].binning.last_bin());
        let others = (1..=last).map(|bin| {
            bins[feature] = bin;
            f64::from(self.sum_of_bins(&bins))
        });
        Some(f64::from(own) - others.sum::<f64>() / f64::from(last))
    }

    fn propensity(&self, sum: f32) -> f64 {
        logistic((self.log_odds + f64::from(sum)).clamp(-MOST_LOG_ODDS, MOST_LOG_ODDS))
    }

    pub fn importance(&self, predictor: usize) -> f64 {
        self.features.iter().find(|feature| feature.predictor == predictor).map_or(0.0, |feature| feature.gain)
    }
}
