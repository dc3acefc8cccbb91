//! One adaptive model: what it has learned, when it refits, and how it is stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::counts::{Counts, Track, auc};
use super::predictors::{Method, Settings, decode, label};
use super::report::AucPoint;
use super::sample::{Sample, unrecorded};
use super::scorer::{Fit, Scorer};

const VERSION: u8 = 1;
/// With less evidence, every customer gets the overall rate.
const LEAST_EVIDENCE: u64 = 50;
const MOST_PENDING: u64 = 20_000;
const MOST_OTHER_OUTCOMES: usize = 50;
const FURTHER_OUTCOMES: &str = "(further outcomes)";
const MOST_AUC_POINTS: usize = 200;
/// The AUC of fewer positives or negatives is mostly chance.
const LEAST_PER_AUC_POINT: f64 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Response<'a> {
    Positive,
    Negative,
    /// An outcome that the rule lists as neither. It is only counted.
    Other(&'a str),
}

/// The small part, which every response changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Counters {
    pub positives: u64,
    pub negatives: u64,
    pub others: BTreeMap<String, u64>,
    pub track: Track,
    pub last_response: Option<i64>,
}

/// The large part, which only a refit changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Fitted {
    pub settings: Settings,
    /// The responses that had been learned by then.
    pub evidence: u64,
    pub sample: Sample,
    pub fit: Option<Arc<Fit>>,
    pub timeline: Vec<AucPoint>,
    track_at_last_point: Track,
}

/// What to write, in one transaction, to bring a model's stored form up to date.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Changes {
    /// Replaces the stored counters.
    pub counters: Vec<u8>,
    /// Replaces the stored fitted part, and all stored pending responses must then be deleted.
    /// A new model's first changes have it, and after that only those that follow a refit.
    pub fitted: Option<Vec<u8>>,
    /// To append to the stored pending responses, in this order.
    pub pending: Vec<Vec<u8>>,
}

/// The model of one proposition in one context. What it learns depends only on the order of the responses.
#[derive(Debug, Clone)]
pub struct Model {
    pub(super) counters: Counters,
    pub(super) fitted: Arc<Fitted>,
    /// The responses since the last refit: each is 1 for a positive or 0, and then its predictor values.
    pending: Vec<Arc<[u8]>>,
    /// How many of them are stored, or `None` when the fitted part is not.
    stored: Option<usize>,
}

impl Model {
    pub fn new(settings: &Settings) -> Self {
        let mut sample = Sample::default();
        sample.rearrange(&[], &settings.predictors);
        let fitted = Fitted {
            settings: settings.clone(),
            evidence: 0,
            sample,
            fit: None,
            timeline: Vec::new(),
            track_at_last_point: Track::default(),
        };
        Self { counters: Counters::default(), fitted: Arc::new(fitted), pending: Vec::new(), stored: None }
    }

    /// Follows a changed rule by refitting at once. The evidence stays, as does what the remaining predictors taught.
    pub fn configure(&mut self, settings: &Settings) {
        if self.fitted.settings != *settings {
            let fitted = Arc::make_mut(&mut self.fitted);
            fitted.sample.rearrange(&fitted.settings.predictors, &settings.predictors);
            fitted.settings = settings.clone();
            self.refit();
        }
    }

    /// Learns a response to the decision that stored `row`, one value of [`Predictors::encode`](super::Predictors).
    /// `time` is in microseconds, and only dates the report. Now and then this refits, which takes a moment.
    pub fn learn(&mut self, row: &[u8], response: Response, time: i64) -> Result<()> {
        if let Response::Other(outcome) = response {
            let others = &mut self.counters.others;
            let has_room = others.len() < MOST_OTHER_OUTCOMES || others.contains_key(label(outcome));
            *others.entry(if has_room { label(outcome) } else { FURTHER_OUTCOMES }.to_owned()).or_default() += 1;
            return Ok(());
        }
        let positive = response == Response::Positive;
        let values = decode(row, &self.fitted.settings.predictors)?;
        let mut propensity = [self.counts().propensity()];
        if let Some(fit) = &self.fitted.fit {
            let cells: Vec<f64> = values.iter().map(|value| value.map_or(unrecorded(), |value| value.cell())).collect();
            fit.propensities(&cells.chunks(1).collect::<Vec<_>>(), &mut propensity);
        }
        self.counters.track.add(propensity[0], positive);
        *if positive { &mut self.counters.positives } else { &mut self.counters.negatives } += 1;
        self.counters.last_response = Some(time);
        self.pending.push(std::iter::once(positive.into()).chain(row.iter().copied()).collect());
        if refit_is_due(self.evidence(), self.fitted.settings.method) {
            self.refit();
        }
        Ok(())
    }

    pub fn scorer(&self) -> Scorer {
        Scorer { fit: self.fitted.fit.clone(), counts: self.counts(), performance: self.counters.track.auc() }
    }

    /// A model that scores as this one does, without the responses that it learned from.
    pub fn for_scoring(&self) -> Self {
        let fitted = Fitted {
            evidence: self.evidence(),
            fit: self.fitted.fit.clone(),
            ..Arc::unwrap_or_clone(Self::new(&self.fitted.settings).fitted)
        };
        Self { counters: self.counters.clone(), fitted: Arc::new(fitted), pending: Vec::new(), stored: None }
    }

    /// What has changed since the model was made or restored, or since the last call.
    /// If the changes then cannot be stored, restore the model again.
    pub fn take_changes(&mut self) -> Changes {
        let stored = self.stored.replace(self.pending.len());
        Changes {
            counters: to_bytes(&self.counters),
            fitted: stored.is_none().then(|| to_bytes(&self.fitted)),
            pending: self.pending[stored.unwrap_or(0)..].iter().map(|response| response.to_vec()).collect(),
        }
    }

    /// Reads what [`Changes`] stored. Follow it with [`Model::configure`], since the rule may have changed.
    pub fn restore(
        counters: &[u8],
        fitted: &[u8],
        pending: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Self> {
        let pending: Vec<Arc<[u8]>> = pending.into_iter().map(|response| response.as_ref().into()).collect();
        let model =
            Self { counters: from_bytes(counters)?, fitted: from_bytes(fitted)?, stored: Some(pending.len()), pending };
        let readable = |response: &Arc<[u8]>| response.get(1..).is_some_and(|row| decode(row, &[]).is_ok());
        let complete = model.fitted.evidence + model.pending.len() as u64 == model.evidence();
        if complete && model.pending.iter().all(readable) { Ok(model) } else { Err(damaged()) }
    }

    fn evidence(&self) -> u64 {
        self.counters.positives + self.counters.negatives
    }

    fn counts(&self) -> Counts {
        Counts::new(self.counters.positives as f64, self.counters.negatives as f64)
    }

    fn refit(&mut self) {
        let evidence = self.evidence();
        let fitted = Arc::make_mut(&mut self.fitted);
        for (number, response) in (fitted.evidence..).zip(self.pending.drain(..)) {
            let values = decode(&response[1..], &fitted.settings.predictors).expect("it was read when it came in");
            fitted.sample.push(number, response[0] == 1, &values);
        }
        fitted.evidence = evidence;
        fitted.sample.thin(evidence);
        fitted.fit = (evidence >= LEAST_EVIDENCE).then(|| Arc::new(Fit::new(&fitted.settings, &fitted.sample)));
        fitted.extend_timeline(&self.counters);
        self.stored = None;
    }
}

impl Fitted {
    fn extend_timeline(&mut self, counters: &Counters) {
        let groups: Vec<Counts> = counters.track.since(&self.track_at_last_point).map(|(_, counts)| counts).collect();
        let all: Counts = groups.iter().copied().sum();
        let enough = all.positives.min(all.negatives) >= LEAST_PER_AUC_POINT;
        if let (true, Some(auc), Some(time)) = (enough, auc(groups), counters.last_response) {
            if self.timeline.len() == MOST_AUC_POINTS {
                self.timeline = self.timeline.iter().step_by(2).copied().collect();
            }
            self.timeline.push(AucPoint { evidence: self.evidence, time, auc, overall: counters.track.auc() });
            self.track_at_last_point = counters.track.clone();
        }
    }
}

/// Refits fall on round numbers, at most a tenth of the evidence apart, or a fiftieth for the cheaper method.
fn refit_is_due(evidence: u64, method: Method) -> bool {
    let lag = (evidence / if method == Method::Bayes { 50 } else { 10 }).clamp(1, MOST_PENDING);
    let power = 10u64.pow(lag.ilog10());
    let step = [5 * power, 2 * power].into_iter().find(|&step| step <= lag).unwrap_or(power);
    evidence >= LEAST_EVIDENCE && evidence.is_multiple_of(step)
}

fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(&(VERSION, value)).expect("every part of a model can be written")
}

fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bytes {
        [VERSION, rest @ ..] => postcard::from_bytes(rest).map_err(|_| damaged()),
        [version, ..] if *version > VERSION => Err(Error::new("the adaptive model was stored by a newer Flowloom")),
        _ => Err(damaged()),
    }
}

fn damaged() -> Error {
    Error::new("the stored adaptive model is damaged")
}
