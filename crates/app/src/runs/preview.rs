//! Previews and browsing, which write nothing and leave no history.

use std::sync::Arc;

use flowloom_datasets::{Clock, InputData, ReadHost, Receiver, Surroundings};
use flowloom_engine::view::{FailureView, Preview};
use flowloom_engine::{Checker, Control, End, RunOptions};
use flowloom_model::{Catalog, Result, Rule};

use super::{Output, Request, Runs, receiver};

impl Runs {
    /// The records at a shape or, without one, those of a data set, a report or a business rule.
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
        if let Some(trial) = checker.trial(rule)? {
            return self.preview(&trial.catalog, &trial.user, Some(&trial.shape), request, control, offset, limit);
        }
        let job = shape.map_or_else(|| checker.job(rule), |shape| checker.preview_job(rule, shape))?;
        let scratch = request.input.may_need_a_copy().then(tempfile::tempdir).transpose()?;
        let copy = scratch.as_ref().map(|folder| folder.path().join("input.jsonl")).unwrap_or_default();
        let host = self.read_host(&request, request.input.open(rule, &copy)?, Arc::new(|_, _, _| Ok(())))?;
        job.preview(&host, &request.applied_to(RunOptions::default()), control, offset, limit)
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
        let host = self.read_host(&request, InputData::Missing("browsing takes no input"), receiver(output))?;
        let options = RunOptions { checkpoint_every: None, ..request.applied_to(RunOptions::default()) };
        match job.run(&host, &options, control).end {
            End::Failed(error) => Err(error),
            End::Finished | End::Stopped => Ok(host.take_failures().into_iter().map(Into::into).collect()),
        }
    }

    fn read_host(&self, request: &Request, input: InputData, output: Receiver) -> Result<ReadHost> {
        Ok(ReadHost::new(Surroundings {
            trust: self.trust(request.trust)?,
            paths: self.paths.clone(),
            clock: request.now.map_or(Clock::System, Clock::Fixed),
            input,
            output,
            late_settings: Vec::new(),
        }))
    }
}
