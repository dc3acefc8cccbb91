//! Why? and the funnel. They see unsaved edits, and their tickets work as a preview's does.

use std::sync::Arc;

use flowloom_engine::{Audience, Control, Explanation, Funnel, Question};
use flowloom_model::{Catalog, Result, Rule};
use flowloom_records::host::ParameterTexts;

use super::App;
use crate::runs::{Input, Request, Runs};

const LEFT_OUT_LISTED: usize = 1000;

impl App {
    pub(crate) fn explain(
        &self,
        id: String,
        question: Question,
        parameters: ParameterTexts,
        ticket: String,
    ) -> Result<Explanation> {
        self.reading(&id, question.shape.as_deref(), parameters, &ticket, |runs, catalog, rule, request, control| {
            runs.explain(catalog, rule, &question, request, control)
        })
    }

    pub(crate) fn funnel(
        &self,
        id: String,
        audience: Audience,
        parameters: ParameterTexts,
        ticket: String,
    ) -> Result<Funnel> {
        self.reading(&id, None, parameters, &ticket, |runs, catalog, rule, request, control| {
            runs.funnel(catalog, rule, &audience, LEFT_OUT_LISTED, request, control)
        })
    }

    fn reading<T>(
        &self,
        id: &str,
        shape: Option<&str>,
        parameters: ParameterTexts,
        ticket: &str,
        read: impl FnOnce(&Runs, &Catalog, &Arc<Rule>, &Request, &Control) -> Result<T>,
    ) -> Result<T> {
        let project = self.project()?;
        let request = Request { parameters, input: Input::Samples, ..Request::default() };
        self.with_records(id, shape, ticket, |catalog, rule, control| {
            read(project.runs(), catalog, rule, &request, control)
        })
    }
}
