//! A whole run: its stages, its checkpoints and how it ends.
//!
//! The first stage reads the source. Each shape that gathers its input, such as a sort, adds a stage that drains it.

use std::collections::HashMap;
use std::mem;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use flowloom_model::data_set::Interval;
use flowloom_model::{Error, Result};
use flowloom_records::host::Host;
use flowloom_records::stream::StreamStart;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::control::{Control, End, Outcome, RunOptions, Start, Windows};
use super::driver::{Deliver, Driven, Driver, Entry, Feed, Pace};
use super::environment::{Environment, Nesting};
use super::job::Job;
use super::ledger::Ledger;
use super::pipeline::Pipeline;
use super::real_time;
use super::reprocess::Reprocess;
use super::waiting;
use crate::plan::Work;

/// A real-time run that has caught up commits at once, so that its results show, but no more often than this.
const CAUGHT_UP_CHECKPOINT: Duration = Duration::from_millis(10);
/// Nor sooner than so many times what the last checkpoint took, since a large state is costly to save.
const CHECKPOINT_REST: u32 = 5;
/// With nothing new, the clocks of windows still move.
const IDLE_CHECKPOINT: Duration = Duration::from_secs(5);

/// Stored with each checkpoint. A change to it, or to an operator's state, needs a new number.
const STATE_FORMAT: u8 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct State {
    reprocess: Option<Reprocess>,
    /// Absent when the run was stopped before its side inputs were read.
    reached: Option<Reached>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Reached {
    stage: usize,
    position: u64,
    ledger: Ledger,
    operators: HashMap<String, Vec<u8>>,
}

impl State {
    fn of(start: &Start) -> Result<Self> {
        Ok(match start {
            Start::Fresh => Self::default(),
            Start::Reprocess { failures, source_rows } => {
                Self { reprocess: Some(Reprocess::new(failures, *source_rows)), reached: None }
            }
            Start::Resume { state } => {
                let state = state.strip_prefix(&[STATE_FORMAT]).and_then(|state| postcard::from_bytes(state).ok());
                state
                    .ok_or_else(|| Error::new("the checkpoint is from another version of Flowloom; restart the run"))?
            }
        })
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_extend(self, vec![STATE_FORMAT]).map_err(Error::new)
    }
}

#[derive(Debug, Clone, Copy)]
enum Stage {
    /// The station's own records.
    Origin(usize),
    /// The failed records that go into the station again.
    Repeat(usize),
}

impl Job {
    /// Blocks until the run has ended.
    pub fn run(&self, host: &dyn Host, options: &RunOptions, control: &Control) -> Outcome {
        let mut environment = Environment::new(host, options, control, Ledger::new(&self.shapes));
        environment.writes = true;
        let end = self.start_and_run(&mut environment).unwrap_or_else(End::Failed);
        let mut ledger = environment.ledger.into_inner();
        if !ledger.failures.is_empty() {
            host.keep_failures(mem::take(&mut ledger.failures));
        }
        ledger.publish(control, if end == End::Finished { Some(1.0) } else { control.progress().fraction });
        let all_failed = self.all_failed(&ledger);
        Outcome { end, counts: ledger.counts(), source_rows: ledger.read, failed: ledger.failed, all_failed }
    }

    fn start_and_run(&self, environment: &mut Environment<'_>) -> Result<End> {
        let state = State::of(&environment.options.start)?;
        if let Some(reached) = &state.reached {
            *environment.ledger.get_mut() = reached.ledger.clone();
            environment.restored = Some(reached.operators.clone());
        }
        environment.real_time = self.follows_a_stream() && state.reprocess.is_none();
        let members = match &state.reprocess {
            Some(reprocess) => self.plan.downstream_of(&reprocess.entrances(&self.plan)),
            None => self.plan.main_path(),
        };
        let mut pace = environment.prepare(&self.plan, &members)?;
        if let Some(Interval::Records(count)) = environment.options.checkpoint_every {
            pace.morsel_rows = pace.morsel_rows.min(count.try_into().unwrap_or(usize::MAX));
            pace.first_morsel_rows = pace.morsel_rows;
        }
        let before = environment.ledger.get_mut().clone();
        let pipeline = match Pipeline::start(environment, &self.plan, &members, &Nesting::default(), None) {
            Err(_) if environment.control.is_stopped() => {
                environment.host.checkpoint(&before.counts(), &state.to_bytes()?)?;
                *environment.ledger.get_mut() = before;
                return Ok(End::Stopped);
            }
            started => started?,
        };
        if let (Some(reprocess), None) = (&state.reprocess, &state.reached) {
            let room = environment.failure_room;
            reprocess.stranded(&self.plan).for_each(|failed| environment.ledger.get_mut().fail(failed, room));
        }
        if let Some(saved) = state.reached.as_ref().and_then(|reached| reached.operators.get(waiting::PLACE)) {
            pipeline.waiting.restore(saved)?;
        }
        let from = state.reached.map(|reached| (reached.stage, reached.position));
        let run = Run { environment, pipeline, pace, reprocess: state.reprocess };
        if environment.real_time {
            run.follow(from.map(|(_, position)| position))
        } else {
            run.go(from.unwrap_or_default())
        }
    }

    /// Whether every record failed, or every one that the shapes before had not dropped.
    fn all_failed(&self, ledger: &Ledger) -> bool {
        let main_path = self.plan.main_path();
        let nodes = || main_path.iter().map(|index| &self.plan.nodes[*index]);
        let counts = || nodes().filter_map(|node| Some((node, ledger.of(node.shape.as_ref()?)?)));
        let wiped_out = || counts().map(|(_, counts)| counts).filter(|counts| counts.failed >= counts.input.max(1));
        let delivered = counts().any(|(node, counts)| node.is_own() && node.task.is_destination && counts.output > 0);
        let failed: u64 = counts().filter(|(node, _)| node.is_own()).map(|(_, counts)| counts.failed).sum();
        wiped_out().any(|counts| counts.failed >= ledger.read || !delivered)
            || (!delivered && failed >= ledger.read.max(1))
    }
}

struct Run<'a> {
    environment: &'a Environment<'a>,
    pipeline: Pipeline,
    pace: Pace,
    reprocess: Option<Reprocess>,
}

impl Run<'_> {
    fn stages(&self) -> Vec<Stage> {
        let origins = self.pipeline.origins();
        let stages_at = |station: usize| {
            let node = self.pipeline.node(station);
            let repeats = !node.inputs.is_empty() && self.reprocess.as_ref().is_some_and(|again| again.enters(node));
            [repeats.then_some(Stage::Repeat(station)), origins.contains(&station).then_some(Stage::Origin(station))]
        };
        (0..self.pipeline.stations.len()).flat_map(stages_at).flatten().collect()
    }

    fn open(&self, stage: Stage) -> Result<Feed> {
        match (stage, &self.reprocess) {
            (Stage::Repeat(station), Some(reprocess)) => Ok(reprocess.feed(self.pipeline.node(station), station)),
            (Stage::Origin(station) | Stage::Repeat(station), reprocess) => {
                let mut feed = self.environment.feed(&self.pipeline, station)?;
                if let Some(reprocess) = reprocess {
                    reprocess.narrow(&mut feed, self.pipeline.node(station));
                }
                Ok(feed)
            }
        }
    }

    fn go(&self, (first_stage, first_position): (usize, u64)) -> Result<End> {
        let stages = self.stages();
        let mut checkpointed = Instant::now();
        for (index, stage) in stages.iter().enumerate().skip(first_stage) {
            let mut feed = self.open(*stage)?;
            feed.done = if index == first_stage { first_position } else { 0 };
            let share = |fraction: f64| (index as f64 + fraction) / stages.len() as f64;
            // Closing windows changes an operator's state as a whole, so no checkpoint may fall within it.
            let pausable = !self.closes_windows(*stage);
            loop {
                let since = (checkpointed, feed.position.max(feed.done));
                let pause = |position| pausable && self.should_pause(since, position);
                let mut deliver = self.deliverer(&feed, &share);
                if self.driver(&pause).drive(&mut feed, &mut deliver)? == Driven::Exhausted {
                    break;
                }
                let position = feed.position.max(feed.done);
                if self.environment.control.is_stopped() {
                    return self.stop(index, position);
                }
                self.checkpoint(index, position)?;
                checkpointed = Instant::now();
            }
            if let (Entry::Source { .. }, Some(reprocess)) = (&feed.entry, &self.reprocess) {
                reprocess.refuse_changed_source(feed.position)?;
            }
        }
        Ok(End::Finished)
    }

    /// A real-time run, from the start that its source asks for or from a position.
    fn follow(&self, from: Option<u64>) -> Result<End> {
        let Environment { control, options, .. } = *self.environment;
        let mut feed = self.open(Stage::Origin(0))?;
        match from {
            Some(position) => feed.seek(StreamStart::At(position))?,
            None => self.checkpoint(0, feed.position)?,
        }
        let (since, mut unsaved) = (Mutex::new((Instant::now(), feed.position)), false);
        let mut least_rest = CAUGHT_UP_CHECKPOINT;
        let pause = |position| self.should_pause(*since.lock(), position);
        let mut deliver = self.deliverer(&feed, &|fraction| fraction);
        real_time::follow(&self.driver(&pause), &mut feed, !options.until_idle, &mut deliver, |lull| {
            {
                let mut ledger = self.environment.ledger.lock();
                ledger.lag = Some(lull.lag);
                ledger.forgive(chrono::Utc::now().timestamp());
                ledger.publish_now_and_then(control, None);
            }
            if control.is_stopped() || (options.until_idle && lull.caught_up && self.pipeline.waiting.is_empty()) {
                return Ok(ControlFlow::Break(()));
            }
            unsaved |= lull.eventful;
            let rest = if unsaved { least_rest } else { IDLE_CHECKPOINT.max(least_rest) };
            let rested = lull.caught_up && since.lock().0.elapsed() >= rest;
            if rested || pause(lull.position) || self.environment.host.wants_checkpoint() {
                let started = Instant::now();
                self.checkpoint(0, lull.position)?;
                least_rest = CAUGHT_UP_CHECKPOINT.max(started.elapsed() * CHECKPOINT_REST);
                (*since.lock(), unsaved) = ((Instant::now(), lull.position), false);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        self.stop(0, feed.position)
    }

    fn closes_windows(&self, stage: Stage) -> bool {
        matches!(stage, Stage::Origin(station) if matches!(self.pipeline.node(station).task.work, Work::Windowed(_)))
    }

    fn stop(&self, stage: usize, position: u64) -> Result<End> {
        let to_close = |later: &Stage| self.closes_windows(*later) && self.environment.options.windows != Windows::Keep;
        for later in self.stages().into_iter().skip(stage + 1).filter(to_close) {
            let mut feed = self.open(later)?;
            let mut deliver = self.deliverer(&feed, &|_| 0.0);
            self.driver(&|_| false).drive(&mut feed, &mut deliver)?;
        }
        self.checkpoint(stage, position).map(|()| End::Stopped)
    }

    /// Whether the run is stopped or a checkpoint is due. `since` is the time and the position of the last one.
    fn should_pause(&self, (time, start): (Instant, u64), position: u64) -> bool {
        let Environment { host, control, options, .. } = *self.environment;
        let due = || match options.checkpoint_every {
            Some(Interval::Time(every)) => time.elapsed() >= every,
            Some(Interval::Records(every)) => position - start >= every,
            None => false,
        };
        let has_moved = || position > start || self.pipeline.waiting.has_moved_since_saved();
        control.is_stopped() || (has_moved() && (due() || host.wants_checkpoint()))
    }

    fn driver<'d>(&'d self, pause: &'d (dyn Fn(u64) -> bool + Sync)) -> Driver<'d> {
        Driver { pipeline: &self.pipeline, host: self.environment.host, pace: self.pace, pause }
    }

    /// Enters the feed's harvests in the ledger. `share` turns the feed's progress into the run's.
    fn deliverer<'d>(&'d self, feed: &Feed, share: &'d (dyn Fn(f64) -> f64 + Sync)) -> Box<Deliver<'d>> {
        let source = matches!(feed.entry, Entry::Source { .. } | Entry::Repeated).then_some(feed.station);
        let environment = self.environment;
        Box::new(move |mut harvest, mark| {
            let mut ledger = environment.ledger.lock();
            ledger.read += source.map_or(0, |station| harvest.tallies[station].input);
            let handed_on = (ledger.recent_failures() as usize).saturating_sub(ledger.failures.len());
            ledger.enter(&self.pipeline, &mut harvest, environment.failure_room.saturating_sub(handed_on).max(1));
            ledger.publish_now_and_then(environment.control, mark.fraction.map(share));
            environment.refuse_too_many_failures(&ledger)?;
            if !ledger.failures.is_empty() {
                environment.host.keep_failures(mem::take(&mut ledger.failures));
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn checkpoint(&self, stage: usize, position: u64) -> Result<()> {
        let host = self.environment.host;
        let mut operators =
            HashMap::from_iter(self.pipeline.waiting.save()?.map(|saved| (waiting::PLACE.into(), saved)));
        for (index, station) in self.pipeline.stations.iter().enumerate() {
            if let Some(state) =
                station.operator.as_ref().map(|operator| operator.checkpoint(host)).transpose()?.flatten()
            {
                operators.insert(self.pipeline.node(index).place.clone(), state);
            }
        }
        let mut ledger = self.environment.ledger.lock();
        host.keep_failures(mem::take(&mut ledger.failures));
        let reached = Reached { stage, position, ledger: ledger.clone(), operators };
        host.checkpoint(
            &ledger.counts(),
            &State { reprocess: self.reprocess.clone(), reached: Some(reached) }.to_bytes()?,
        )
    }
}
