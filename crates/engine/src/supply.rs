//! A rule without records of its own is shown on those of a flow that uses it. This chooses the flow.

use std::collections::HashSet;
use std::sync::Arc;

use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::{Catalog, Rule};

use crate::checker::Checker;
use crate::view::RunKind;

/// The setting of a catalog's placement that has the id of the chosen flow.
const FEEDER_KEY: &str = "feeder";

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

/// The same rules, where those that this flow uses take their records from no other flow.
pub fn fed_by(catalog: &Catalog, flow_id: &str) -> Catalog {
    let placement = catalog.placement().map(|placement| {
        let mut body = placement.body.clone();
        body.insert(FEEDER_KEY.into(), flow_id.into());
        Arc::new(Rule { id: placement.id.clone(), body })
    });
    Catalog::new(catalog.rules().iter().cloned().chain(placement).collect())
}

impl<'a> Checker<'a> {
    /// The flows that can give a rule its records, the likeliest first. A preview takes them from the nearest flow,
    /// while a comparison can also go `through_flows` that are called.
    pub fn feeders(&self, rule: &Rule, through_flows: bool) -> Vec<&'a Arc<Rule>> {
        let mut flows = match through_flows {
            true => self.catalog.rules().iter().filter(|flow| self.feeds(flow, rule, true)).collect(),
            false => self.nearest_flows(rule),
        };
        flows.sort_by_cached_key(|flow| {
            let leads_to_it =
                |id: &String| self.catalog.by_id(id).is_some_and(|used| used.id == rule.id || self.reaches(used, rule));
            let checked = self.checked(flow);
            let shapes = checked.analysis.shapes.iter().filter(|shape| shape.opens.as_ref().is_some_and(leads_to_it));
            shapes.map(|shape| self.supply(flow, &shape.id)).min().unwrap_or(Supply::Records)
        });
        flows
    }

    /// Whether the flow is among the rule's [`Self::feeders`].
    pub fn feeds(&self, flow: &Arc<Rule>, rule: &Rule, through_flows: bool) -> bool {
        let uses_it = || self.uses(flow).iter().any(|used| used.id == rule.id);
        flow.rule_type() == "data_flow" && if through_flows { uses_it() } else { self.reaches(flow, rule) }
    }

    /// It climbs from the rule, so that a large project's other flows are not checked.
    fn nearest_flows(&self, rule: &Rule) -> Vec<&'a Arc<Rule>> {
        let (mut users, mut seen): (Vec<&Arc<Rule>>, _) = (self.possible_users(rule).collect(), HashSet::new());
        let (mut flows, mut next) = (Vec::new(), 0);
        while let Some(user) = users.get(next).copied() {
            next += 1;
            match user.rule_type() {
                _ if !seen.insert(&user.id) || !self.reaches(user, rule) => {}
                "data_flow" => flows.push(user),
                _ => users.extend(self.possible_users(user)),
            }
        }
        flows
    }

    /// Whether `user` uses the rule, by itself or through rules other than flows.
    fn reaches(&self, user: &Arc<Rule>, rule: &Rule) -> bool {
        let (mut waiting, mut seen) = (vec![user.clone()], HashSet::new());
        while let Some(user) = waiting.pop() {
            let checked = self.checked(&user);
            if checked.uses.iter().any(|used| used.id == rule.id) {
                return true;
            }
            let between = checked.uses.iter().filter(|used| used.rule_type() != "data_flow");
            waiting.extend(between.filter(|used| seen.insert(used.id.clone())).cloned());
        }
        false
    }

    pub(crate) fn chosen_feeder(&self) -> Option<&'a Arc<Rule>> {
        self.catalog.by_id(self.catalog.placement()?.text(FEEDER_KEY)?)
    }

    /// Whether records may come to the rule by way of `user`, given the flow that [`fed_by`] chose.
    pub(crate) fn may_feed(&self, user: &Rule, rule: &Rule) -> bool {
        self.chosen_feeder().filter(|flow| self.reaches(flow, rule)).is_none_or(|flow| match user.rule_type() {
            "data_flow" => flow.id == user.id,
            _ => self.reaches(flow, user),
        })
    }

    /// The shape at which a flow's records begin.
    pub fn primary_source(&self, flow: &Arc<Rule>) -> Option<String> {
        let plan = self.checked(flow).plan.clone()?;
        plan.nodes[plan.primary?].shape.clone()
    }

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
