//! What a model has learned, for people to read.

use std::collections::BTreeMap;

use flowloom_records::scalar_write;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::bayes::Bins;
use super::bins::{Binning, MISSING};
use super::counts::{Counts, Track};
use super::model::Model;
use super::predictors::{Kind, Method, Predictor};
use super::sample::Column;

const CALIBRATION_GROUPS: f64 = 10.0;
const TEXTS_PER_LABEL: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct ModelReport {
    pub method: Method,
    pub positives: u64,
    pub negatives: u64,
    /// How often each outcome came that teaches nothing.
    pub other_outcomes: BTreeMap<String, u64>,
    /// The AUC of all responses, each scored before it was learned.
    pub performance: f64,
    /// The evidence at the last refit, which `predictors` describes.
    pub fitted_evidence: u64,
    pub auc_over_time: Vec<AucPoint>,
    pub calibration: Vec<CalibrationPoint>,
    /// The most important first.
    pub predictors: Vec<PredictorReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, TS)]
pub struct AucPoint {
    pub evidence: u64,
    /// Microseconds since 1970.
    pub time: i64,
    /// Of the responses since the point before.
    pub auc: f64,
    /// Of all responses up to here.
    pub overall: f64,
}

/// About a tenth of the responses, by the propensity that they had before they were learned.
#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct CalibrationPoint {
    pub predicted: f64,
    pub observed: f64,
    pub responses: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct PredictorReport {
    pub name: String,
    pub active: bool,
    /// Its share of the trees' gain, or of the active predictors' AUC above 0.5. The shares total 1.
    pub importance: f64,
    /// Of this predictor alone.
    pub auc: f64,
    pub bins: Vec<BinReport>,
}

#[derive(Debug, Clone, PartialEq, Serialize, TS)]
pub struct BinReport {
    pub label: String,
    pub positives: u64,
    pub negatives: u64,
    /// The log odds that the bin adds in the `bayes` method.
    pub contribution: f64,
}

impl Model {
    pub fn report(&self) -> ModelReport {
        let fitted = &self.fitted;
        let importance = |index| fitted.fit.as_ref().map_or(0.0, |fit| fit.importance(index));
        let total: f64 = (0..fitted.settings.predictors.len()).map(importance).sum();
        let describe = |(index, predictor): (usize, &Predictor)| {
            let bins = Bins::new(&fitted.sample, index, predictor.kind);
            let active = importance(index) > 0.0;
            PredictorReport {
                name: predictor.name.to_string(),
                active,
                importance: if active { importance(index) / total } else { 0.0 },
                auc: bins.auc(),
                bins: bin_reports(&bins, predictor.kind, &fitted.sample.columns[index]),
            }
        };
        let mut predictors: Vec<_> = fitted.settings.predictors.iter().enumerate().map(describe).collect();
        predictors.sort_by(|a, b| b.importance.total_cmp(&a.importance).then(b.auc.total_cmp(&a.auc)));
        ModelReport {
            method: fitted.settings.method,
            positives: self.counters.positives,
            negatives: self.counters.negatives,
            other_outcomes: self.counters.others.clone(),
            performance: self.counters.track.auc(),
            fitted_evidence: fitted.evidence,
            auc_over_time: fitted.timeline.clone(),
            calibration: calibration(&self.counters.track),
            predictors,
        }
    }
}

fn calibration(track: &Track) -> Vec<CalibrationPoint> {
    let steps: Vec<(f64, Counts)> = track.since(&Track::default()).collect();
    let total: f64 = steps.iter().map(|(_, counts)| counts.total()).sum();
    let mut groups: BTreeMap<u8, (f64, Counts)> = BTreeMap::new();
    let mut below = 0.0;
    for (propensity, counts) in steps {
        let group = groups.entry(((below + counts.total() / 2.0) / total * CALIBRATION_GROUPS) as u8).or_default();
        *group = (group.0 + propensity * counts.total(), group.1 + counts);
        below += counts.total();
    }
    let point = |(expected, counts): (f64, Counts)| CalibrationPoint {
        predicted: expected / counts.total(),
        observed: counts.rate(),
        responses: counts.total() as u64,
    };
    groups.into_values().map(point).collect()
}

fn bin_reports(bins: &Bins, kind: Kind, column: &Column) -> Vec<BinReport> {
    let numbered = (0..=u8::MAX).zip(bins.counts.iter().zip(bins.contributions()));
    let report = |(bin, (counts, contribution)): (u8, (&Counts, f64))| BinReport {
        label: bin_label(&bins.binning, bin, kind, column),
        positives: counts.positives.round() as u64,
        negatives: counts.negatives.round() as u64,
        contribution,
    };
    numbered.filter(|(_, (counts, _))| counts.total() > 0.0).map(report).collect()
}

fn bin_label(binning: &Binning, bin: u8, kind: Kind, column: &Column) -> String {
    let spell = |cell: &f64| spelling(*cell, kind, column);
    match binning {
        _ if bin == MISSING => "(missing)".to_owned(),
        Binning::Ranges(edges) => {
            let index = usize::from(bin) - 1;
            match (edges[..index].last().map(spell), edges.get(index).map(spell)) {
                (None, None) => "(any value)".to_owned(),
                (None, Some(high)) => format!("< {high}"),
                (Some(low), None) => format!(">= {low}"),
                (Some(low), Some(high)) => format!("[{low}..{high})"),
            }
        }
        Binning::Values { cells, bins, other } => {
            let mut texts: Vec<String> =
                cells.iter().zip(bins).filter(|&(_, &own)| own == bin).map(|(cell, _)| spell(cell)).collect();
            texts.sort();
            if texts.len() > TEXTS_PER_LABEL {
                let more = texts.split_off(TEXTS_PER_LABEL).len();
                texts.push(format!("({more} more)"));
            }
            texts.extend((*other == bin).then(|| "(other values)".to_owned()));
            texts.join(", ")
        }
    }
}

fn spelling(cell: f64, kind: Kind, column: &Column) -> String {
    match kind {
        Kind::Text => column.labels.get(&(cell as u64)).cloned().unwrap_or_default(),
        Kind::Boolean => (cell != 0.0).to_string(),
        // An edge lies halfway between two values, so its last digits mean nothing.
        Kind::Number => format!("{cell:.9e}").parse().unwrap_or(cell).to_string(),
        Kind::Date => scalar_write::text(|out| scalar_write::date(out, cell.ceil() as i32)),
        Kind::DateTime => scalar_write::text(|out| scalar_write::datetime(out, cell.ceil() as i64)),
    }
}
