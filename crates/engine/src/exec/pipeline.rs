//! Some of a plan's nodes, started and wired together.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use flowloom_expr::Clock;
use flowloom_model::Result;
use flowloom_records::host::{FailedRecord, Host};
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Turnstile, mix_text};

use super::environment::{Environment, Nesting, Setup};
use super::operator::{Context, Operator};
use super::pass::{Failure, Flush, Pass};
use super::waiting::Waiting;
use crate::mapping::Mapper;
use crate::plan::{Input, Node, Plan, Work};

/// The memory limit, divided by this, is what a thread may make of one batch.
const BATCHES_IN_LIMIT: u64 = 16;
/// An event strategy can't start over, so it gets more at once only when it has made little of this many.
const FIRST_EVENTS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tap {
    Input,
    Output(usize),
}

pub struct Station {
    pub node: usize,
    /// Stands for its place in identities.
    pub salt: u64,
    /// Without one, records pass as they are.
    pub operator: Option<Arc<dyn Operator>>,
    pub parameters: Batch,
    pub turnstile: Turnstile,
    /// For each output, the stations that read it, with the number of that input.
    pub consumers: Vec<Vec<(usize, usize)>>,
    /// False when another pipeline runs the same node and answers for it.
    pub accounted: bool,
    /// For a retry: the station that its records go back to.
    pub goes_back_to: Option<usize>,
    /// Whether a retry may send records here again, as they are when they first come.
    pub is_retried: bool,
    /// The most fan-outs that the records which leave it can have passed.
    pub fan_outs: usize,
    /// Stands for the last shape that may have held its records back, such as a sort.
    held_back_by: Option<u64>,
    /// For each input, what is mixed into identities. Where paths were held back by different shapes, the copies of a
    /// record come at different times, so they can't be told apart when they meet.
    pub path_salts: Vec<Option<u64>>,
    /// False for an operator that may keep state or make calls before it takes its turn.
    pub can_start_over: bool,
    /// The most records that the operator gets at once. It falls when they come to too many bytes, and rises again.
    pub part_rows: AtomicUsize,
    /// For a source whose columns may be left for later: whether each has been read of any record so far.
    pub was_read: Arc<[AtomicBool]>,
    pub post: Option<crate::explain::tracer::Post>,
}

pub struct Pipeline {
    pub plan: Arc<Plan>,
    pub nesting: Nesting,
    pub stations: Vec<Station>,
    /// The station whose input and outputs are harvested.
    pub tapped: Option<usize>,
    /// How many of its records are needed at most.
    pub tap_wants: usize,
    /// What the stations may make of one batch, before it goes on in parts.
    pub batch_bytes: usize,
    pub clock: Clock,
    /// Whether each morsel reads the wall clock.
    pub live_clock: bool,
    /// Whether each record must be saved before the next is looked up, also among those that one record has become.
    pub one_by_one: bool,
    pub next_ticket: AtomicU64,
    pub waiting: Waiting,
    /// Whether it follows a stream as records arrive.
    pub follows: bool,
}

impl Pipeline {
    /// `members` are nodes in plan order.
    pub fn start(
        environment: &Environment<'_>,
        plan: &Arc<Plan>,
        members: &[usize],
        nesting: &Nesting,
        tapped: Option<usize>,
    ) -> Result<Self> {
        let station_of = |node: usize| members.binary_search(&node).ok();
        // Claims come first, so that a node that a side input shares is counted on the path that started earlier.
        let claims: Vec<bool> =
            members.iter().map(|node| environment.claim(nesting.place(&plan.nodes[*node]))).collect();
        let mut stations: Vec<Station> = Vec::with_capacity(members.len());
        for (&index, accounted) in members.iter().zip(claims) {
            let node = &plan.nodes[index];
            let setup = Setup::new(environment, plan, index, nesting)?;
            let operator = match &node.task.work {
                Work::Process(start) | Work::Gather(start) | Work::Windowed(start) => Some(start(&setup)?),
                Work::Map(start) => Some(Arc::new(Mapper(start(&setup)?)) as Arc<dyn Operator>),
                Work::Output if tapped.is_none() => {
                    Some(Arc::new(Deliver(environment.host.open_output(&node.input)?)) as Arc<dyn Operator>)
                }
                _ => None,
            };
            let mut fan_outs = 0;
            for (number, input) in node.inputs.iter().enumerate() {
                if let Some(producer) = station_of(input.from.node) {
                    fan_outs = fan_outs.max(stations[producer].fan_outs);
                    let consumer = (stations.len(), number);
                    stations[producer].consumers[input.from.output].push(consumer);
                }
            }
            let salt = mix_text(0, &node.place);
            let held_back = |input: &Input| stations[station_of(input.from.node)?].held_back_by;
            let holders: Vec<_> = node.inputs.iter().map(held_back).collect();
            let holders_differ = holders.windows(2).any(|pair| pair[0] != pair[1]);
            let holds_back = holders_differ || matches!(node.task.work, Work::Gather(_) | Work::Windowed(_));
            let goes_back_to = node.task.way_back.and_then(|back| station_of(index - back));
            goes_back_to.into_iter().for_each(|target| stations[target].is_retried = true);
            // Only within a pass can a column that turns out to be damaged end the run.
            let may_postpone = matches!(node.task.work, Work::Read(_)) && tapped.is_none() && setup.writes();
            let postponable = if may_postpone { node.task.output().fields.len() } else { 0 };
            let is_windowed = matches!(node.task.work, Work::Windowed(_));
            stations.push(Station {
                was_read: (0..postponable).map(|_| AtomicBool::new(false)).collect(),
                goes_back_to,
                is_retried: false,
                held_back_by: if holds_back { Some(!salt) } else { holders.first().copied().flatten() },
                path_salts: holders.iter().map(|holder| holder.filter(|_| holders_differ)).collect(),
                fan_outs: match node.task.work {
                    Work::Gather(_) => 0,
                    _ => fan_outs + usize::from(node.task.numbers_records()),
                },
                can_start_over: node.task.outgoing.is_none() && !is_windowed,
                part_rows: AtomicUsize::new(if is_windowed { FIRST_EVENTS } else { usize::MAX }),
                post: setup.post(),
                node: index,
                salt,
                operator,
                parameters: setup.parameters().clone(),
                turnstile: Turnstile::default(),
                consumers: vec![Vec::new(); node.task.outputs.len()],
                accounted,
            });
        }
        Ok(Self {
            plan: plan.clone(),
            nesting: nesting.clone(),
            stations,
            tapped: tapped.and_then(station_of),
            tap_wants: usize::MAX,
            batch_bytes: usize::try_from(environment.options.memory_limit / BATCHES_IN_LIMIT).unwrap_or(usize::MAX),
            clock: environment.clock(),
            live_clock: environment.has_live_clock(),
            one_by_one: environment.reads_own_writes && !nesting.is_on_side(),
            next_ticket: AtomicU64::new(0),
            waiting: Waiting::default(),
            follows: environment.real_time && nesting.is_main(),
        })
    }

    pub fn node(&self, station: usize) -> &Node {
        &self.plan.nodes[self.stations[station].node]
    }

    /// The stations that give records of their own, in the order in which they must.
    pub fn origins(&self) -> Vec<usize> {
        let originates = |station: &usize| {
            matches!(self.node(*station).task.work, Work::Input | Work::Read(_) | Work::Gather(_) | Work::Windowed(_))
        };
        (0..self.stations.len()).filter(originates).collect()
    }

    pub fn failed_record(&self, failure: Failure) -> FailedRecord {
        let node = self.node(failure.station);
        let message = match self.nesting.within(node) {
            Some(within) => format!("in {within}: {}", failure.message),
            None => failure.message,
        };
        FailedRecord {
            shape: self.nesting.shape(node).unwrap_or_default().into(),
            message,
            record: failure.record,
            row: failure.row,
            place: if failure.repeatable && self.nesting.is_main() { node.place.clone() } else { String::new() },
        }
    }
}

struct Deliver(Arc<dyn Sink>);

impl Operator for Deliver {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        self.0.write(&batch, context.turn_to_copy(&batch))
    }
}

/// A pipeline that an operator runs on batches of its own.
pub struct Callable {
    pub(super) pipeline: Pipeline,
    pub(super) output: usize,
}

#[derive(Default)]
pub struct Called {
    /// In order. A record has the position of the one that it came from.
    pub output: Option<Batch>,
    /// With the position of the record that each came from.
    pub failures: Vec<(usize, FailedRecord)>,
}

impl Callable {
    /// Lets the batch leave the first station, and waits for its retries.
    pub fn call(&self, batch: Batch, host: &dyn Host) -> Result<Called> {
        let mut pass = Pass::new(&self.pipeline, host, None);
        pass.send(0, 0, batch);
        pass.advance(1, Flush::Morsel)?;
        let retried = pass.finish_retries()?;
        let harvest = pass.harvest;
        let wanted = harvest.tapped.into_iter().filter(|(tap, _)| *tap == Tap::Output(self.output));
        let parts: Vec<Batch> = wanted.map(|(_, batch)| batch).collect();
        let located = |failure: Failure| (failure.position as usize, self.pipeline.failed_record(failure));
        let output = (!parts.is_empty()).then(|| Batch::concat(&parts)).transpose()?;
        Ok(Called {
            output: output.map(|output| if retried { output.in_source_order() } else { output }),
            failures: harvest.failures.into_iter().map(located).collect(),
        })
    }
}
