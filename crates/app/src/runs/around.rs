//! The activities that go before and after a run. Each is a run of its own, so the flow sees all that the first has
//! saved, and the second all that the flow has.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowloom_datasets::InputData;
use flowloom_engine::{Checker, Control};
use flowloom_model::{Catalog, Error, Result, Rule, bail};
use flowloom_store::target::RunState;
use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::pinned::{self, Setup};
use super::{Input, Launch, Request, RunStatus};
use crate::project::rule_named;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Around {
    pub before: Option<String>,
    pub after: Option<String>,
    /// For the run of such an activity: the run that it belongs to, and on which side of it.
    pub of: Option<(u64, Side)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Before,
    After,
}

impl Around {
    /// The activities with all that they use. One that could not start is refused before the flow does.
    pub(super) fn rules(&self, catalog: &Catalog, checker: &Checker) -> Result<Vec<Arc<Rule>>> {
        let mut rules = Vec::new();
        for name in self.before.iter().chain(&self.after) {
            let activity = rule_named(catalog, name, &["activity"])?;
            checker.job(&activity)?;
            rules.extend(checker.uses(&activity));
        }
        Ok(rules)
    }
}

impl Attempt {
    /// Refuses with all that the flow and its activities need permission for, so that asking repeats no activity.
    pub(super) fn require_permission_for_all(&self) -> Result<()> {
        let Around { before, after, .. } = &self.setup.around;
        if before.is_none() && after.is_none() {
            return Ok(());
        }
        let catalog = self.pinned_catalog()?;
        let (mut jobs, mut asks) = (vec![self.job.clone()], BTreeSet::new());
        for name in before.iter().chain(after) {
            jobs.push(Checker::new(&catalog).job(&rule_named(&catalog, name, &["activity"])?)?);
        }
        if let Some(name) = self.setup.options.parameters.keys().find(|name| !jobs.iter().any(|job| job.takes(name))) {
            bail!("there is no parameter {name}");
        }
        for job in jobs {
            let host = self.runs.read_host(&self.request, InputData::Missing("nothing runs"))?;
            let mut options = self.setup.options.clone();
            options.parameters.retain(|name, _| job.takes(name));
            // Any other fault, such as a missing file, may be what the first activity is there to cure.
            if let Err(Error::Untrusted(more)) = job.rehearse(&host, &options) {
                asks.extend(more);
            }
        }
        if asks.is_empty() { Ok(()) } else { Err(Error::Untrusted(asks.into_iter().collect())) }
    }

    fn pinned_catalog(&self) -> Result<Catalog> {
        let rules = self.journal.lock().target.pinned_rules(self.record.id)?;
        Ok(pinned::read_rules(&rules, &self.record.rule_id)?.0)
    }

    /// Runs the activity on one side, unless an earlier attempt has.
    pub(super) fn run_activity(&self, side: Side) -> Result<()> {
        let Around { before, after, .. } = &self.setup.around;
        let (Some(name), word) = (if side == Side::Before { (before, "before") } else { (after, "after") }) else {
            return Ok(());
        };
        let (catalog, of) = (self.pinned_catalog()?, Some((self.record.id, side)));
        let journal = self.journal.lock();
        let later = journal.target.history(Some(name))?.into_iter().filter(|run| *run > self.record.id);
        let mut earlier: Vec<_> = later.map(|run| journal.target.run(run)).collect::<Result<_>>()?;
        earlier.retain(|run| Setup::of(run).is_ok_and(|setup| setup.around.of == of));
        for run in &earlier {
            if run.state == RunState::Completed && journal.target.failure_count(run.id)? == 0 {
                return Ok(());
            }
        }
        drop(journal);
        let activity = rule_named(&catalog, name, &["activity"])?;
        let job = Checker::new(&catalog).job(&activity)?;
        let mut request = Request { input: Input::None, trust: self.request.trust, ..self.setup.request() };
        request.parameters.retain(|name, _| job.takes(name));
        (request.seed, request.around) = (Some(self.setup.options.seed), Around { of, ..Around::default() });
        // One that was killed after its commit has only to be closed.
        let attempt = match earlier.iter().find(|run| run.continuable && run.progress.committed) {
            Some(run) => self.runs.admit_again(run.id, Request { trust: request.trust, ..Request::default() })?,
            None => self.runs.admit(&catalog, &activity, Launch::Restart, request)?,
        };
        attempt.execute(Arc::new(|_, _, _| Ok(())), &Control::default(), &|| {})?;
        let id = attempt.record.id;
        drop(attempt);
        let run = self.runs.get(id)?;
        if run.status != RunStatus::Completed {
            let failure = self.runs.failures(id, 0, 1)?.pop().map(|failure| failure.message);
            bail!(
                "the activity {name}, which goes {word} the run, failed: {}",
                run.error.or(failure).unwrap_or_default()
            );
        }
        Ok(())
    }
}
