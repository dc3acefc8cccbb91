//! One version of the rules, planned for a comparison.

use std::sync::Arc;

use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, Error, Result, Rule, bail};

use crate::checker::Checker;
use crate::events::shapes_of;
use crate::exec::{Job, Peephole};
use crate::plan::{Plan, Work};
use crate::strategies::funnel::Audience;
use crate::testing::harness;

pub struct Side {
    pub job: Job,
    /// The flow or the strategy.
    pub rule: Arc<Rule>,
    /// The rule whose samples feed an abstract source.
    pub sampled: Arc<Rule>,
    pub outlets: Vec<Outlet>,
}

pub struct Outlet {
    pub shape: String,
    pub node: usize,
    /// The properties that tell its records apart, where their row in the source doesn't.
    pub keys: Option<Vec<String>>,
}

impl Side {
    /// A rule that has no records of its own is compared through the chosen flow, or else the first that uses it.
    pub fn plan(catalog: &Catalog, rule_id: &str, audience: Option<&str>, is_given: bool) -> Result<Self> {
        let rule = catalog.by_id(rule_id).ok_or_else(|| Error::new("the rule is not there"))?;
        let checker = Checker::new(catalog);
        if rule.rule_type() == "strategy" {
            return Self::of_strategy(&checker, rule, audience, is_given);
        }
        if audience.is_some() {
            bail!("only a strategy takes an audience, and {} is not one", rule.name());
        }
        let flows =
            checker.chosen_feeder().into_iter().chain(catalog.rules()).filter(|it| it.rule_type() == "data_flow");
        let mut users = flows.filter(|flow| checker.uses(flow).iter().any(|used| used.id == rule.id));
        let flow = if rule.rule_type() == "data_flow" { Some(rule) } else { users.next() };
        let flow = flow.ok_or_else(|| Error::new(format!("no flow uses {}, so it changes no records", rule.name())))?;
        let job = checker.job(flow)?;
        let outlet = |node: &usize| Outlet {
            shape: job.plan.nodes[*node].shape.clone().unwrap_or_default(),
            node: *node,
            keys: keys_at(flow, &job.plan, *node),
        };
        let outlets = job.plan.destinations.iter().map(outlet).collect();
        Ok(Self { job, rule: flow.clone(), sampled: flow.clone(), outlets })
    }

    fn of_strategy(checker: &Checker<'_>, rule: &Arc<Rule>, audience: Option<&str>, is_given: bool) -> Result<Self> {
        let shape = harness::last_shape(rule)?;
        let audience = Audience { data_set: audience.map(Into::into), flow: None };
        let (job, sampled) = checker.strategy_over(rule, &shape, &audience, is_given)?;
        let outlets = vec![Outlet { shape, node: job.shown.unwrap_or_default(), keys: None }];
        Ok(Self { job, rule: rule.clone(), sampled, outlets })
    }

    pub fn is_strategy(&self) -> bool {
        self.rule.rule_type() == "strategy"
    }

    /// What each outlet would save and, for a strategy, then its customers.
    pub fn peepholes(&self) -> Vec<Peephole> {
        let customers = self.outlets.first().filter(|_| self.is_strategy());
        let saved = self.outlets.iter().map(|outlet| Peephole::after(&self.job.plan, outlet.node, 0));
        saved.chain(customers.map(|outlet| Peephole::before(&self.job.plan, outlet.node))).collect()
    }
}

/// A table's keys, or else the groups of the nearest Summarize.
fn keys_at(flow: &Rule, plan: &Plan, node: usize) -> Option<Vec<String>> {
    let task = &plan.nodes[node].task;
    let table = task.data_set.as_ref().map(|used| &used.data_set).filter(|data_set| data_set.storage.is_table());
    if let Some(table) = table.filter(|table| !table.keys.is_empty()) {
        return Some(table.keys.clone());
    }
    let above = plan.upstream_of(node).into_iter().rev().map(|index| &plan.nodes[index]);
    let summarize =
        above.filter(|node| node.is_own() && matches!(node.task.work, Work::Gather(_))).find_map(|node| {
            shapes_of(flow).iter().find(|shape| shape["id"] == *node.place && shape["kind"] == "summarize")
        })?;
    let name_of = |path: &serde_json::Value| task.output().names().find(|name| *path == *property_reference(name));
    summarize["group_by"].as_array().into_iter().flatten().map(|path| name_of(path).map(Into::into)).collect()
}
