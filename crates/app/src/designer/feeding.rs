//! Which flow gives its records to a rule that has none of its own. The choice lasts while the designer is open.

use std::sync::Arc;

use flowloom_engine::{Checker, Control, fed_by, has_samples};
use flowloom_model::{Catalog, Result, Rule};
use serde::Serialize;
use ts_rs::TS;

use super::{App, rule_with_id};
use crate::runs::{Input, Request};

#[derive(Serialize, TS)]
pub struct Feeders {
    /// The ids of the flows that use the rule.
    pub flows: Vec<String>,
    /// There is none for a strategy that has samples.
    pub chosen: Option<String>,
}

impl App {
    /// For a preview, at a business rule's `place`, or for What changes? The ticket works as a preview's does.
    pub(crate) fn feeders(&self, id: String, place: Option<String>, compared: bool, ticket: String) -> Result<Feeders> {
        let catalog = self.working_set()?;
        let rule = rule_with_id(&catalog, &id)?;
        let through_flows = compared && rule.rule_type() != "strategy";
        let flows = Checker::new(&catalog).feeders(rule, through_flows).into_iter().map(|it| it.id.clone()).collect();
        let user = user_at(&catalog, place.as_deref()).unwrap_or(rule);
        if user.rule_type() == "data_flow" {
            return Ok(Feeders { flows, chosen: Some(user.id.clone()) });
        }
        let chosen = self.with_ticket(&ticket, |control| self.feeder(&catalog, user, through_flows, control))?;
        let has_own = |flow: &String| {
            let trial = Checker::new(&fed_by(&catalog, flow)).trial(rule, place.as_deref()).ok().flatten();
            let previewed = trial.as_ref().map_or(rule, |trial| &trial.user);
            previewed.rule_type() != "data_flow" && has_samples(previewed)
        };
        Ok(Feeders { flows, chosen: chosen.filter(|flow| through_flows || !has_own(flow)) })
    }

    pub(crate) fn choose_feeder(&self, id: String, flow: String) -> Result<()> {
        self.chosen_feeders.lock().insert(id, flow);
        Ok(())
    }

    /// The chosen flow, or else the likeliest one whose source has a record.
    pub(super) fn feeder(
        &self,
        catalog: &Catalog,
        rule: &Rule,
        through_flows: bool,
        control: &Control,
    ) -> Result<Option<String>> {
        let (project, checker) = (self.project()?, Checker::new(catalog));
        let chosen = self.chosen_feeders.lock().get(&rule.id).and_then(|id| catalog.by_id(id));
        if let Some(flow) = chosen.filter(|flow| checker.feeds(flow, rule, through_flows)) {
            return Ok(Some(flow.id.clone()));
        }
        let flows = checker.feeders(rule, through_flows);
        let has_records = |flow: &&&Arc<Rule>| {
            let request = Request { input: Input::Samples, ..Request::default() };
            let first = checker
                .primary_source(flow)
                .and_then(|source| project.runs().preview(catalog, flow, Some(&source), request, control, 0, 1).ok());
            first.is_some_and(|first| !first.output.records.is_empty())
        };
        let found = if flows.len() > 1 { flows.iter().find(has_records) } else { None };
        if let Some(flow) = found {
            self.chosen_feeders.lock().entry(rule.id.clone()).or_insert_with(|| flow.id.clone());
        }
        Ok(found.or(flows.first()).map(|flow| flow.id.clone()))
    }

    /// Reads a rule's records, with the unsaved edits and from its flow, under a ticket.
    pub(super) fn with_records<T>(
        &self,
        id: &str,
        shape: Option<&str>,
        ticket: &str,
        read: impl FnOnce(&Catalog, &Arc<Rule>, &Control) -> Result<T>,
    ) -> Result<T> {
        let catalog = self.working_set()?;
        let rule = rule_with_id(&catalog, id)?;
        let user = user_at(&catalog, shape).unwrap_or(rule);
        self.with_ticket(ticket, |control| {
            let has_own = matches!(user.rule_type(), "data_flow" | "data_set" | "report" | "case_type");
            let flow = if has_own { None } else { self.feeder(&catalog, user, false, control)? };
            read(flow.map(|flow| fed_by(&catalog, &flow)).as_ref().unwrap_or(&catalog), rule, control)
        })
    }
}

/// The rule in `RULE_ID/SHAPE`.
fn user_at<'a>(catalog: &'a Catalog, place: Option<&str>) -> Option<&'a Arc<Rule>> {
    catalog.by_id(place?.split_once('/')?.0)
}
