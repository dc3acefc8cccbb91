//! What a node may ask while it starts.

use super::{Environment, Nesting};
use crate::data_sets::inner_names::Relabelling;
use crate::exec::control::RunOptions;
use crate::exec::driver::{Driven, Driver};
use crate::exec::parameters::{self, Bound};
use crate::exec::pipeline::{Callable, Pipeline, Tap};
use crate::explain::tracer::Post;
use crate::plan::{Node, Plan, Port};
use flowloom_expr::Clock;
use flowloom_model::data_set::WriteOptions;
use flowloom_model::fields::Count;
use flowloom_model::{Error, Result, bail};
use flowloom_records::Batch;
use flowloom_records::host::{Access, AccessMode, Host};
use flowloom_records::stream::{Lookup, Sink, Source};
use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;

/// One node, about to start.
pub struct Setup<'a> {
    pub(super) environment: &'a Environment<'a>,
    pub(super) plan: &'a Arc<Plan>,
    pub(super) node: &'a Node,
    pub(super) nesting: &'a Nesting,
    pub(super) bound: Bound,
}

impl<'a> Setup<'a> {
    pub(in crate::exec) fn new(
        environment: &'a Environment<'a>,
        plan: &'a Arc<Plan>,
        index: usize,
        nesting: &'a Nesting,
    ) -> Result<Self> {
        let node = &plan.nodes[index];
        let bound = environment.bind(node)?;
        Ok(Self { environment, plan, node, nesting, bound })
    }

    /// The same node with a data set's parameters, whose defaults the rule that uses it overrides.
    pub fn with_defaults(&self, declared: &flowloom_expr::Parameters) -> Result<Self> {
        Ok(Self { bound: parameters::bind(declared, &self.bound.texts, &self.bound.texts)?, ..*self })
    }

    /// Where the node reports on the records that are followed, if any are.
    pub fn post(&self) -> Option<Post> {
        let tracer = self.environment.tracer.as_ref().filter(|_| !self.nesting.on_side)?;
        Some(Post::new(tracer, self.plan, self.node, self.place(), self.nesting.level))
    }

    pub fn options(&self) -> &RunOptions {
        self.environment.options
    }

    /// The bytes that this node may hold. Half of the limit is left for morsels under way and for copying.
    pub fn memory_share(&self) -> usize {
        let holds = |node: &&Node| !node.task.sides.is_empty() || node.holds_records();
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

    /// Whether its records are judged as in a real-time run, which a look at a stream's records stands for.
    pub fn stands_for_real_time(&self) -> bool {
        self.environment.real_time || self.environment.replays_a_stream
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

    pub(super) fn access(&self, by_key: bool) -> Result<Option<Access>> {
        self.node.task.data_set.as_ref().map_or(Ok(None), |used| self.access_to(used, by_key))
    }

    pub(super) fn helper_access(&self, writes: bool) -> Result<Option<Access>> {
        let helper = self.node.task.helpers.iter().find(|used| used.write.is_some() == writes);
        helper.map_or(Ok(None), |used| self.access_to(used, true))
    }

    /// The built-in data set that the node reads by key, if it has one.
    pub fn open_helper_lookup(&self) -> Result<Option<Arc<dyn Lookup>>> {
        let Some(used) = self.node.task.helpers.iter().find(|used| used.write.is_none()) else { return Ok(None) };
        let stored = self.access_to(used, true)?.map(|access| self.host().open_lookup(&access)).transpose()?;
        Ok(stored.map(|stored| self.environment.unsaved.laid_over(used, stored)))
    }

    /// The one that it writes, unless writes are off.
    pub fn open_helper_sink(&self) -> Result<Option<Arc<dyn Sink>>> {
        self.helper_access(true)?.map(|access| self.held_sink(&access)).transpose()
    }

    pub fn writes(&self) -> bool {
        self.environment.writes && !self.nesting.on_side
    }

    /// Whether its writes are off, but kept for reads by key.
    pub fn keeps_unsaved(&self) -> bool {
        !self.environment.unsaved.is_empty() && !self.nesting.on_side
    }

    /// Whether the node is in a flow that runs inside another's node.
    pub fn is_called(&self) -> bool {
        self.nesting.is_called()
    }

    /// Starts a node of the plan that this node calls.
    pub fn inside<T>(&self, plan: &Arc<Plan>, index: usize, start: impl FnOnce(&Setup<'_>) -> Result<T>) -> Result<T> {
        start(&Setup::new(self.environment, plan, index, &self.nesting.inside(self.node, ""))?)
    }

    pub(super) fn access_to(&self, used: &crate::plan::DataSetUse, by_key: bool) -> Result<Option<Access>> {
        let parameters = self.with_defaults(&used.parameters)?.bound.texts;
        let data_set = used.as_stored.as_ref().unwrap_or(&used.data_set).clone();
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
                let stored = used.as_stored.as_ref().and_then(|stored| stored.schema.as_ref());
                AccessMode::Write { schema: stored.unwrap_or(&write.schema).clone(), options }
            }
            None if by_key => AccessMode::Lookup,
            None => AccessMode::Scan,
        };
        Ok(Some(Access { place: self.nesting.place(self.node), data_set, parameters, mode }))
    }

    pub(super) fn read_access(&self, by_key: bool) -> Result<Access> {
        self.access(by_key)?.ok_or_else(|| Error::new(format!("{} reads no data set", self.node.place)))
    }

    pub fn open_source(&self) -> Result<Box<dyn Source>> {
        let source = self.host().open_source(&self.read_access(false)?)?;
        Ok(match self.relabelled() {
            Some((own, _)) => Box::new(Relabelling(source, own)),
            None => source,
        })
    }

    /// The schema of the node's data set and the one in which it is stored, where the two differ.
    fn relabelled(&self) -> Option<(flowloom_model::SchemaRef, flowloom_model::SchemaRef)> {
        let used = self.node.task.data_set.as_ref()?;
        used.as_stored.as_ref()?.schema.clone().and_then(|stored| Some((used.data_set.schema.clone()?, stored)))
    }

    /// The whole of the node's one file, such as a model.
    pub fn read_file(&self, most_bytes: u64) -> Result<Vec<u8>> {
        self.host().read_file(&self.read_access(false)?, most_bytes)
    }

    /// There is none where writes are off, unless they are read back.
    pub fn open_sink(&self) -> Result<Option<Arc<dyn Sink>>> {
        if self.keeps_unsaved() {
            let sink = self.node.task.data_set.as_ref().and_then(|used| self.environment.unsaved.sink(used));
            return Ok(sink.map(|sink| self.holder().around(sink)));
        }
        let sink = self.access(false)?.map(|access| self.held_sink(&access)).transpose()?;
        Ok(match (sink, self.relabelled()) {
            (Some(sink), Some((_, stored))) => Some(Arc::new(Relabelling(sink, stored))),
            (sink, _) => sink,
        })
    }

    /// The data set at the node `source`, and the shapes between it and `to`, if there are any.
    pub fn open_lookup(&self, source: usize, to: Port) -> Result<(Arc<dyn Lookup>, Option<Callable>)> {
        let of_source = Setup::new(self.environment, self.plan, source, self.nesting)?;
        let mut lookup = self.host().open_lookup(&of_source.read_access(true)?)?;
        if let Some((own, _)) = of_source.relabelled() {
            lookup = Arc::new(Relabelling(lookup, own));
        }
        if let Some(used) = &of_source.node.task.data_set {
            lookup = self.environment.unsaved.laid_over(used, lookup);
        }
        let between = (to.node != source)
            .then(|| self.callable(self.plan, &self.plan.upstream_of(to.node), &self.nesting.on_side(), to));
        Ok((lookup, between.transpose()?))
    }

    /// The flow that runs inside this node, up to its abstract destinations.
    pub fn open_callee(&self, rule: &str) -> Result<Callable> {
        let Some(callee) = &self.node.task.calls else { bail!("{rule} can't be called") };
        let nesting = self.nesting.inside(self.node, rule);
        let pipeline = Pipeline::start(self.environment, callee, &callee.main_path(), &nesting, callee.output)?;
        Ok(Callable { pipeline, output: 0 })
    }

    pub(super) fn callable(
        &self,
        plan: &Arc<Plan>,
        members: &[usize],
        nesting: &Nesting,
        to: Port,
    ) -> Result<Callable> {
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
        self.once(key, make)
    }

    /// Makes something only once for each key, also across the runs that share what they keep.
    pub fn once<T: Any + Send + Sync>(&self, key: String, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(made) = self.environment.shared.0.lock().get(&key).and_then(|made| made.clone().downcast().ok()) {
            return Ok(made);
        }
        let made = Arc::new(make()?);
        self.environment.shared.0.lock().insert(key, made.clone());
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
