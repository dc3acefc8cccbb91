//! The commands behind tests, what-if and column profiles. Their tickets work as a preview's does.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use flowloom_engine::compare::Comparison;
use flowloom_engine::profile::Profile;
use flowloom_engine::testing::{RecordedTest, TestOutcome, TestReport};
use flowloom_engine::{Checker, Control};
use flowloom_model::Result;
use flowloom_records::host::ParameterTexts;

use super::App;
use crate::history::Version;
use crate::runs::{Input, Request};
use crate::testing::{Question, affected_by, all_tests};

const RECORDS_SHOWN: usize = 200;
const RECORDS_PROFILED: usize = 10_000;
/// After this, a profile covers what it has by then.
const PROFILE_TIME: Duration = Duration::from_secs(2);

fn previewing(parameters: ParameterTexts, subject: Option<String>) -> Request {
    Request { parameters, subject, input: Input::Samples, ..Request::default() }
}

impl App {
    /// It takes what `preview` takes.
    #[expect(clippy::too_many_arguments, reason = "they are the parameters of the command")]
    pub(crate) fn record_test(
        &self,
        id: String,
        shape: Option<String>,
        limit: usize,
        parameters: ParameterTexts,
        subject: Option<String>,
        live_calls: Vec<String>,
        ticket: String,
    ) -> Result<RecordedTest> {
        let (project, request) = (self.project()?, Request { live_calls, ..previewing(parameters, subject) });
        self.with_records(&id, shape.as_deref(), &ticket, |catalog, rule, control| {
            project.runs().record_test(catalog, rule, shape.as_deref(), limit, &request, control)
        })
    }

    /// One test, with the unsaved edits.
    pub(crate) fn try_test(&self, id: String, ticket: String) -> Result<TestReport> {
        self.with_rule(&id, |checker, test| self.with_ticket(&ticket, |control| Ok(checker.run_test(test, control))))
    }

    /// The tests that these rules affect, or else all, with the unsaved edits.
    pub(crate) fn run_tests(&self, changed: Option<Vec<String>>) -> Result<Vec<TestOutcome>> {
        let catalog = self.working_set()?;
        let (checker, control) = (Checker::new(&catalog), Control::default());
        let tests = changed.map_or_else(|| all_tests(&catalog), |ids| affected_by(&checker, &catalog, &ids));
        Ok(tests.iter().map(|test| checker.run_test(test, &control).outcome).collect())
    }

    #[expect(clippy::too_many_arguments, reason = "they are the parameters of the command")]
    pub(crate) fn compare_records(
        &self,
        id: String,
        before: Version,
        after: Version,
        audience: Option<String>,
        keys: Vec<String>,
        parameters: ParameterTexts,
        ticket: String,
    ) -> Result<Comparison> {
        let (project, request) = (self.project()?, previewing(parameters, None));
        let catalog = self.working_set()?;
        self.with_ticket(&ticket, |control| {
            let fed = catalog.by_id(&id).filter(|rule| rule.rule_type() != "data_flow");
            let flow = fed
                .map(|rule| self.feeder(&catalog, rule, rule.rule_type() != "strategy", control))
                .transpose()?
                .flatten();
            let (flow, audience) = (flow.as_deref(), audience.as_deref());
            let asked = Question { versions: [before, after], audience, flow, keys: &keys, kept: RECORDS_SHOWN };
            project.compare(&id, &asked, &request, control)
        })
    }

    /// `columns` has each name with its type.
    pub(crate) fn profile_records(
        &self,
        columns: Vec<(String, String)>,
        records: Vec<String>,
        complete: bool,
    ) -> Result<Profile> {
        Profile::of(&columns, &records, complete)
    }

    /// Reads further than a preview does, and makes no call.
    pub(crate) fn profile_preview(
        &self,
        id: String,
        shape: Option<String>,
        parameters: ParameterTexts,
        subject: Option<String>,
        ticket: String,
    ) -> Result<Profile> {
        let (project, request) = (self.project()?, previewing(parameters, subject));
        let preview = self.with_records(&id, shape.as_deref(), &ticket, |catalog, rule, control| {
            let (reading, done) = channel::<()>();
            std::thread::scope(|scope| {
                scope.spawn(move || {
                    if done.recv_timeout(PROFILE_TIME) == Err(RecvTimeoutError::Timeout) {
                        control.stop();
                    }
                });
                let _reading = reading;
                project.runs().preview(catalog, rule, shape.as_deref(), request, control, 0, RECORDS_PROFILED)
            })
        })?;
        let columns: Vec<_> = preview.output.schema.properties.into_iter().map(|it| (it.name, it.ty)).collect();
        Profile::of(&columns, &preview.output.records, preview.complete)
    }
}
