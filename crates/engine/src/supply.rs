//! A rule without records of its own is shown on those of a flow that uses it. This chooses the flow.

use std::sync::Arc;

use flowloom_model::Rule;
use flowloom_model::definition::SAMPLES_KEY;

use crate::checker::Checker;
use crate::view::RunKind;

/// What reaches a shape, as far as can be told without reading. The best comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Supply {
    Records,
    /// It is often empty until its flow goes live.
    Stream,
    /// The flow waits for calls and has no samples, or the way to the shape is broken.
    Nothing,
}

pub fn has_samples(rule: &Rule) -> bool {
    rule.body.get(SAMPLES_KEY).and_then(|samples| samples.get(0)).is_some()
}

/// The first of those with the best supply. It looks no further than one that has records.
pub fn best_supplied<T>(uses: impl Iterator<Item = T>, supply: impl Fn(&T) -> Supply) -> Option<T> {
    let mut others = Vec::new();
    for each in uses {
        match supply(&each) {
            Supply::Records => return Some(each),
            worse => others.push((worse, each)),
        }
    }
    others.into_iter().min_by_key(|(supply, _)| *supply).map(|(_, each)| each)
}

impl Checker<'_> {
    pub(crate) fn supply(&self, user: &Arc<Rule>, shape: &str) -> Supply {
        let checked = self.checked(user);
        let read = checked.reads.get(shape).filter(|read| !read.is_empty());
        let is_fed = read.is_some_and(|read| read.iter().all(|above| self.refuse_above(user, &checked, above).is_ok()));
        match checked.analysis.run_kind {
            _ if !is_fed => Supply::Nothing,
            Some(RunKind::SingleCase) if !has_samples(user) => Supply::Nothing,
            Some(RunKind::RealTime) => Supply::Stream,
            _ => Supply::Records,
        }
    }
}
