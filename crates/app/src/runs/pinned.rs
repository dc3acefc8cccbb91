//! What a run keeps from its start, so that continuing it gives the same results.

use std::sync::Arc;

use flowloom_datasets::Clock;
use flowloom_engine::{Checker, RunKind, RunOptions, Windows};
use flowloom_model::{Catalog, Error, JsonObject, Result, Rule, bail};
use flowloom_store::target::RunRecord;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Input, Request};

#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub options: RunOptions,
    #[serde(default)]
    pub kind: RunKind,
    pub input: Input,
    #[serde(default)]
    pub around: super::Around,
    pub guarantee: String,
    /// What the flow is called. Its runs are kept under its stored name.
    #[serde(default)]
    pub name: Option<String>,
    /// The unfinished runs that this one starts over. They can be continued until it has got going.
    pub replaces: Vec<u64>,
    /// There is none for a run that must see all of its stream itself.
    #[serde(default)]
    pub group: Option<flowloom_datasets::Group>,
}

impl Setup {
    pub fn of(run: &RunRecord) -> Result<Self> {
        Ok(serde_json::from_str(&run.setup)?)
    }

    pub fn is_real_time(&self) -> bool {
        self.kind == RunKind::RealTime
    }

    pub fn clock(&self) -> Clock {
        if self.options.fixed_clock { Clock::Fixed(self.options.now) } else { Clock::System }
    }

    /// Takes the limits and the pace from `request`, and refuses what would change the results.
    pub fn continue_with(&mut self, request: &Request) -> Result<()> {
        let (real_time, options) = (self.is_real_time(), &mut self.options);
        if real_time {
            // Its time moves on, and each stop decides for itself what becomes of the windows.
            (options.now, options.windows) = (request.now.unwrap_or(options.now), Windows::Keep);
        }
        let parameter = request.parameters.iter().find(|(name, value)| options.parameters.get(*name) != Some(value));
        let changes = [
            parameter.map(|(name, _)| format!("value of {name}")),
            request.now.filter(|now| *now != options.now).map(|_| "clock".into()),
            request.seed.filter(|seed| *seed != options.seed).map(|_| "seed".into()),
        ];
        if let Some(change) = changes.into_iter().flatten().next() {
            bail!("a run is continued with the {change} that it started with; restart it to use another");
        }
        *options = request.applied_to(options.clone());
        Ok(())
    }

    /// The request that does this run again.
    pub fn request(&self) -> Request {
        Request {
            parameters: self.options.parameters.clone(),
            now: self.options.fixed_clock.then_some(self.options.now),
            max_failures: Some(self.options.max_failures),
            memory_limit: Some(self.options.memory_limit),
            checkpoint_every: self.options.checkpoint_every,
            windows: Some(self.options.windows),
            input: self.input.clone(),
            around: super::Around { of: None, ..self.around.clone() },
            ..Request::default()
        }
    }
}

/// The flow with all that it uses, and the project's settings, on which rule resolution depends.
pub fn rules_of(catalog: &Catalog, checker: &Checker, flow: &Arc<Rule>) -> Vec<Arc<Rule>> {
    let mut rules = checker.uses(flow);
    rules.extend(catalog.rules().iter().filter(|rule| rule.rule_type() == "project").cloned());
    rules.extend(catalog.placement().cloned());
    rules.sort_by(|a, b| a.id.cmp(&b.id));
    rules.dedup_by(|a, b| a.id == b.id);
    rules
}

pub fn write_rules(rules: &[Arc<Rule>]) -> Result<String> {
    Ok(serde_json::to_string(&rules.iter().map(|rule| (&rule.id, &rule.body)).collect::<Vec<_>>())?)
}

/// The pinned rules, and the flow among them.
pub fn read_rules(text: &str, flow_id: &str) -> Result<(Catalog, Arc<Rule>)> {
    let rules: Vec<(String, JsonObject)> = serde_json::from_str(text)?;
    let catalog = Catalog::new(rules.into_iter().map(|(id, body)| Arc::new(Rule { id, body })).collect());
    let flow = catalog.by_id(flow_id).cloned().ok_or_else(|| Error::new("the run's rules are damaged"))?;
    Ok((catalog, flow))
}

/// The settings of shapes and rules that are just a variable. The engine expands such counts as it goes.
pub fn late_settings(rules: &[Arc<Rule>]) -> Vec<String> {
    let holders = rules.iter().flat_map(|rule| shapes(rule).chain([&rule.body]));
    let settings = holders.flatten().filter(|(key, _)| !["label", "description", "text"].contains(&key.as_str()));
    let texts = settings.filter_map(|(_, value)| value.as_str());
    texts
        .filter(|text| (text.starts_with("${env.") || text.starts_with("${secret.")) && text.ends_with('}'))
        .map(Into::into)
        .collect()
}

pub fn shapes(rule: &Rule) -> impl Iterator<Item = &JsonObject> {
    rule.body.get("shapes").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_object)
}
