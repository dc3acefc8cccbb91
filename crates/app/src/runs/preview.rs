//! Previews and browsing, which write nothing and leave no history.

use std::sync::Arc;

use flowloom_datasets::{InputData, ReadHost, Surroundings};
use flowloom_engine::view::{FailureView, Preview};
use flowloom_engine::{Bench, BenchRequest, Checker, Control, End, RunKind, RunOptions};
use flowloom_model::{Catalog, Result, Rule};

use super::{Output, Request, Runs, receiver};

impl Runs {
    /// The records at a shape or, without one, those of a data set, a report or a business rule.
    /// For a business rule, `shape` may name one of its uses, as `RULE_ID/SHAPE`.
    #[expect(clippy::too_many_arguments, reason = "each is a separate choice of the caller's")]
    pub fn preview(
        &self,
        catalog: &Catalog,
        rule: &Arc<Rule>,
        shape: Option<&str>,
        request: Request,
        control: &Control,
        offset: usize,
        limit: usize,
    ) -> Result<Preview> {
        let checker = Checker::new(catalog);
        if let Some(trial) = checker.trial(rule, shape)? {
            return self.preview(&trial.catalog, &trial.user, Some(&trial.shape), request, control, offset, limit);
        }
        let (job, sampled) = match shape {
            Some(shape) if rule.rule_type() == "strategy" => {
                let are_given = request.gives_records();
                checker.strategy_preview(
                    rule,
                    shape,
                    flowloom_engine::Customers { subject: request.subject.as_deref(), are_given },
                )?
            }
            Some(shape) => (checker.preview_job(rule, shape)?, rule.clone()),
            None => (checker.job(rule)?, rule.clone()),
        };
        let (_scratch, copy) = request.input.place_for_a_copy()?;
        let host = self.read_host(&request, request.input.open(&sampled, &copy)?)?;
        let (host, options) = (host.until(control.stop_flag()), request.applied_to(RunOptions::default()));
        match request.follow && job.run_kind() == RunKind::RealTime {
            true => job.follow(&host, &options, control, limit),
            false => job.preview(&host, &options, control, offset, limit),
        }
    }

    /// What each model of an adaptive model rule has learned.
    pub fn model_reports(
        &self,
        catalog: &flowloom_model::Catalog,
        rule: &Rule,
    ) -> Result<Vec<flowloom_engine::ContextReport>> {
        flowloom_engine::model_reports(catalog, rule, &self.host_without_input()?)
    }

    /// Follows some events through an event strategy.
    pub fn bench(
        &self,
        catalog: &Catalog,
        rule: &Arc<Rule>,
        events: BenchRequest,
        request: &Request,
        control: &Control,
    ) -> Result<Bench> {
        let host =
            || Ok(self.read_host(request, InputData::Missing("the bench takes no input"))?.until(control.stop_flag()));
        Checker::new(catalog).bench(rule, events, host, &request.applied_to(RunOptions::default()), control)
    }

    /// Streams all the records of a data set or a report, and gives those that could not be read.
    pub fn browse(
        &self,
        catalog: &Catalog,
        rule: &Arc<Rule>,
        request: Request,
        output: Arc<dyn Output>,
        control: &Control,
    ) -> Result<Vec<FailureView>> {
        let job = Checker::new(catalog).job(rule)?;
        let around = self.surroundings(&request, InputData::Missing("browsing takes no input"))?;
        let host = ReadHost::new(Surroundings { output: receiver(output), ..around });
        let options = RunOptions { checkpoint_every: None, ..request.applied_to(RunOptions::default()) };
        match job.run(&host, &options, control).end {
            End::Failed(error) => Err(error),
            End::Finished | End::Stopped => Ok(host.take_failures().into_iter().map(Into::into).collect()),
        }
    }
}
