//! Why? and funnels. Like previews, they write nothing, and no call leaves the project.

use std::sync::Arc;

use flowloom_engine::{Audience, Checker, Control, Explanation, Funnel, Question, RunOptions, Sweeper};
use flowloom_model::{Catalog, Result, Rule};
use flowloom_records::host::Host;

use super::{Input, Request, Runs};

fn gives_records(request: &Request) -> bool {
    matches!(request.input, Input::File(_) | Input::Stdin)
}

impl Runs {
    /// Follows records through a flow, a strategy or an event strategy or, for a business rule, through its user.
    pub fn explain(
        &self,
        catalog: &Catalog,
        rule: &Arc<Rule>,
        question: &Question,
        request: &Request,
        control: &Control,
    ) -> Result<Explanation> {
        let checker = Checker::explaining(catalog);
        if let Some(trial) = checker.trial(rule, question.shape.as_deref())? {
            let question = Question { shape: Some(trial.shape), ..question.clone() };
            return self.explain(catalog, &trial.user, &question, request, control);
        }
        let course = checker.course(rule, question, gives_records(request))?;
        self.sweeping(&course.sampled, request, control, |sweeper| checker.explain(&course, question, sweeper))
    }

    /// Lists at most `limit` of the customers without an offer.
    pub fn funnel(
        &self,
        catalog: &Catalog,
        strategy: &Arc<Rule>,
        audience: &Audience,
        limit: usize,
        request: &Request,
        control: &Control,
    ) -> Result<Funnel> {
        let job = Checker::explaining(catalog).funnel(strategy, audience, gives_records(request))?;
        self.sweeping(&job.sampled.clone(), request, control, |sweeper| job.run(limit, sweeper))
    }

    fn sweeping<T>(
        &self,
        sampled: &Rule,
        request: &Request,
        control: &Control,
        work: impl FnOnce(&Sweeper) -> Result<T>,
    ) -> Result<T> {
        let scratch = request.input.may_need_a_copy().then(tempfile::tempdir).transpose()?;
        let copy = scratch.as_ref().map(|folder| folder.path().join("input.jsonl")).unwrap_or_default();
        let input = request.input.open(sampled, &copy)?;
        let new_host =
            || Ok(Box::new(self.read_host(request, input.clone(), Arc::new(|_, _, _| Ok(())))?) as Box<dyn Host>);
        work(&Sweeper { new_host: &new_host, options: &request.applied_to(RunOptions::default()), control })
    }
}
