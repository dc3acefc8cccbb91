//! Runs a strategy over an audience, and counts what gets through each shape.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::buffer::BooleanBuffer;
use flowloom_model::{Error, Result, Rule};
use flowloom_records::json_write::record_texts;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::decide::Delivery;
use super::evaluator::{Evaluator, Watch};
use super::part::{Part, with_results};
use super::round::Round;
use super::{column, propositions};
use crate::checker::{Checker, refuse};
use crate::exec::{Found, Job, Sweep, Sweeper};
use crate::view::{FailureView, RecordView, Table};

/// Whom a strategy decides for. Without either, they are its samples, or else what its first flow feeds it.
#[derive(Debug, Clone, Default, Deserialize, TS)]
#[serde(default, deny_unknown_fields)]
#[ts(optional_fields)]
pub struct Audience {
    /// All the records of the data set, or the report, with this name.
    pub data_set: Option<String>,
    /// The records that reach the strategy in the flow with this name.
    pub flow: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Funnel {
    /// Those that were decided for. Failed ones are in no other count than `failed`.
    pub customers: usize,
    pub without_offer: usize,
    pub failed: usize,
    /// In the order in which they run.
    pub shapes: Vec<FunnelShape>,
    /// Those that come first most often, first.
    pub offers: Vec<FunnelOffer>,
    /// The first of the customers without an offer.
    pub left_out: Table,
    /// The first of the failed records.
    pub failures: Vec<FailureView>,
    /// False when it was cancelled.
    pub complete: bool,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct FunnelShape {
    pub shape: String,
    /// The offers that entered it, and that left it by its main output.
    pub input: usize,
    pub output: usize,
    /// The customers with an offer in that output.
    pub customers: usize,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct FunnelOffer {
    pub group: Option<String>,
    pub name: Option<String>,
    /// How often it is a customer's first result, and how often it is among the results.
    pub first: usize,
    pub made: usize,
}

type OfferKey = [Option<String>; 2];

/// The counts so far, which all threads add to.
#[derive(Default)]
pub struct Tally(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    customers: usize,
    without_offer: usize,
    /// By node: offers in, offers out, and customers out.
    nodes: HashMap<usize, [usize; 3]>,
    /// First, and made.
    offers: HashMap<OfferKey, [usize; 2]>,
}

/// The group and the name of a row's result.
fn key_at(part: &Part, row: usize) -> [Option<&str>; 2] {
    [column::GROUP, column::NAME].map(|index| {
        let texts = part.columns[index].operand().as_string_view();
        let row = if texts.len() == 1 { 0 } else { row };
        texts.is_valid(row).then(|| texts.value(row))
    })
}

impl Tally {
    /// Decides for a round, and gives the customers that are left without an offer.
    pub(super) fn count<'a>(&self, evaluator: &'a Evaluator, round: &mut Round<'a>) -> Result<BooleanBuffer> {
        let mut watch = Watch { passages: Some(Vec::new()), ..Watch::default() };
        let [results, _] = evaluator.run(round, Some(&mut watch))?;
        let (sound, passages) = (round.failures.survivors(), watch.passages.unwrap_or_default());
        let kept =
            |parts: &[Part]| -> Vec<Part> { parts.iter().filter_map(|it| it.clone().of_customers(&sound)).collect() };
        let size = |parts: &[Part]| parts.iter().map(|part| part.live.count_set_bits()).sum::<usize>();
        let (results, mut has_one) = (kept(&results), vec![false; round.len()]);

        let mut offers = HashMap::<_, [usize; 2], foldhash::fast::RandomState>::default();
        for part in &results {
            for row in part.live.set_indices() {
                let [first, made] = offers.entry(key_at(part, row)).or_default();
                *first += usize::from(!std::mem::replace(&mut has_one[part.owner(row)], true));
                *made += 1;
            }
        }
        // An offer that nobody gets is listed too.
        let is_offer = |node: usize| {
            evaluator.node(node).task.drawn.as_ref().is_some_and(|it| it.kind == propositions::KIND.kind.name)
        };
        for part in passages.iter().filter(|passage| is_offer(passage.node)).flat_map(|passage| &passage.outputs[0]) {
            for row in 0..part.columns[column::NAME].operand().len() {
                offers.entry(key_at(part, row)).or_default();
            }
        }
        let nodes = passages.iter().map(|passage| {
            let leaving = kept(&passage.outputs[0]);
            let customers = with_results(&leaving, round.len()).count_set_bits();
            (passage.node, [size(&kept(&passage.entering)), size(&leaving), customers])
        });
        let (nodes, left_out): (Vec<_>, _) = (nodes.collect(), &sound & &!&BooleanBuffer::from(has_one));

        let add =
            |totals: &mut [usize], more: &[usize]| totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
        flowloom_records::allowance::lift();
        let counts = &mut *self.0.lock();
        counts.customers += sound.count_set_bits();
        counts.without_offer += left_out.count_set_bits();
        nodes.iter().for_each(|(node, more)| add(counts.nodes.entry(*node).or_default(), more));
        for (key, more) in offers {
            add(counts.offers.entry(key.map(|text| text.map(Into::into))).or_default(), &more);
        }
        Ok(left_out)
    }
}

/// A funnel that is ready to run once.
pub struct FunnelJob {
    job: Job,
    tally: Arc<Tally>,
    /// The rule whose samples the host's input should have.
    pub sampled: Arc<Rule>,
}

impl Checker<'_> {
    /// It needs a checker that explains. `are_given` says that the host's input has the customers.
    pub fn funnel(&self, rule: &Arc<Rule>, audience: &Audience, are_given: bool) -> Result<FunnelJob> {
        let tally = Arc::<Tally>::default();
        let results = self.results_shape(rule)?;
        let (job, sampled) =
            self.strategy_job(rule, &results, audience, are_given, Delivery::Counted(tally.clone()))?;
        Ok(FunnelJob { job, tally, sampled })
    }

    /// A job that ends in the strategy's results or, while those have errors above them, in those of `shape`.
    pub(crate) fn deciding_job(
        &self,
        rule: &Arc<Rule>,
        shape: Option<&str>,
        audience: &Audience,
        are_given: bool,
    ) -> Result<(Job, Arc<Rule>)> {
        let end = self.results_shape(rule).or_else(|error| shape.map(Into::into).ok_or(error))?;
        self.strategy_job(rule, &end, audience, are_given, Delivery::Individually)
    }

    fn results_shape(&self, rule: &Arc<Rule>) -> Result<String> {
        let checked = self.checked(rule);
        let plan = checked.plan.as_ref().filter(|_| rule.rule_type() == "strategy");
        let Some(results) = plan.and_then(|plan| Some(&plan.nodes[*plan.destinations.first()?].place)) else {
            refuse(rule, checked.errors())?;
            return Err(Error::new(format!("{} is not a strategy", rule.name())));
        };
        self.refuse_above(rule, &checked, results).map(|()| results.clone())
    }
}

impl FunnelJob {
    /// Lists at most `limit` of the customers without an offer.
    pub fn run(self, limit: usize, with: &Sweeper) -> Result<Funnel> {
        let (plan, last) = (&self.job.plan, self.job.shown.unwrap_or_default());
        let (members, schema) = (plan.upstream_with_retries(last), &plan.nodes[last].input);
        let mut left_out = Table { schema: RecordView::of(schema), ..Table::default() };
        let take = |found: Found<'_>| {
            for customers in found.leaving(0) {
                let listed = customers.slice(0, customers.len().min(limit - left_out.rows.len()));
                if !listed.is_empty() {
                    left_out.records.extend(record_texts(schema, &listed));
                    left_out.rows.extend(listed.ids.rows());
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        let swept = with.sweep(&self.job, Sweep { tapped: Some(last), ..Sweep::of(&members) }, take)?;

        let Counts { customers, without_offer, nodes, offers } = std::mem::take(&mut *self.tally.0.lock());
        let mut shapes = Vec::new();
        if let Some(strategy) = &plan.nodes[last].task.calls {
            for index in strategy.called_nodes().into_iter().filter(|index| strategy.nodes[*index].is_own()) {
                let (shape, [input, output, customers]) =
                    (&strategy.nodes[index].place, nodes.get(&index).copied().unwrap_or_default());
                shapes.push(FunnelShape { shape: shape.clone(), input, output, customers });
            }
        }
        let offer = |([group, name], [first, made]): (OfferKey, [usize; 2])| FunnelOffer { group, name, first, made };
        let mut offers: Vec<FunnelOffer> = offers.into_iter().map(offer).collect();
        offers.sort_by(|a, b| (b.first, b.made, &a.name, &a.group).cmp(&(a.first, a.made, &b.name, &b.group)));
        Ok(Funnel {
            customers,
            without_offer,
            failed: swept.failed as usize,
            shapes,
            offers,
            left_out,
            failures: swept.first_failures.into_iter().map(Into::into).collect(),
            complete: swept.complete,
        })
    }
}
