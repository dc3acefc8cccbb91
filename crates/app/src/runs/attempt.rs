//! One go at a run, from its start or from a checkpoint, until it completes, stops or fails.

use std::sync::Arc;
use std::time::Instant;

use flowloom_datasets::{Clock, CommitStep, InputData, Journal, Receiver, RunHost, RunLock, RunSettings, Surroundings};
use flowloom_engine::{Control, End, Job, Outcome, RunKind, RunOptions, Start};
use flowloom_model::{Error, Result, Rule, bail};
use flowloom_records::host::FailedRecord;
use flowloom_store::target::{Progress, RunRecord, RunState};
use parking_lot::Mutex;

use super::admit::beginning;
use super::around::Side;
use super::pinned::Setup;
use super::{Input, Request, Runs};

pub struct Attempt {
    pub runs: Runs,
    pub journal: Mutex<Journal>,
    /// As it was when the attempt was admitted.
    pub record: RunRecord,
    pub setup: Setup,
    pub job: Job,
    pub flow: Arc<Rule>,
    pub late_settings: Vec<String>,
    pub request: Request,
    pub is_new: bool,
    pub _lock: RunLock,
}

impl Attempt {
    /// `on_started` is called once the run is under way. A refusal before that leaves the history as it was.
    pub fn execute(&self, output: Receiver, control: &Control, on_started: &(dyn Fn() + Sync)) -> Result<()> {
        let (run, started) = (self.record.id, Instant::now());
        self.journal.lock().deliver(run)?;
        if self.record.progress.sealed {
            return self.close(self.record.progress.micros);
        }
        if !self.record.progress.committed {
            self.require_permission_for_all()
                .and_then(|()| self.run_activity(Side::Before))
                .map_err(|error| self.refused(error))?;
        }
        let micros = || self.record.progress.micros + started.elapsed().as_micros() as u64;
        let measure = |progress: &mut Progress| {
            let live = control.progress();
            (progress.fraction, progress.read) = (live.fraction, live.read);
            (progress.lag, progress.per_second) = (live.lag, live.per_second);
            progress.micros = micros();
        };
        let on_prepared = || {
            if !self.is_new {
                let target = &self.journal.lock().target;
                target.commit_lightly(|| target.reopen_run(run))?;
            }
            on_started();
            Ok(())
        };
        let RunOptions { memory_limit, max_failures, checkpoint_every, .. } = self.setup.options;
        let settings = RunSettings {
            stopped: control.stop_flag(),
            memory_limit,
            max_failures,
            real_time: self.setup.is_real_time(),
            group: self.setup.group.clone(),
            checkpoint_every,
            measure: &measure,
            on_prepared: &on_prepared,
        };
        let (host, options) = self.host(output, settings).map_err(|error| self.refused(error))?;
        let Outcome { end, counts, all_failed, .. } = self.job.run(&host, &options, control);
        let ended = match end {
            End::Failed(error) if !host.is_prepared() => {
                drop(host);
                return Err(self.refused(error));
            }
            End::Failed(error) => Err(error),
            End::Stopped => host.stop(&counts).map(|()| RunState::Stopped),
            End::Finished => host.complete(&counts, all_failed).map(|()| RunState::Completed),
        };
        let delivered = self.journal.lock().await_delivery(run);
        let (ended, failures) = (ended.and_then(|state| delivered.map(|()| state)), host.take_failures());
        // Its files must be closed before they can be deleted on Windows.
        drop(host);
        match ended {
            Ok(RunState::Completed) => self.close(micros()),
            Ok(state) => self.end(state, None, |_| Ok(())).and_then(|()| self.abandon_replaced()),
            Err(error) => {
                let explain = |progress: &mut Progress| {
                    measure(progress);
                    progress.counts = counts;
                };
                // Where not even this can be saved, as on a full disk, the run is left as if it had been killed.
                self.fail(&error, &failures, explain).map_err(|_| error)
            }
        }
    }

    fn host<'a>(&'a self, output: Receiver, settings: RunSettings<'a>) -> Result<(RunHost<'a>, RunOptions)> {
        let journal = self.journal.lock();
        let (start, saved) = match journal.target.checkpoint(self.record.id)? {
            Some(checkpoint) => (Start::Resume { state: checkpoint.engine }, Some(checkpoint.host)),
            None => {
                journal.rewind(&self.record);
                (beginning(&journal.target, &self.record)?, None)
            }
        };
        let around = Surroundings {
            trust: self.runs.trust(self.request.trust)?,
            paths: self.runs.paths.clone(),
            clock: self.setup.clock(),
            input: self.input(&journal, saved.is_some())?,
            output,
            late_settings: self.late_settings.clone(),
            neighbours: crate::calls::neighbours(&self.runs, self.request.trust),
        };
        let host = RunHost::new(around, &self.journal, &self.record, settings, saved.as_deref())?;
        let mut options = RunOptions { start, ..self.setup.options.clone() };
        if self.setup.around.before.is_some() || self.setup.around.after.is_some() {
            // Some parameters may be for the activities alone.
            options.parameters.retain(|name, _| self.job.takes(name));
        }
        Ok((host, options))
    }

    fn input(&self, journal: &Journal, has_checkpoint: bool) -> Result<InputData> {
        let copy = journal.input_copy(self.record.id);
        match (&self.request.input, self.job.run_kind()) {
            (Input::File(_) | Input::Stdin, RunKind::Batch | RunKind::RealTime) => {
                bail!("{} reads a data set, so it takes no --input", self.flow.name())
            }
            (_, RunKind::Batch | RunKind::RealTime) => Ok(InputData::Missing("the flow takes no input")),
            (Input::None, _) => Ok(self.setup.input.open_again(&self.flow, &copy)),
            // The first copy stays as it is, in case this input turns out to be another.
            (given, _) if has_checkpoint => given.open(&self.flow, &copy.with_extension("again")),
            (given, _) => given.open(&self.flow, &copy),
        }
    }

    /// A new run that was refused is forgotten, so that it hides no earlier one.
    fn refused(&self, error: Error) -> Error {
        if self.is_new {
            let journal = self.journal.lock();
            journal.clear_away(&self.record);
            _ = journal.target.commit_lightly(|| journal.target.forget_run(self.record.id));
        }
        error
    }

    fn close(&self, micros: u64) -> Result<()> {
        // The run stays open until this has succeeded, so continuing it tries again.
        if let Err(error) = self.run_activity(Side::After) {
            return self.end(RunState::Failed, Some(&error), |_| Ok(()));
        }
        self.journal.lock().step(CommitStep::Close)?;
        self.end(RunState::Completed, None, |Journal { target, .. }| {
            target.save_progress(self.record.id, &Progress { micros, ..target.run(self.record.id)?.progress })?;
            target.close_run(self.record.id)
        })?;
        self.journal.lock().clear_away(&self.record);
        self.abandon_replaced()
    }

    fn fail(&self, error: &Error, failures: &[FailedRecord], explain: impl FnOnce(&mut Progress)) -> Result<()> {
        let run = self.record.id;
        let mut progress = self.journal.lock().target.run(run)?.progress;
        if !progress.committed {
            self.journal.lock().rewind(&self.record);
        }
        explain(&mut progress);
        let never_began = self.is_new && !progress.committed && progress.read == 0;
        self.end(RunState::Failed, Some(error), |Journal { target, .. }| {
            target.keep_failures(run, failures, false)?;
            target.save_progress(run, &progress)?;
            // Failures that it saved nothing of can be reprocessed afresh, with corrected rules.
            if never_began || (self.record.reprocesses.is_some() && !progress.committed) {
                target.close_run(run)
            } else {
                Ok(())
            }
        })?;
        let journal = self.journal.lock();
        if !journal.target.run(run)?.continuable {
            journal.clear_away(&self.record);
        }
        drop(journal);
        if never_began { Ok(()) } else { self.abandon_replaced() }
    }

    fn end(&self, state: RunState, error: Option<&Error>, also: impl FnOnce(&Journal) -> Result<()>) -> Result<()> {
        let journal = self.journal.lock();
        journal.target.commit_lightly(|| {
            also(&journal)?;
            journal.target.end_run(self.record.id, state, error.map(Error::to_string).as_deref(), Clock::System.now())
        })
    }

    fn abandon_replaced(&self) -> Result<()> {
        let journal = self.journal.lock();
        let open = journal.target.open_runs(&self.record.flow)?;
        open.iter().filter(|run| self.setup.replaces.contains(&run.id)).try_for_each(|run| journal.abandon(run))
    }
}
