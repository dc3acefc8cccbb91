//! What all the pipelines of one run share, and what a node may ask while it starts.

mod calls;
mod loading;

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use flowloom_expr::Clock;
use flowloom_model::data_set::WriteOptions;
use flowloom_model::fields::Count;
use flowloom_model::{Error, Result, bail};
use flowloom_records::Batch;
use flowloom_records::host::{Access, AccessMode, Host, ParameterTexts};
use flowloom_records::stream::{Lookup, Sink, Source, StreamStart};
use parking_lot::Mutex;

pub use self::loading::set_up;
use super::control::{Control, RunOptions};
use super::driver::{Driven, Driver, Entry, Feed, MORSEL_ROWS, Pace};
use super::ledger::Ledger;
use super::parameters::{self, Bound};
use super::pipeline::{Callable, Pipeline, Tap};
use crate::plan::{Node, Plan, Port, Work};

/// Where a pipeline runs: for the run itself, for a side input, or inside a shape that calls a flow.
#[derive(Clone, Default)]
pub struct Nesting {
    caller: Option<Caller>,
    on_side: bool,
    /// Those of the calls around it that must write nothing when they fail, the outermost first.
    holds: Vec<Arc<super::atomic::Hold>>,
}

#[derive(Clone)]
struct Caller {
    place: String,
    shape: Option<String>,
    rule: String,
}

impl Nesting {
    pub fn is_main(&self) -> bool {
        self.caller.is_none() && !self.on_side
    }

    pub fn is_on_side(&self) -> bool {
        self.on_side
    }

    pub fn is_called(&self) -> bool {
        self.caller.is_some()
    }

    pub fn place(&self, node: &Node) -> String {
        self.caller.as_ref().map_or_else(|| node.place.clone(), |caller| format!("{}/{}", caller.place, node.place))
    }

    pub fn shape<'a>(&'a self, node: &'a Node) -> Option<&'a str> {
        self.caller.as_ref().map_or(&node.shape, |caller| &caller.shape).as_deref()
    }

    pub fn within(&self, node: &Node) -> Option<String> {
        let Some(caller) = &self.caller else { return node.within.clone() };
        let parts = [Some(&caller.rule), node.shape.as_ref(), node.within.as_ref()];
        Some(parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" › "))
    }

    fn on_side(&self) -> Self {
        Self { on_side: true, ..self.clone() }
    }

    fn inside(&self, node: &Node, rule: &str) -> Self {
        let caller = Caller { place: self.place(node), shape: self.shape(node).map(Into::into), rule: rule.into() };
        Self { caller: Some(caller), ..self.clone() }
    }
}

pub struct Environment<'a> {
    pub host: &'a dyn Host,
    pub options: &'a RunOptions,
    pub control: &'a Control,
    pub ledger: Mutex<Ledger>,
    /// Off in a preview.
    pub writes: bool,
    /// Whether it follows a stream as records arrive.
    pub real_time: bool,
    /// Whether it reads by key from a data set that it writes.
    pub reads_own_writes: bool,
    /// The states of a checkpoint, by place. Side inputs were counted before it was taken.
    pub restored: Option<HashMap<String, Vec<u8>>>,
    /// How many failures the ledger holds at most.
    pub failure_room: usize,
    /// The values of the outermost rule's parameters.
    outer: ParameterTexts,
    /// Where calls leave the run: the most records in a morsel. Otherwise the largest number.
    rows_for_calls: AtomicUsize,
    claimed: Mutex<HashSet<String>>,
    shared: Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>,
}

impl<'a> Environment<'a> {
    pub fn new(host: &'a dyn Host, options: &'a RunOptions, control: &'a Control, ledger: Ledger) -> Self {
        Self {
            host,
            options,
            control,
            ledger: Mutex::new(ledger),
            writes: false,
            real_time: false,
            reads_own_writes: false,
            restored: None,
            failure_room: usize::try_from(options.max_failures).unwrap_or(usize::MAX).saturating_add(1),
            outer: options.parameters.clone(),
            rows_for_calls: usize::MAX.into(),
            claimed: Mutex::default(),
            shared: Mutex::default(),
        }
    }

    /// Checks the parameters, and asks the host for all that these nodes read and write. Gives the pace to go at.
    pub fn prepare(&mut self, plan: &Arc<Plan>, members: &[usize]) -> Result<Pace> {
        parameters::refuse_unknown(plan, &self.options.parameters)?;
        if let Some(node) = plan.nodes.iter().find(|node| node.within.is_none()) {
            let bound = parameters::bind(&node.parameters, &self.options.parameters, &self.outer)?;
            self.outer = Arc::unwrap_or_clone(bound.texts);
        }
        let mut accesses = Vec::new();
        self.collect_accesses(plan, members, &Nesting::default(), &mut HashSet::new(), &mut accesses)?;
        self.reads_own_writes = self.host.prepare(&accesses)?.reads_own_writes;
        Ok(match self.reads_own_writes {
            true => Pace {
                threads: 1,
                batch_size: 1,
                ..self.slowed_for_calls(Pace { first_morsel_rows: 1024, morsel_rows: 1024, ..self.pace() })
            },
            false => self.pace(),
        })
    }

    fn pace(&self) -> Pace {
        let batch_size = self.options.batch_size.map(|size| size.max(1));
        let morsel_rows = batch_size.unwrap_or(MORSEL_ROWS).min(1 << 20);
        let threads = self.options.thread_count();
        self.slowed_for_calls(Pace {
            threads,
            batch_size: batch_size.unwrap_or(usize::MAX),
            first_morsel_rows: morsel_rows,
            morsel_rows,
        })
    }

    fn collect_accesses(
        &self,
        plan: &Arc<Plan>,
        members: &[usize],
        nesting: &Nesting,
        seen: &mut HashSet<String>,
        accesses: &mut Vec<Access>,
    ) -> Result<()> {
        for &index in members {
            let node = &plan.nodes[index];
            if !seen.insert(nesting.place(node)) {
                continue;
            }
            let setup = Setup::new(self, plan, index, nesting)?;
            setup.announce_calls()?;
            setup.announce_models()?;
            accesses.extend(setup.access(false)?);
            accesses.extend([setup.helper_access(false)?, setup.helper_access(true)?].into_iter().flatten());
            for side in &node.task.sides {
                match side.by_key {
                    Some(source) => accesses.extend(Setup::new(self, plan, source, nesting)?.access(true)?),
                    None => self.collect_accesses(
                        plan,
                        &plan.upstream_of(side.from.node),
                        &nesting.on_side(),
                        seen,
                        accesses,
                    )?,
                }
            }
            if let Some(callee) = &node.task.calls {
                self.collect_accesses(callee, &callee.called_nodes(), &nesting.inside(node, ""), seen, accesses)?;
            }
        }
        Ok(())
    }

    pub fn clock(&self) -> Clock {
        Clock { now: self.options.now, seed: self.options.seed }
    }

    pub fn has_live_clock(&self) -> bool {
        self.real_time && !self.options.fixed_clock
    }

    /// Whether this is the first pipeline to run the node at `place`.
    pub fn claim(&self, place: String) -> bool {
        self.claimed.lock().insert(place)
    }

    /// The records that a source or a gathering operator gives.
    pub fn feed(&self, pipeline: &Pipeline, station: usize) -> Result<Feed> {
        let node = pipeline.node(station);
        let setup = Setup::new(self, &pipeline.plan, pipeline.stations[station].node, &pipeline.nesting)?;
        let from_source = Entry::Source { only: None };
        let (source, entry) = match (&node.task.work, &pipeline.stations[station].operator) {
            (Work::Read(open), _) => (Some(open(&setup)?), from_source),
            (Work::Windowed(_), Some(operator)) => (operator.drain(self.host)?, Entry::Closing),
            (_, Some(operator)) => (operator.drain(self.host)?, Entry::Drained),
            (_, None) => (Some(self.host.open_input(node.task.output())?), from_source),
        };
        let Some(source) = source else { bail!("{} gives no records of its own", node.place) };
        let source = self.cut_for_calls(pipeline, source);
        let mut feed = Feed { source, station, entry, position: 0, done: 0 };
        if feed.source.as_stream().is_some() {
            feed.seek(if node.task.new_only && self.real_time && self.writes {
                StreamStart::Newest
            } else {
                StreamStart::Oldest
            })?;
        }
        Ok(feed)
    }

    pub fn refuse_too_many_failures(&self, ledger: &Ledger) -> Result<()> {
        let allowed = self.options.max_failures;
        match ledger.failures.last().filter(|_| self.writes && ledger.recent_failures() > allowed) {
            Some(last) => {
                let period = if self.real_time { " within an hour" } else { "" };
                bail!("more than {allowed} records failed{period}, the latest at {}: {}", last.shape, last.message)
            }
            None => Ok(()),
        }
    }
}

/// One node, about to start.
pub struct Setup<'a> {
    environment: &'a Environment<'a>,
    plan: &'a Arc<Plan>,
    node: &'a Node,
    nesting: &'a Nesting,
    bound: Bound,
}

impl<'a> Setup<'a> {
    pub(super) fn new(
        environment: &'a Environment<'a>,
        plan: &'a Arc<Plan>,
        index: usize,
        nesting: &'a Nesting,
    ) -> Result<Self> {
        let node = &plan.nodes[index];
        let bound = parameters::bind(&node.parameters, &environment.options.parameters, &environment.outer)?;
        Ok(Self { environment, plan, node, nesting, bound })
    }

    /// The same node with a data set's parameters, whose defaults the rule that uses it overrides.
    pub fn with_defaults(&self, declared: &flowloom_expr::Parameters) -> Result<Self> {
        Ok(Self { bound: parameters::bind(declared, &self.bound.texts, &self.bound.texts)?, ..*self })
    }

    pub fn options(&self) -> &RunOptions {
        self.environment.options
    }

    /// The bytes that this node may hold. Half of the limit is left for morsels under way and for copying.
    pub fn memory_share(&self) -> usize {
        let holds =
            |node: &&Node| !node.task.sides.is_empty() || matches!(node.task.work, Work::Gather(_) | Work::Windowed(_));
        let holders = self.plan.nodes.iter().filter(holds).count().max(1);
        usize::try_from(self.options().memory_limit).unwrap_or(usize::MAX) / 2 / holders
    }

    pub fn host(&self) -> &dyn Host {
        self.environment.host
    }

    pub fn clock(&self) -> Clock {
        self.environment.clock()
    }

    /// Whether records are followed as they arrive. Otherwise a stream is read up to its present end.
    pub fn is_real_time(&self) -> bool {
        self.environment.real_time
    }

    pub fn has_live_clock(&self) -> bool {
        self.environment.has_live_clock()
    }

    pub fn parameters(&self) -> &Batch {
        &self.bound.values
    }

    /// A name for the node's files and states: unique in the run, and the same when it is continued.
    pub fn place(&self) -> String {
        format!("{}{}", if self.nesting.on_side { "side:" } else { "" }, self.nesting.place(self.node))
    }

    /// What the operator's `checkpoint` gave, when the run is continued.
    pub fn saved_state(&self) -> Option<&[u8]> {
        self.environment.restored.as_ref()?.get(&self.place()).map(Vec::as_slice)
    }

    pub fn expand(&self, template: &str) -> Result<String> {
        self.host().expand(template, &self.bound.texts)
    }

    pub fn count(&self, setting: &str, count: &Count) -> Result<u64> {
        let number = self.expand(&count.0)?.trim().parse();
        number.map_err(|_| Error::new(format!("{setting} must be a whole number, but {} is not", count.0)))
    }

    fn access(&self, by_key: bool) -> Result<Option<Access>> {
        self.node.task.data_set.as_ref().map_or(Ok(None), |used| self.access_to(used, by_key))
    }

    fn helper_access(&self, writes: bool) -> Result<Option<Access>> {
        let helper = self.node.task.helpers.iter().find(|used| used.write.is_some() == writes);
        helper.map_or(Ok(None), |used| self.access_to(used, true))
    }

    /// The built-in data set that the node reads by key, if it has one.
    pub fn open_helper_lookup(&self) -> Result<Option<Arc<dyn Lookup>>> {
        self.helper_access(false)?.map(|access| self.host().open_lookup(&access)).transpose()
    }

    /// The one that it writes, unless writes are off.
    pub fn open_helper_sink(&self) -> Result<Option<Arc<dyn Sink>>> {
        self.helper_access(true)?.map(|access| self.held_sink(&access)).transpose()
    }

    pub fn writes(&self) -> bool {
        self.environment.writes && !self.nesting.on_side
    }

    /// Whether the node is in a flow that runs inside another's node.
    pub fn is_called(&self) -> bool {
        self.nesting.is_called()
    }

    /// Starts a node of the plan that this node calls.
    pub fn inside<T>(&self, plan: &Arc<Plan>, index: usize, start: impl FnOnce(&Setup<'_>) -> Result<T>) -> Result<T> {
        start(&Setup::new(self.environment, plan, index, &self.nesting.inside(self.node, ""))?)
    }

    fn access_to(&self, used: &crate::plan::DataSetUse, by_key: bool) -> Result<Option<Access>> {
        let parameters = self.with_defaults(&used.parameters)?.bound.texts;
        let mode = match &used.write {
            Some(_) if !self.writes() => return Ok(None),
            Some(write) => {
                let roll_every = write.roll_every.as_ref().map(|every| self.host().expand(&every.0, &parameters));
                let roll_every =
                    roll_every.transpose()?.map(|every| every.parse().map_err(Error::Message)).transpose()?;
                let options = WriteOptions {
                    save: write.save,
                    files: write.files,
                    roll_every,
                    in_background: write.in_background,
                };
                AccessMode::Write { schema: write.schema.clone(), options }
            }
            None if by_key => AccessMode::Lookup,
            None => AccessMode::Scan,
        };
        Ok(Some(Access { place: self.nesting.place(self.node), data_set: used.data_set.clone(), parameters, mode }))
    }

    fn read_access(&self, by_key: bool) -> Result<Access> {
        self.access(by_key)?.ok_or_else(|| Error::new(format!("{} reads no data set", self.node.place)))
    }

    pub fn open_source(&self) -> Result<Box<dyn Source>> {
        self.host().open_source(&self.read_access(false)?)
    }

    /// The whole of the node's one file, such as a model.
    pub fn read_file(&self, most_bytes: u64) -> Result<Vec<u8>> {
        self.host().read_file(&self.read_access(false)?, most_bytes)
    }

    /// There is none where writes are off.
    pub fn open_sink(&self) -> Result<Option<Arc<dyn Sink>>> {
        self.access(false)?.map(|access| self.held_sink(&access)).transpose()
    }

    /// The data set at the node `source`, and the shapes between it and `to`, if there are any.
    pub fn open_lookup(&self, source: usize, to: Port) -> Result<(Arc<dyn Lookup>, Option<Callable>)> {
        let access = Setup::new(self.environment, self.plan, source, self.nesting)?.read_access(true)?;
        let between = (to.node != source)
            .then(|| self.callable(self.plan, &self.plan.upstream_of(to.node), &self.nesting.on_side(), to));
        Ok((self.host().open_lookup(&access)?, between.transpose()?))
    }

    /// The flow that runs inside this node, up to its abstract destinations.
    pub fn open_callee(&self, rule: &str) -> Result<Callable> {
        let Some(callee) = &self.node.task.calls else { bail!("{rule} can't be called") };
        let nesting = self.nesting.inside(self.node, rule);
        let pipeline = Pipeline::start(self.environment, callee, &callee.main_path(), &nesting, callee.output)?;
        Ok(Callable { pipeline, output: 0 })
    }

    fn callable(&self, plan: &Arc<Plan>, members: &[usize], nesting: &Nesting, to: Port) -> Result<Callable> {
        let pipeline = Pipeline::start(self.environment, plan, members, nesting, Some(to.node))?;
        Ok(Callable { pipeline, output: to.output })
    }

    /// Makes something from the records at `port` only once, for all nodes that ask with the same `purpose`.
    pub fn share<T: Any + Send + Sync>(
        &self,
        port: Port,
        purpose: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let key = format!("{}.{} {purpose}", self.nesting.place(&self.plan.nodes[port.node]), port.output);
        if let Some(made) = self.environment.shared.lock().get(&key).and_then(|made| made.clone().downcast().ok()) {
            return Ok(made);
        }
        let made = Arc::new(make()?);
        self.environment.shared.lock().insert(key, made.clone());
        Ok(made)
    }

    /// Runs all that leads to a side input, and gives its records in order. A stop cuts it short with an error.
    pub fn read_side(&self, port: Port, mut take: impl FnMut(Batch) -> Result<()> + Send) -> Result<()> {
        let environment = self.environment;
        let members = self.plan.upstream_with_retries(port.node);
        let pipeline = Pipeline::start(environment, self.plan, &members, &self.nesting.on_side(), Some(port.node))?;
        let pause = |_| environment.control.is_stopped();
        let driver = Driver { pipeline: &pipeline, host: environment.host, pace: environment.pace(), pause: &pause };
        for station in pipeline.origins() {
            let driven = driver.drive(&mut environment.feed(&pipeline, station)?, &mut |mut harvest, _| {
                if environment.restored.is_none() {
                    let mut ledger = environment.ledger.lock();
                    ledger.enter(&pipeline, &mut harvest, environment.failure_room);
                    ledger.publish_now_and_then(environment.control, Some(0.0));
                    environment.refuse_too_many_failures(&ledger)?;
                }
                let mut wanted = harvest.tapped.into_iter().filter(|(tap, _)| *tap == Tap::Output(port.output));
                wanted.try_for_each(|(_, batch)| take(batch)).map(ControlFlow::Continue)
            })?;
            if driven == Driven::Paused {
                bail!("the run was stopped");
            }
        }
        Ok(())
    }
}
