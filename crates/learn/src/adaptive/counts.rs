//! Counts of positive and negative responses, and what follows from them.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::numbers::{logistic, logit};

/// Fractional where a sampled response stands for several.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub positives: f64,
    pub negatives: f64,
}

impl Counts {
    pub fn new(positives: f64, negatives: f64) -> Self {
        Self { positives, negatives }
    }

    pub fn total(self) -> f64 {
        self.positives + self.negatives
    }

    pub fn rate(self) -> f64 {
        self.positives / self.total()
    }

    pub fn propensity(self) -> f64 {
        (0.5 + self.positives) / (1.0 + self.total())
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.positives + other.positives, self.negatives + other.negatives)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

/// The area under the ROC curve of groups in rising order of score. It needs both kinds of response.
pub fn auc(groups: impl IntoIterator<Item = Counts>) -> Option<f64> {
    let (mut below, mut area) = (Counts::default(), 0.0);
    for group in groups {
        area += group.positives * (below.negatives + group.negatives / 2.0);
        below += group;
    }
    let pairs = below.positives * below.negatives;
    (pairs > 0.0).then(|| area / pairs)
}

/// Pearson's statistic for whether the groups differ in their rates.
pub fn chi_square(groups: &[Counts]) -> f64 {
    let rate = groups.iter().copied().sum::<Counts>().rate();
    let surprise = |group: &Counts| (group.positives - group.total() * rate).powi(2) / group.total();
    if rate > 0.0 && rate < 1.0 { groups.iter().map(surprise).sum::<f64>() / (rate * (1.0 - rate)) } else { 0.0 }
}

const STEPS_PER_LOGIT: f64 = 32.0;

/// The negatives and positives at each propensity that a model gave before it learned them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Track(BTreeMap<i16, [u64; 2]>);

impl Track {
    pub fn add(&mut self, propensity: f64, positive: bool) {
        let step = (logit(propensity) * STEPS_PER_LOGIT).round() as i16;
        self.0.entry(step).or_default()[usize::from(positive)] += 1;
    }

    /// The responses that came after `earlier`, by rising propensity.
    pub fn since<'a>(&'a self, earlier: &'a Track) -> impl Iterator<Item = (f64, Counts)> + 'a {
        self.0.iter().map(|(&step, now)| {
            let then = earlier.0.get(&step).copied().unwrap_or_default();
            let counts = Counts::new(now[1].saturating_sub(then[1]) as f64, now[0].saturating_sub(then[0]) as f64);
            (logistic(f64::from(step) / STEPS_PER_LOGIT), counts)
        })
    }

    pub fn auc(&self) -> f64 {
        auc(self.0.values().map(|&[negatives, positives]| Counts::new(positives as f64, negatives as f64)))
            .unwrap_or(0.5)
    }
}
