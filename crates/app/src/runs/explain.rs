//! Why? and funnels. Like previews, they write nothing, and no call leaves the project.

use std::sync::Arc;

use flowloom_engine::{Audience, Checker, Control, Explanation, Funnel, Question, Sweeper};
use flowloom_model::{Catalog, Result, Rule};

use super::{Request, Runs};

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
        let course = checker.course(rule, question, request.gives_records())?;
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
        let job = Checker::explaining(catalog).funnel(strategy, audience, request.gives_records())?;
        self.sweeping(&job.sampled.clone(), request, control, |sweeper| job.run(limit, sweeper))
    }

    fn sweeping<T>(
        &self,
        sampled: &Rule,
        request: &Request,
        control: &Control,
        work: impl FnOnce(&Sweeper) -> Result<T>,
    ) -> Result<T> {
        self.rehearse(request, control, |new_host, options| {
            work(&Sweeper { new_host: &|| new_host(sampled), options, control })
        })
    }
}
