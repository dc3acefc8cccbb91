//! One linear support vector machine for each intent against the rest, with the squared hinge loss. Each is solved by
//! dual coordinate descent (Hsieh et al., 2008).

use flowloom_model::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Example;
use super::features::{Grams, Row, Vocabulary};
use crate::progress::{Progress, Watcher};
use crate::words::Words;

/// What an error on an example costs, against the size of the weights.
const COST: f32 = 1.0;
const TOLERANCE: f32 = 0.02;
const MOST_PASSES: usize = 200;
const MOST_WEIGHTS: usize = 32 << 20;
/// Turns differences between scores into odds.
const SHARPNESS: f32 = 5.0;

#[derive(Serialize, Deserialize)]
pub struct Model {
    labels: Vec<String>,
    vocabulary: Vocabulary,
    /// For each feature, its weight for each label. After the n-grams come a constant and the embedding.
    weights: Vec<f32>,
}

/// The n-grams of one example, and then the features that every example has.
struct Point {
    sparse: Row,
    dense: Vec<f32>,
}

impl Point {
    fn new(vocabulary: &Vocabulary, grams: &Grams, embedding: &[f32]) -> Self {
        Self { sparse: vocabulary.row(grams), dense: [&[1.0], embedding].concat() }
    }

    fn dot(&self, weights: &[f32]) -> f32 {
        let tail = &weights[weights.len() - self.dense.len()..];
        // Separate sums let the processor work on several products at once.
        let mut sums = [0.0; 8];
        for chunk in self.sparse.chunks(8) {
            sums.iter_mut().zip(chunk).for_each(|(sum, (feature, value))| *sum += weights[*feature as usize] * value);
        }
        for (values, weights) in self.dense.chunks(8).zip(tail.chunks(8)) {
            sums.iter_mut().zip(values.iter().zip(weights)).for_each(|(sum, (value, weight))| *sum += value * weight);
        }
        sums.iter().sum()
    }

    fn add_to(&self, weights: &mut [f32], factor: f32) {
        self.sparse.iter().for_each(|(feature, value)| weights[*feature as usize] += factor * value);
        let first = weights.len() - self.dense.len();
        weights[first..].iter_mut().zip(&self.dense).for_each(|(weight, value)| *weight += factor * value);
    }

    fn square(&self) -> f32 {
        self.sparse.iter().map(|(_, value)| value).chain(&self.dense).map(|value| value * value).sum()
    }
}

impl Model {
    /// There must be an example, and the embeddings must be of one length.
    pub fn train(examples: &[(&Example, &[f32])], watcher: &dyn Watcher) -> Result<Self> {
        let mut labels: Vec<&str> = examples.iter().map(|(example, _)| &*example.label).collect();
        labels.sort_unstable();
        labels.dedup();
        let progress = Progress::start(watcher, "Learning intents".into(), labels.len() as u64);
        let grams: Vec<Grams> = examples.par_iter().map(|(example, _)| Grams::of(&Words::of(&example.text))).collect();
        let vocabulary = Vocabulary::of(&grams, MOST_WEIGHTS / labels.len());
        let points: Vec<Point> = grams
            .into_par_iter()
            .zip(examples)
            .map(|(grams, (_, embedding))| Point::new(&vocabulary, &grams, embedding))
            .collect();
        let squares: Vec<f32> = points.iter().map(Point::square).collect();
        let width = vocabulary.size() + points[0].dense.len();
        let separate = |label: &&str| {
            let signs: Vec<f32> =
                examples.iter().map(|(example, _)| if example.label == *label { 1.0 } else { -1.0 }).collect();
            let members = signs.iter().filter(|sign| **sign > 0.0).count();
            // An intent with few examples counts as much as one with many.
            let emphasis = examples.len() as f32 / (labels.len() * members) as f32;
            let weights = solve(&points, &squares, &signs, emphasis, width);
            progress.advance(1).map(|()| weights)
        };
        let by_label: Vec<Vec<f32>> = labels.par_iter().map(separate).collect::<Result<_>>()?;
        let mut weights = vec![0.0; width * labels.len()];
        weights.par_chunks_mut(labels.len()).enumerate().for_each(|(feature, weights)| {
            weights.iter_mut().zip(&by_label).for_each(|(weight, own)| *weight = own[feature]);
        });
        Ok(Self { labels: labels.into_iter().map(Into::into).collect(), vocabulary, weights })
    }

    /// Whether one that was read from a file can be used.
    pub fn is_sound(&self) -> bool {
        !self.labels.is_empty()
            && self.vocabulary.is_sound()
            && self.weights.len() > self.vocabulary.size() * self.labels.len()
    }

    /// The likeliest label, and its chance.
    pub fn predict(&self, words: &Words<'_>, embedding: &[f32]) -> (&str, f64) {
        let (point, count) = (Point::new(&self.vocabulary, &Grams::of(words), embedding), self.labels.len());
        let sparse =
            point.sparse.iter().map(|(feature, value)| (&self.weights[*feature as usize * count..][..count], value));
        let dense = self.weights[self.vocabulary.size() * count..].chunks(count).zip(&point.dense);
        let mut scores = vec![0.0; count];
        for (weights, value) in sparse.chain(dense) {
            scores.iter_mut().zip(weights).for_each(|(score, weight)| *score += weight * value);
        }
        let best = (0..count).fold(0, |best, label| if scores[label] > scores[best] { label } else { best });
        let odds: f32 = scores.iter().map(|score| ((score - scores[best]) * SHARPNESS).exp()).sum();
        (&self.labels[best], f64::from(1.0 / odds))
    }
}

/// Examples that are well on their own side are set aside, and looked at again only once the others have settled.
fn solve(points: &[Point], squares: &[f32], signs: &[f32], emphasis: f32, width: usize) -> Vec<f32> {
    let (mut weights, mut duals) = (vec![0.0; width], vec![0.0_f32; points.len()]);
    let (mut active, mut state, mut aside_above) = ((0..points.len()).collect::<Vec<_>>(), 1_u64, f32::INFINITY);
    for _ in 0..MOST_PASSES {
        for index in 1..active.len() {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            active.swap(index, (state >> 33) as usize % (index + 1));
        }
        let (was_whole, mut worst) = (active.len() == points.len(), 0.0_f32);
        active.retain(|&index| {
            let softness = 0.5 / (COST * if signs[index] > 0.0 { emphasis } else { 1.0 });
            let slope = signs[index] * points[index].dot(&weights) - 1.0 + softness * duals[index];
            if duals[index] == 0.0 && slope >= 0.0 {
                return slope <= aside_above;
            }
            let dual = (duals[index] - slope / (squares[index] + softness)).max(0.0);
            points[index].add_to(&mut weights, (dual - duals[index]) * signs[index]);
            (duals[index], worst) = (dual, worst.max(slope.abs()));
            true
        });
        aside_above = worst.min(0.1);
        if worst < TOLERANCE {
            if was_whole {
                break;
            }
            active = (0..points.len()).collect();
        }
    }
    weights
}
