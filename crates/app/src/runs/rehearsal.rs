//! Comparisons, and previews that become tests. Like previews, they write nothing and leave no history.

use std::sync::Arc;

use flowloom_engine::compare::{Comparison, NewHost, WhatIf};
use flowloom_engine::testing::{RecordedTest, Recording};
use flowloom_engine::{Checker, Control, RunOptions};
use flowloom_model::{Catalog, Result, Rule};
use flowloom_records::host::Host;

use super::{Input, Request, Runs};

impl Request {
    /// Whether the records of an abstract source, or a strategy's customers, come with it.
    pub fn gives_records(&self) -> bool {
        matches!(self.input, Input::File(_) | Input::Stdin)
    }
}

impl Runs {
    /// Makes a test of what a preview with this limit shows.
    pub fn record_test(
        &self,
        catalog: &Catalog,
        rule: &Arc<Rule>,
        shape: Option<&str>,
        limit: usize,
        request: &Request,
        control: &Control,
    ) -> Result<RecordedTest> {
        self.rehearse(request, control, |new_host, options| {
            let (subject, is_given) = (request.subject.as_deref(), request.gives_records());
            Checker::new(catalog)
                .record(rule, &Recording { shape, subject, is_given, limit, new_host, options, control })
        })
    }

    pub fn compare(&self, what_if: &WhatIf<'_>, request: &Request, control: &Control) -> Result<Comparison> {
        self.rehearse(request, control, |new_host, options| what_if.compare(new_host, options, control))
    }

    /// Each host that the work asks for has the same input and the same clock.
    pub(super) fn rehearse<T>(
        &self,
        request: &Request,
        control: &Control,
        work: impl FnOnce(NewHost<'_>, &RunOptions) -> Result<T>,
    ) -> Result<T> {
        let (_scratch, copy) = request.input.place_for_a_copy()?;
        let request = Request { now: request.now.or(Some(RunOptions::default().now)), ..request.clone() };
        let new_host = |sampled: &Rule| -> Result<Box<dyn Host>> {
            let input = match copy.exists() {
                true => request.input.open_again(sampled, &copy),
                false => request.input.open(sampled, &copy)?,
            };
            Ok(Box::new(self.read_host(&request, input)?.until(control.stop_flag())))
        };
        work(&new_host, &request.applied_to(RunOptions::default()))
    }
}
