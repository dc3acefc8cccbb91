//! Runs on threads of their own, which the designer polls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use flowloom_datasets::Receiver;
use flowloom_engine::Control;
use flowloom_engine::view::{RecordView, Table};
use flowloom_model::{Catalog, Error, Result, Rule, bail};
use flowloom_store::target::Progress;
use parking_lot::{Condvar, Mutex};

use super::attempt::Attempt;
use super::pinned::Setup;
use super::{Input, Launch, Request, Run, RunStatus, Runs};

/// How many of a run's output records are kept, and for how many runs that have ended.
const OUTPUT_RECORDS: usize = 1000;
const ENDED_RUNS: usize = 20;
/// As much as the engine's own workers have.
const STACK_BYTES: usize = 16 << 20;
/// Most starts are settled within this, and their caller need not ask again.
const PROMPT_START: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Background {
    runs: Mutex<BTreeMap<u64, Arc<Live>>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

struct Live {
    control: Control,
    started: Instant,
    earlier_micros: u64,
    output: Mutex<Table>,
    /// Set when the run is under way, or refused.
    start: Mutex<Option<Result<()>>>,
    start_settled: Condvar,
    /// Set when the thread ends. It holds the error that the run's record could not take.
    end: Mutex<Option<Result<()>>>,
}

impl Live {
    fn settle_start(&self, outcome: Result<()>) {
        self.start.lock().get_or_insert(outcome);
        self.start_settled.notify_all();
    }
}

impl Background {
    fn live(&self, run: u64) -> Option<Arc<Live>> {
        self.runs.lock().get(&run).cloned()
    }

    /// Brings the progress of a run in this process up to the moment.
    pub fn refresh(&self, run: u64, progress: &mut Progress) {
        let Some(live) = self.live(run).filter(|live| live.end.lock().is_none()) else { return };
        let latest = live.control.progress();
        progress.micros = live.earlier_micros + live.started.elapsed().as_micros() as u64;
        if !latest.counts.is_empty() {
            (progress.fraction, progress.read, progress.counts) = (latest.fraction, latest.read, latest.counts);
            (progress.lag, progress.per_second) = (latest.lag, latest.per_second);
        }
    }

    pub fn is_starting(&self, run: u64) -> bool {
        self.live(run).is_some_and(|live| live.start.lock().is_none())
    }

    pub fn loading(&self, run: u64) -> Option<flowloom_engine::Loading> {
        self.live(run)?.control.loading()
    }

    pub fn unrecorded_error(&self, run: u64) -> Option<Error> {
        let live = self.live(run).filter(|live| *live.start.lock() == Some(Ok(())))?;
        live.end.lock().clone()?.err()
    }
}

impl Runs {
    /// Returns promptly. For a run that is still starting then, [`Runs::await_start`] gives any refusal.
    pub fn start(&self, catalog: &Catalog, flow: &Arc<Rule>, request: Request) -> Result<Run> {
        self.spawn(self.admit(catalog, flow, Launch::New, request)?)
    }

    /// Waits until the run is under way or refused. Gives false if it was stopped before that.
    pub fn await_start(&self, run: u64) -> Result<bool> {
        let Some(live) = self.background.live(run) else { return Ok(true) };
        let mut start = live.start.lock();
        live.start_settled.wait_while(&mut start, |start| start.is_none());
        match start.clone() {
            Some(Err(_)) if live.control.is_stopped() => Ok(false),
            outcome => outcome.transpose().map(|_| true),
        }
    }

    pub fn continue_run(&self, run: u64) -> Result<Run> {
        let windows = Setup::of(&self.journal_with(run)?.target.run(run)?)?.request().windows;
        self.spawn(self.admit_again(run, Request { windows, ..Request::default() })?)
    }

    /// Starts over with today's rules, and the run's parameters and limits.
    pub fn restart(&self, catalog: &Catalog, run: u64) -> Result<Run> {
        let journal = self.journal_with(run)?;
        let record = journal.target.run(run)?;
        if journal.is_alive(run) {
            bail!("run {run} is still running; stop it first");
        }
        if let Some(failed_run) = record.reprocesses {
            return self.reprocess(catalog, failed_run);
        }
        let request = Setup::of(&record)?.request();
        if matches!(request.input, Input::Stdin) {
            bail!("run {run} read its records from standard input, so only the command line can restart it");
        }
        self.spawn(self.admit(catalog, self.flow_of(catalog, run)?, Launch::Restart, request)?)
    }

    pub fn reprocess(&self, catalog: &Catalog, run: u64) -> Result<Run> {
        self.spawn(self.admit(catalog, self.flow_of(catalog, run)?, Launch::Reprocess(run), Request::default())?)
    }

    /// Asks for a stop. The run ends after its next checkpoint.
    pub fn stop(&self, run: u64) -> Result<Run> {
        let view = self.get(run)?;
        match self.background.live(run).filter(|live| live.end.lock().is_none()) {
            Some(live) => live.control.stop(),
            None if view.status == RunStatus::Running && self.journal_with(run)?.is_alive(run) => {
                bail!("another process is running run {run}; stop it there")
            }
            None => {}
        }
        Ok(view)
    }

    /// Stops the runs of this process at a checkpoint, and waits for them.
    pub fn stop_all(&self) {
        self.background.runs.lock().values().for_each(|live| live.control.stop());
        let threads = std::mem::take(&mut *self.background.threads.lock());
        threads.into_iter().for_each(|thread| _ = thread.join());
    }

    /// For the latest runs of this process: the first records that reached the abstract destination, or the latest
    /// of a real-time run.
    pub fn output(&self, run: u64) -> Result<Table> {
        Ok(self.background.live(run).map(|live| live.output.lock().clone()).unwrap_or_default())
    }

    fn flow_of<'a>(&self, catalog: &'a Catalog, run: u64) -> Result<&'a Arc<Rule>> {
        let record = self.journal_with(run)?.target.run(run)?;
        let flow = catalog.by_id(&record.rule_id).or_else(|| catalog.resolve("data_flow", &record.flow, None));
        flow.ok_or_else(|| Error::new(format!("the data flow {} is no longer there", record.flow)))
    }

    fn spawn(&self, attempt: Attempt) -> Result<Run> {
        let run = attempt.record.id;
        let live = Arc::new(Live {
            control: Control::default(),
            started: Instant::now(),
            earlier_micros: attempt.record.progress.micros,
            output: Mutex::default(),
            start: Mutex::default(),
            start_settled: Condvar::new(),
            end: Mutex::default(),
        });
        let own = live.clone();
        let work = move || {
            let ended = attempt
                .execute(keeper(own.clone(), attempt.setup.is_real_time()), &own.control, &|| own.settle_start(Ok(())));
            *own.end.lock() = Some(ended.clone());
            drop(attempt);
            own.settle_start(ended);
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
        let mut threads = self.background.threads.lock();
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        drop(threads);
        self.background.runs.lock().insert(run, live.clone());
        live.start_settled.wait_while_for(&mut live.start.lock(), |start| start.is_none(), PROMPT_START);
        let mut runs = self.background.runs.lock();
        let ended = runs.iter().rev().filter(|(_, live)| live.end.lock().is_some());
        let forgotten: Vec<u64> = ended.skip(ENDED_RUNS).map(|(run, _)| *run).collect();
        runs.retain(|run, _| !forgotten.contains(run));
        drop(runs);
        // A new run that is refused leaves the history, so its refusal is read after it.
        let view = self.get(run);
        match view.is_ok() && self.background.is_starting(run) {
            true => view,
            false => self.await_start(run).and_then(|_| self.get(run)),
        }
    }
}

fn keeper(live: Arc<Live>, keeps_latest: bool) -> Receiver {
    Arc::new(move |schema, lines, rows| {
        let output = &mut *live.output.lock();
        if output.records.is_empty() {
            output.schema = RecordView::of(schema);
        }
        let (skipped, room) = match keeps_latest {
            true => (rows.len().saturating_sub(OUTPUT_RECORDS), OUTPUT_RECORDS),
            false => (0, OUTPUT_RECORDS - output.records.len()),
        };
        for (line, row) in lines.split(|byte| *byte == b'\n').zip(rows).skip(skipped).take(room) {
            output.records.push(String::from_utf8_lossy(line).into());
            output.rows.push(*row);
        }
        let surplus = output.rows.len().saturating_sub(OUTPUT_RECORDS);
        output.records.drain(..surplus);
        output.rows.drain(..surplus);
        Ok(())
    })
}
