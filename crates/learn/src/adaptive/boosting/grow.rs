//! Chooses the splits of one tree from histograms of the loss's derivatives.

use std::ops::{Add, Sub};

use super::Split;
use super::features::{Binned, MOST_BINS};

const MOST_DEPTH: usize = 6;
/// Pulls a leaf with little evidence towards zero.
const RIDGE: f32 = 3.0;
/// A split must gain this much, and this much again for each node that it divides, as chance alone gains about that.
const LEAST_GAIN: f32 = 2.0;
const LEAST_GAIN_PER_NODE: f32 = 0.5;

/// The first and second derivative of the loss, of one response or summed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Slope {
    pub residual: f32,
    pub curvature: f32,
}

impl Slope {
    /// The change in log odds that fits these responses best.
    pub fn step(self) -> f32 {
        self.residual / (self.curvature + RIDGE)
    }

    fn gain(self) -> f32 {
        self.residual * self.step()
    }
}

impl Add for Slope {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { residual: self.residual + other.residual, curvature: self.curvature + other.curvature }
    }
}

impl Sub for Slope {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { residual: self.residual - other.residual, curvature: self.curvature - other.curvature }
    }
}

type Histogram = [Slope; MOST_BINS];
const EMPTY: Histogram = [Slope { residual: 0.0, curvature: 0.0 }; MOST_BINS];

pub struct Grower<'a> {
    features: &'a [Binned],
    /// The bins again, row by row.
    rows: Vec<u8>,
}

/// The rows that reach a node, with a histogram for each feature.
struct Node {
    rows: Vec<u32>,
    histograms: Vec<Histogram>,
}

impl<'a> Grower<'a> {
    pub fn new(features: &'a [Binned], len: usize) -> Self {
        let rows = (0..len).flat_map(|row| features.iter().map(move |feature| feature.bins[row])).collect();
        Self { features, rows }
    }

    /// The splits from the root down with their gains: none when there is nothing left to learn from `rows`.
    pub fn grow(&self, rows: &[u32], slopes: &[Slope]) -> Vec<(Split, f32)> {
        let mut nodes = vec![self.node(rows.to_vec(), slopes)];
        let (mut splits, mut worthwhile) = (Vec::new(), 0);
        while let Some((split, gain)) = self.best_split(&nodes) {
            splits.push((split, gain));
            if gain >= LEAST_GAIN + LEAST_GAIN_PER_NODE * nodes.len() as f32 {
                worthwhile = splits.len();
            }
            // The root may gain nothing by itself, as when two predictors only matter together.
            if splits.len() == MOST_DEPTH || splits.len() > worthwhile.max(1) {
                break;
            }
            nodes = nodes.into_iter().flat_map(|node| self.divide(node, split, slopes)).collect();
            nodes.retain(|node| node.rows.len() > 1);
        }
        splits.truncate(worthwhile);
        splits
    }

    fn node(&self, rows: Vec<u32>, slopes: &[Slope]) -> Node {
        let width = self.features.len();
        let mut histograms = vec![EMPTY; if rows.is_empty() { 0 } else { width }];
        for &row in &rows {
            let slope = slopes[row as usize];
            for (histogram, &bin) in histograms.iter_mut().zip(&self.rows[row as usize * width..][..width]) {
                let sum = &mut histogram[usize::from(bin) % MOST_BINS];
                *sum = *sum + slope;
            }
        }
        Node { rows, histograms }
    }

    /// Counts only the smaller child: the other is what remains of the parent.
    fn divide(&self, mut parent: Node, split: Split, slopes: &[Slope]) -> [Node; 2] {
        let bins = &self.features[split.feature as usize].bins;
        let mut sides = [(); 2].map(|()| Vec::with_capacity(parent.rows.len()));
        parent.rows.iter().for_each(|&row| sides[usize::from(split.holds(bins[row as usize]))].push(row));
        sides.sort_by_key(Vec::len);
        let [fewer, more] = sides;
        let smaller = self.node(fewer, slopes);
        for (sum, part) in parent.histograms.as_flattened_mut().iter_mut().zip(smaller.histograms.as_flattened()) {
            *sum = *sum - *part;
        }
        [smaller, Node { rows: more, ..parent }]
    }

    fn best_split(&self, nodes: &[Node]) -> Option<(Split, f32)> {
        let mut best: Option<(Split, f32)> = None;
        for (index, feature) in self.features.iter().enumerate() {
            let [mut up_to, mut above, mut alone] = [[0.0; MOST_BINS]; 3];
            for node in nodes {
                let histogram = &node.histograms[index][..feature.width];
                let (mut running, mut total) = (EMPTY, Slope::default());
                for (running, &slope) in running.iter_mut().zip(histogram) {
                    total = total + slope;
                    *running = total;
                }
                let running = &running[..feature.width];
                add_gains(&mut up_to, running, Slope::default(), total);
                if feature.has_missing {
                    add_gains(&mut above, running, histogram[0], total);
                }
                if !feature.ordered {
                    add_gains(&mut alone, histogram, Slope::default(), total);
                }
            }
            let last = feature.width as u8 - 1;
            for bin in u8::from(!feature.has_missing)..=last {
                let candidates = [
                    (bin < last, &up_to, 0, bin),
                    (bin < last && feature.has_missing && bin > 0, &above, bin + 1, u8::MAX - bin),
                    (!feature.ordered, &alone, bin, 0),
                ];
                for (divides, gains, first, span) in candidates {
                    let gain = gains[usize::from(bin)];
                    if divides && best.is_none_or(|(_, most)| gain > most) {
                        best = Some((Split { feature: index as u32, first, span }, gain));
                    }
                }
            }
        }
        best
    }
}

/// Adds what it gains to set each of `parts`, less `without`, apart from the rest of `total`.
fn add_gains(gains: &mut [f32], parts: &[Slope], without: Slope, total: Slope) {
    let undivided = total.gain();
    for (gain, &part) in gains.iter_mut().zip(parts) {
        let part = part - without;
        *gain += part.gain() + (total - part).gain() - undivided;
    }
}
