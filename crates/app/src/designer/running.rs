//! The commands that read or write records. A preview sees unsaved edits, and a run the saved rules.

use std::sync::Arc;

use flowloom_engine::view::{FailureView, Preview, Table};
use flowloom_engine::{Bench, BenchRequest, Control, Windows};
use flowloom_model::{Error, Result};
use flowloom_records::host::ParameterTexts;

use super::App;
use crate::api::{Migration, PreviewProgress};
use crate::runs::{Input, Request, Run};

/// How many tickets of previews that are not going are remembered.
const IDLE_TICKETS: usize = 64;

impl App {
    /// A cancel can overtake its preview, so whichever comes first makes the control.
    fn preview_control(&self, ticket: &str) -> Arc<Control> {
        let mut previews = self.previews.lock();
        if let Some((_, control)) = previews.iter().find(|(known, _)| known == ticket) {
            return control.clone();
        }
        let idle = previews.iter().position(|(_, control)| Arc::strong_count(control) == 1);
        if let Some(oldest) = idle.filter(|_| previews.len() >= IDLE_TICKETS) {
            previews.remove(oldest);
        }
        let control = Arc::<Control>::default();
        previews.push_back((ticket.into(), control.clone()));
        control
    }

    /// Whoever knows the ticket can follow and cancel the work.
    pub(super) fn with_ticket<T>(&self, ticket: &str, work: impl FnOnce(&Control) -> Result<T>) -> Result<T> {
        let result = work(&self.preview_control(ticket));
        self.previews.lock().retain(|(known, _)| known != ticket);
        result
    }

    #[expect(clippy::too_many_arguments, reason = "they are the parameters of the command")]
    pub(crate) fn preview(
        &self,
        id: String,
        shape: Option<String>,
        offset: usize,
        limit: usize,
        parameters: ParameterTexts,
        ticket: String,
        follow: Option<bool>,
        subject: Option<String>,
        live_calls: Option<Vec<String>>,
    ) -> Result<Preview> {
        let project = self.project()?;
        let request = Request {
            parameters,
            follow: follow == Some(true),
            subject,
            live_calls: live_calls.unwrap_or_default(),
            input: Input::Samples,
            ..Request::default()
        };
        self.with_records(&id, shape.as_deref(), &ticket, |catalog, rule, control| {
            project.runs().preview(catalog, rule, shape.as_deref(), request, control, offset, limit)
        })
    }

    pub(crate) fn model_reports(&self, id: String) -> Result<Vec<flowloom_engine::ContextReport>> {
        self.with_rule(&id, |_, rule| self.project()?.runs().model_reports(&*self.working_set()?, rule))
    }

    /// Its ticket works as a preview's does.
    pub(crate) fn bench(
        &self,
        id: String,
        events: BenchRequest,
        parameters: ParameterTexts,
        ticket: String,
    ) -> Result<Bench> {
        let (project, request) = (self.project()?, Request { parameters, ..Request::default() });
        self.with_records(&id, None, &ticket, |catalog, rule, control| {
            project.runs().bench(catalog, rule, events, &request, control)
        })
    }

    pub(crate) fn preview_progress(&self, ticket: String) -> Result<Option<PreviewProgress>> {
        let previews = self.previews.lock();
        Ok(previews.iter().find(|(known, _)| *known == ticket).map(|(_, control)| {
            let progress = control.progress();
            PreviewProgress {
                fraction: progress.fraction,
                read: progress.read,
                latest: control.latest(),
                loading: control.loading(),
            }
        }))
    }

    pub(crate) fn cancel_preview(&self, ticket: String) -> Result<()> {
        self.preview_control(&ticket).stop();
        Ok(())
    }

    pub(crate) fn trust(&self, asks: Vec<String>) -> Result<()> {
        self.project()?.runs().allow(&asks)
    }

    #[expect(clippy::too_many_arguments, reason = "they are the parameters of the command")]
    pub(crate) fn start_run(
        &self,
        id: String,
        parameters: ParameterTexts,
        checkpoint_every: Option<String>,
        max_failures: Option<u64>,
        windows: Option<Windows>,
        before: Option<String>,
        after: Option<String>,
    ) -> Result<Run> {
        let project = self.project()?;
        let snapshot = project.snapshot()?;
        let flow = snapshot.saved_rule(&id).ok_or_else(|| Error::new("a flow must be saved before it can run"))?;
        let interval = checkpoint_every.filter(|text| !text.trim().is_empty());
        let checkpoint_every = interval.map(|text| text.parse().map_err(Error::Message)).transpose()?;
        let request = Request {
            parameters,
            checkpoint_every,
            max_failures,
            windows,
            around: crate::runs::Around { before, after, of: None },
            input: Input::Samples,
            ..Request::default()
        };
        project.runs().start(&snapshot.saved, flow, request)
    }

    pub(crate) fn await_start(&self, run: u64) -> Result<bool> {
        self.project()?.runs().await_start(run)
    }

    /// By id, so that a flow keeps its history when it is renamed.
    pub(crate) fn list_runs(&self, id: Option<String>) -> Result<Vec<Run>> {
        let mut runs = self.project()?.runs().list(None)?;
        runs.retain(|run| id.as_ref().is_none_or(|id| run.rule_id == *id));
        Ok(runs)
    }

    pub(crate) fn get_run(&self, run: u64) -> Result<Run> {
        self.project()?.runs().get(run)
    }

    pub(crate) fn stop_run(&self, run: u64) -> Result<Run> {
        self.project()?.runs().stop(run)
    }

    pub(crate) fn continue_run(&self, run: u64) -> Result<Run> {
        self.project()?.runs().continue_run(run)
    }

    pub(crate) fn restart_run(&self, run: u64) -> Result<Run> {
        let project = self.project()?;
        project.runs().restart(&project.snapshot()?.saved, run)
    }

    pub(crate) fn reprocess_run(&self, run: u64) -> Result<Run> {
        let project = self.project()?;
        project.runs().reprocess(&project.snapshot()?.saved, run)
    }

    pub(crate) fn run_failures(&self, run: u64, offset: usize, limit: usize) -> Result<Vec<FailureView>> {
        self.project()?.runs().failures(run, offset, limit)
    }

    pub(crate) fn run_output(&self, run: u64) -> Result<Table> {
        self.project()?.runs().output(run)
    }

    pub(crate) fn migrate(&self, id: String, confirm: bool) -> Result<Migration> {
        let changes = self.with_rule(&id, |checker, rule| self.project()?.runs().migrate(checker, rule, confirm))?;
        Ok(Migration { changes })
    }
}
