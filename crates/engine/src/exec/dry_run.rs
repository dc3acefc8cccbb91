//! Drives some of a plan's nodes with the writes off, for a preview, a sweep or a spy.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use flowloom_model::Result;

use super::control::RunOptions;
use super::driver::{Deliver, Driven, Driver, Entry, Feed, Pace};
use super::environment::{Environment, Nesting};
use super::job::Job;
use super::pass::Harvest;
use super::pipeline::Pipeline;
use super::real_time::{self, Lull};
use crate::plan::{Plan, Work};

/// Few enough for a reader that soon has what it wants.
const FIRST_MORSEL_ROWS: usize = 1024;

/// Gets each morsel's harvest in order and before the ledger does, with the station and the way by which it entered.
pub type Take<'a> = dyn FnMut(&mut Harvest, usize, &Entry) -> Result<ControlFlow<()>> + Send + 'a;

pub struct DryRun<'a> {
    pub environment: &'a Environment<'a>,
    pub pipeline: Pipeline,
    pub pace: Pace,
    /// How many failures the ledger holds at most.
    pub failure_room: usize,
    /// The part of the progress bar that the stages share. Without one, each fills it anew.
    pub share: Option<Range<f64>>,
    stages: Vec<usize>,
}

impl Job {
    /// `plan` is the job's own, or that with more nodes.
    pub(super) fn dry_run<'a>(
        &self,
        environment: &'a mut Environment<'_>,
        plan: &Arc<Plan>,
        members: &[usize],
        tapped: Option<usize>,
    ) -> Result<DryRun<'a>> {
        // Made-up records are read ahead of their time.
        let is_stored = plan.primary.is_some_and(|primary| plan.nodes[primary].task.data_set.is_some());
        environment.replays_a_stream = self.follows_a_stream() && is_stored;
        let with_savers = self.with_savers(plan, members);
        let pace = environment.prepare(plan, &with_savers)?;
        let mut pipeline = Pipeline::start(environment, plan, &with_savers, &Nesting::default(), tapped)?;
        // What runs only for its writes shows no counts and no failures.
        pipeline
            .stations
            .iter_mut()
            .for_each(|station| station.accounted &= members.binary_search(&station.node).is_ok());
        // A stream goes on, so its open windows stay open.
        let stays_open =
            |station: &usize| self.follows_a_stream() && matches!(pipeline.node(*station).task.work, Work::Windowed(_));
        let stages = pipeline.origins().into_iter().filter(|station| !stays_open(station)).collect();
        Ok(DryRun { failure_room: environment.failure_room, environment, pipeline, pace, share: None, stages })
    }

    /// The nodes that a look at `node` runs. Where calls are off, trying them again would only repeat the records.
    pub(super) fn leading_to(&self, plan: &Plan, node: usize, options: &RunOptions) -> Vec<usize> {
        let is_muted = options.live_calls.is_empty() && plan.nodes.iter().any(|node| node.task.outgoing.is_some());
        if self.is_sound && !is_muted { plan.upstream_with_retries(node) } else { plan.upstream_of(node) }
    }
}

impl DryRun<'_> {
    pub fn starting_small(mut self) -> Self {
        self.pace.first_morsel_rows = self.pace.morsel_rows.min(FIRST_MORSEL_ROWS);
        self
    }

    /// Gives whether the last record was read, which it is not after a stop or once `take` has broken.
    pub fn drive(&self, mut narrow: impl FnMut(Feed) -> Feed, take: &mut Take<'_>) -> Result<bool> {
        let is_stopped = |_| self.environment.control.is_stopped();
        for (stage, &station) in self.stages.iter().enumerate() {
            let (mut feed, mut is_enough) = (narrow(self.environment.feed(&self.pipeline, station)?), false);
            let mut take = |harvest: &mut Harvest, station, entry: &Entry| {
                take(harvest, station, entry).inspect(|flow| is_enough = flow.is_break())
            };
            let mut deliver = self.deliverer(stage, feed.entry.clone(), &mut take);
            let driven = self.driver(&is_stopped).drive(&mut feed, &mut deliver)?;
            drop(deliver);
            if driven == Driven::Paused || is_enough {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Follows a stream until it is stopped. `between` is called after each round.
    pub fn follow(&self, take: &mut Take<'_>, mut between: impl FnMut(Lull)) -> Result<()> {
        let control = self.environment.control;
        let mut feed = self.environment.feed(&self.pipeline, self.stages[0])?;
        let mut deliver = self.deliverer(0, feed.entry.clone(), take);
        real_time::follow(&self.driver(&|_| control.is_stopped()), &mut feed, true, &mut deliver, |lull| {
            between(lull);
            Ok(if control.is_stopped() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }

    fn driver<'d>(&'d self, pause: &'d (dyn Fn(u64) -> bool + Sync)) -> Driver<'d> {
        Driver { pipeline: &self.pipeline, host: self.environment.host, pace: self.pace, pause }
    }

    fn deliverer<'d>(&'d self, stage: usize, entry: Entry, take: &'d mut Take<'_>) -> Box<Deliver<'d>> {
        let station = self.stages[stage];
        let overall = move |fraction: f64| match &self.share {
            Some(Range { start, end }) => start + (end - start) * (stage as f64 + fraction) / self.stages.len() as f64,
            None => fraction,
        };
        Box::new(move |mut harvest, mark| {
            let flow = take(&mut harvest, station, &entry)?;
            let mut ledger = self.environment.ledger.lock();
            match entry {
                Entry::Source { only: None } => ledger.read += harvest.tallies[station].input,
                // The rows that are passed over are progress too.
                Entry::Source { only: Some(_) } => ledger.read = mark.position,
                _ => {}
            }
            ledger.enter(&self.pipeline, &mut harvest, self.failure_room);
            ledger.publish_now_and_then(self.environment.control, mark.fraction.map(overall));
            Ok(flow)
        })
    }
}
