//! One version of a flow or a stream that can be called.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flowloom_datasets::{CallHost, Clock, InputData, Surroundings};
use flowloom_engine::{Job, Signature};
use flowloom_model::data_set::DataSet;
use flowloom_model::{Result, Rule};
use parking_lot::Mutex;

use super::started::Started;
use super::{Route, Shared};
use crate::runs::pinned;

pub enum Work {
    Flow(Job, Signature),
    /// As it is stored, and the schema of the records that it takes.
    Stream(Arc<DataSet>, flowloom_model::SchemaRef),
}

pub struct Endpoint {
    pub route: Route,
    pub rule: Arc<Rule>,
    pub work: Work,
    /// The rule with all that it uses.
    rules: Vec<Arc<Rule>>,
    started: Mutex<Option<Arc<Started>>>,
}

impl Endpoint {
    pub fn new(route: Route, rule: &Arc<Rule>, rules: Vec<Arc<Rule>>, work: Work) -> Self {
        Self { route, rule: rule.clone(), work, rules, started: Mutex::default() }
    }

    pub fn has_rules_of(&self, other: &Endpoint) -> bool {
        // Texts are compared, because the order of keys matters in a rule.
        pinned::write_rules(&self.rules) == pinned::write_rules(&other.rules)
    }

    /// Starts it at the first call, and again when something that it has read as a whole has changed.
    pub fn started(&self, shared: &Shared) -> Result<Arc<Started>> {
        let mut started = self.started.lock();
        if let Some(current) = started.take().filter(|started| !started.host.is_stale()) {
            return Ok(started.insert(current).clone());
        }
        let host = CallHost::new(Surroundings {
            trust: shared.runs.trust(shared.trusts_everything.load(Ordering::Relaxed))?,
            paths: shared.runs.paths().clone(),
            clock: Clock::System,
            input: InputData::Missing("a call brings its own record"),
            output: Arc::new(|_, _, _| Ok(())),
            late_settings: pinned::late_settings(&self.rules),
            neighbours: super::neighbours(&shared.runs, shared.trusts_everything.load(Ordering::Relaxed)),
        });
        Ok(started.insert(Arc::new(Started::new(host, &self.work, &shared.models)?)).clone())
    }
}
