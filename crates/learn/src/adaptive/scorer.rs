//! A model as it was at one moment, for deciding.

use std::sync::Arc;

use flowloom_records::mix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, StandardNormal};
use serde::{Deserialize, Serialize};

use super::bayes::Bayes;
use super::boosting::Forest;
use super::counts::Counts;
use super::predictors::{Method, Predictor, Predictors, Settings};
use super::sample::{Sample, unrecorded};

/// With this many expected positives and negatives, a beta distribution is as good as a normal one, which is quicker.
const NEARLY_NORMAL: f64 = 50.0;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Fit {
    predictors: Arc<[Predictor]>,
    formula: Formula,
}

#[derive(Debug, Serialize, Deserialize)]
enum Formula {
    Boosting(Forest),
    Bayes(Bayes),
}

impl Fit {
    pub fn new(settings: &Settings, sample: &Sample) -> Self {
        let formula = match settings.method {
            Method::Boosting => Formula::Boosting(Forest::fit(sample, &settings.predictors)),
            Method::Bayes => Formula::Bayes(Bayes::fit(sample, &settings.predictors)),
        };
        Self { predictors: settings.predictors.clone(), formula }
    }

    pub fn propensities(&self, columns: &[&[f64]], out: &mut [f64]) {
        match &self.formula {
            Formula::Boosting(forest) => forest.propensities(columns, out),
            Formula::Bayes(bayes) => bayes.propensities(columns, out),
        }
    }

    /// One column for each of its own predictors, from those that are given.
    fn columns<'c>(&self, given: &[Predictor], cells: &'c [Vec<f64>], absent: &'c [f64]) -> Vec<&'c [f64]> {
        let column = |wanted| given.iter().position(|known| known == wanted).map_or(absent, |at| &cells[at]);
        self.predictors.iter().map(column).collect()
    }

    /// Zero for a predictor that is not used.
    pub fn importance(&self, predictor: usize) -> f64 {
        match &self.formula {
            Formula::Boosting(forest) => forest.importance(predictor),
            Formula::Bayes(bayes) => bayes.importance(predictor),
        }
    }
}

/// A snapshot of a model that later responses do not change. It is cheap to clone, and the default is a new model.
#[derive(Debug, Clone)]
pub struct Scorer {
    pub(super) fit: Option<Arc<Fit>>,
    pub(super) counts: Counts,
    pub(super) performance: f64,
}

impl Default for Scorer {
    fn default() -> Self {
        Self { fit: None, counts: Counts::default(), performance: 0.5 }
    }
}

impl Scorer {
    /// The number of responses learned.
    pub fn evidence(&self) -> u64 {
        self.counts.total() as u64
    }

    /// The AUC of the propensities that responses had before they were learned: 0.5 until there are both kinds.
    pub fn performance(&self) -> f64 {
        self.performance
    }

    /// Every customer's propensity.
    pub fn propensities(&self, customers: &Predictors) -> Vec<f64> {
        self.score(&customers.predictors, &customers.cells, customers.len)
    }

    /// The propensities of the customers at `rows`.
    pub fn propensities_at(&self, customers: &Predictors, rows: &[u32]) -> Vec<f64> {
        if self.fit.is_none() || rows.iter().copied().eq(0..customers.len as u32) {
            return self.score(&customers.predictors, &customers.cells, rows.len());
        }
        let gather = |cells: &Vec<f64>| rows.iter().map(|&row| cells[row as usize]).collect();
        self.score(&customers.predictors, &customers.cells.iter().map(gather).collect::<Vec<_>>(), rows.len())
    }

    /// For the first customer: the index of each predictor in use, and what it adds to the log odds.
    pub fn effects(&self, customers: &Predictors) -> Vec<(usize, f64)> {
        let (Some(fit), absent) = (&self.fit, [unrecorded()]) else { return Vec::new() };
        let columns = fit.columns(&customers.predictors, &customers.cells, &absent);
        let effect = |(index, given): (usize, &Predictor)| {
            let own = fit.predictors.iter().position(|known| known == given)?;
            let effect = match &fit.formula {
                Formula::Boosting(forest) => forest.effect(own, &columns),
                Formula::Bayes(bayes) => bayes.effect(own, columns[own][0]),
            };
            Some((index, effect?))
        };
        customers.predictors.iter().enumerate().filter_map(effect).collect()
    }

    fn score(&self, given: &[Predictor], cells: &[Vec<f64>], len: usize) -> Vec<f64> {
        let mut out = vec![self.counts.propensity(); len];
        let Some(fit) = &self.fit else { return out };
        if *fit.predictors == *given {
            fit.propensities(&cells.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut out);
        } else {
            fit.propensities(&fit.columns(given, cells, &vec![unrecorded(); len]), &mut out);
        }
        out
    }

    /// A Thompson draw whose mean is `propensity`: a beta distribution as narrow as the evidence allows.
    /// `identity` must differ between customers and between models.
    pub fn explore(&self, propensity: f64, seed: u64, identity: u64) -> f64 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(mix(seed, identity));
        let strength = 1.0 + self.counts.total();
        let (alpha, beta) = (propensity * strength, (1.0 - propensity) * strength);
        let draw = if alpha.min(beta) >= NEARLY_NORMAL {
            let deviation = (propensity * (1.0 - propensity) / (strength + 1.0)).sqrt();
            propensity + deviation * random.sample::<f64, _>(StandardNormal)
        } else {
            Beta::new(alpha, beta).map_or(propensity, |beta| random.sample(beta))
        };
        draw.clamp(f64::EPSILON, 1.0 - f64::EPSILON)
    }
}
