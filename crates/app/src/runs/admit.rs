//! Decides whether a run may start or go on, and takes its lock.

use std::sync::Arc;

use flowloom_datasets::{Group, Journal, RunLock};
use flowloom_engine::{Checker, Job, RunKind, RunOptions, Start};
use flowloom_model::{Catalog, Error, Result, Rule, bail};
use flowloom_store::target::{NewRun, RunRecord, RunState, Target};
use parking_lot::Mutex;

use super::attempt::Attempt;
use super::group::work_of;
use super::pinned::{self, Setup};
use super::{Input, Launch, Request, Runs};

impl Runs {
    pub(super) fn admit(
        &self,
        catalog: &Catalog,
        flow: &Arc<Rule>,
        launch: Launch,
        request: Request,
    ) -> Result<Attempt> {
        if launch == Launch::Resume {
            let open =
                self.existing_journal()?.map(|journal| journal.target.open_runs(flow.stored_name())).transpose()?;
            let Some(last) = open.into_iter().flatten().next() else {
                bail!("{} has no stopped, killed or failed run to continue", flow.name())
            };
            return self.admit_again(last.id, request);
        }
        let checker = Checker::new(catalog);
        let job = checker.job(flow)?;
        // With nothing to read, the run would replace the flow's files with empty ones.
        let lacks_input =
            job.run_kind() == RunKind::SingleCase && flow.rule_type() != "activity" && request.input.is_absent(flow);
        if lacks_input && job.replaces_a_file() && !matches!(launch, Launch::Reprocess(_)) {
            let remedy = if matches!(request.input, Input::Samples) { "add sample records" } else { "give --input" };
            bail!("{} has an abstract source, so it has no records to save; {remedy}", flow.name());
        }
        let mut rules = pinned::rules_of(catalog, &checker, flow);
        for rule in request.around.rules(catalog, &checker)? {
            if rules.iter().all(|known| known.id != rule.id) {
                rules.push(rule);
            }
        }
        let journal = self.journal_of(Target::open(&self.paths)?, request.trust)?;
        journal.recover()?;
        let (mut setup, reprocesses) = match launch {
            Launch::Reprocess(run) => (setup_to_reprocess(&journal, run, flow, &job, &request)?, Some(run)),
            _ => (setup_to_start(&journal, flow, launch, &job, &request)?, None),
        };
        if setup.is_real_time() && !job.holds_records() {
            let restarts = launch == Launch::Restart && !setup.replaces.is_empty();
            setup.group = Some(Group { flow: flow.name().into(), work: work_of(&rules, &setup), restarts });
        }
        let (record, lock) = journal.begin(&NewRun {
            flow: flow.stored_name().into(),
            rule_id: flow.id.clone(),
            rules: pinned::write_rules(&rules)?,
            setup: serde_json::to_string(&setup)?,
            reprocesses,
        })?;
        Ok(self.attempt(journal, (record, lock), setup, (job, flow, &rules), request, true))
    }

    /// Continues a run with the rules and options that it started with.
    pub(super) fn admit_again(&self, run: u64, request: Request) -> Result<Attempt> {
        let journal = self.journal_of(self.journal_with(run)?.target, request.trust)?;
        let refuse_closed = |record: RunRecord| match record.continuable {
            true => Ok(record),
            false => bail!("run {run} can't be continued: it has ended, or a later run has taken its place"),
        };
        refuse_closed(journal.target.run(run)?)?;
        journal.recover()?;
        let lock = journal.lock(run)?;
        // Whoever held the lock until now may have finished the run.
        let record = refuse_closed(journal.target.run(run)?)?;
        for later in journal.target.open_runs(&record.flow)? {
            if Setup::of(&later)?.replaces.contains(&run) {
                bail!("run {run} can't be continued, because run {} has started over", later.id);
            }
        }
        let mut setup = Setup::of(&record)?;
        setup.continue_with(&request)?;
        let (catalog, flow) = pinned::read_rules(&journal.target.pinned_rules(run)?, &record.rule_id)?;
        let job = Checker::new(&catalog).job(&flow)?;
        Ok(self.attempt(journal, (record, lock), setup, (job, &flow, catalog.rules()), request, false))
    }

    fn attempt(
        &self,
        journal: Journal,
        (record, lock): (RunRecord, RunLock),
        setup: Setup,
        (job, flow, rules): (Job, &Arc<Rule>, &[Arc<Rule>]),
        request: Request,
        is_new: bool,
    ) -> Attempt {
        let (runs, journal, flow) = (self.clone(), Mutex::new(journal), flow.clone());
        Attempt {
            runs,
            journal,
            record,
            setup,
            job,
            flow,
            late_settings: pinned::late_settings(rules),
            request,
            is_new,
            _lock: lock,
        }
    }
}

fn setup_to_start(journal: &Journal, flow: &Rule, launch: Launch, job: &Job, request: &Request) -> Result<Setup> {
    let mut unfinished = journal.target.open_runs(flow.stored_name())?;
    unfinished.retain(|run| !journal.is_alive(run.id));
    if let Some(last) = unfinished.first().filter(|last| launch == Launch::New && last.progress.appended)
        && last.state != RunState::Stopped
    {
        bail!(
            "run {} of {} {} after it had saved records, and starting over would repeat them. \
             Continue it (--resume), or start over all the same (--restart)",
            last.id,
            flow.name(),
            if last.state == RunState::Failed { "failed" } else { "was killed" }
        );
    }
    let seed = getrandom::u64().map_err(Error::new)?;
    Ok(Setup {
        options: request.applied_to(RunOptions { seed, ..RunOptions::default() }),
        kind: job.run_kind(),
        input: request.input.anchored()?,
        around: request.around.clone(),
        name: Some(flow.name().into()),
        guarantee: job.guarantee(job.run_kind()),
        replaces: unfinished.iter().map(|run| run.id).collect(),
        group: None,
    })
}

/// The rules are today's, since correcting them is often why the records can go on. All else is the first run's.
fn setup_to_reprocess(journal: &Journal, run: u64, flow: &Rule, job: &Job, request: &Request) -> Result<Setup> {
    let first = journal.target.run(run)?;
    let setup = Setup::of(&first)?;
    if first.state != RunState::Completed && !setup.is_real_time() {
        bail!("run {run} has not completed, so its failed records can't be reprocessed yet");
    }
    if journal.target.failure_count(run)? == 0 {
        bail!("run {run} has no failed records");
    }
    let now = if setup.options.fixed_clock { setup.options.now } else { RunOptions::default().now };
    Ok(Setup {
        options: request.applied_to(RunOptions { now, nonce: RunOptions::default().nonce, ..setup.options }),
        kind: if setup.kind == RunKind::RealTime { RunKind::Batch } else { setup.kind },
        input: if matches!(request.input, Input::None) { setup.input } else { request.input.anchored()? },
        around: request.around.clone(),
        name: Some(flow.name().into()),
        guarantee: job.guarantee(RunKind::Batch),
        replaces: Vec::new(),
        group: None,
    })
}

/// Where a run without a checkpoint begins.
pub(super) fn beginning(target: &Target, run: &RunRecord) -> Result<Start> {
    let Some(failed_run) = run.reprocesses else { return Ok(Start::Fresh) };
    let mut first = target.run(failed_run)?;
    while let Some(earlier) = first.reprocesses.filter(|earlier| *earlier < first.id) {
        first = target.run(earlier)?;
    }
    Ok(Start::Reprocess {
        failures: target.failures_taken_by(run.id)?,
        source_rows: (!Setup::of(&first)?.is_real_time()).then_some(first.progress.read),
    })
}
