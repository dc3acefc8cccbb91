//! What all the pipelines of one run share.

mod calls;
mod loading;
mod setup;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use flowloom_expr::Clock;
use flowloom_model::{Result, bail};
use flowloom_records::host::{Access, Host, ParameterTexts};
use flowloom_records::stream::StreamStart;
use parking_lot::Mutex;

pub use self::loading::set_up;
pub use self::setup::Setup;
use super::control::{Control, RunOptions};
use super::driver::{Entry, Feed, MORSEL_ROWS, Pace};
use super::ledger::Ledger;
use super::parameters::{self};
use super::pipeline::Pipeline;
use super::unsaved::Unsaved;
use crate::plan::{Node, Plan, Work};

/// Where a pipeline runs: for the run itself, for a side input, or inside a shape that calls a flow.
#[derive(Clone, Default)]
pub struct Nesting {
    caller: Option<Caller>,
    on_side: bool,
    /// How many calls deep it is.
    level: usize,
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
        let level = self.level + node.task.drawn.as_ref().map_or(0, |drawn| drawn.depth) + 1;
        Self { caller: Some(caller), level, ..self.clone() }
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
    /// Whether it reads what a stream holds, as a real-time run would, but with its writes off.
    pub replays_a_stream: bool,
    /// Whether it reads by key from a data set that it writes.
    pub reads_own_writes: bool,
    /// The states of a checkpoint, by place. Side inputs were counted before it was taken.
    pub restored: Option<HashMap<String, Vec<u8>>>,
    /// How many failures the ledger holds at most.
    pub failure_room: usize,
    /// Follows some records, for Why?.
    pub tracer: Option<Arc<crate::explain::tracer::Tracer>>,
    /// What it would have saved, where its writes are off.
    unsaved: Unsaved,
    /// The values of the outermost rule's parameters.
    outer: ParameterTexts,
    /// By the address of each rule's parameters, which the entry keeps in use.
    bound: Mutex<HashMap<usize, (Arc<flowloom_expr::Parameters>, parameters::Bound)>>,
    /// Where calls leave the run: the most records in a morsel. Otherwise the largest number.
    rows_for_calls: AtomicUsize,
    claimed: Mutex<HashSet<String>>,
    shared: super::Kept,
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
            replays_a_stream: false,
            reads_own_writes: false,
            restored: None,
            tracer: None,
            unsaved: Unsaved::default(),
            failure_room: usize::try_from(options.max_failures).unwrap_or(usize::MAX).saturating_add(1),
            outer: options.parameters.clone(),
            bound: Mutex::default(),
            rows_for_calls: usize::MAX.into(),
            claimed: Mutex::default(),
            shared: options.kept.clone().unwrap_or_default(),
        }
    }

    /// The values of the parameters of the node's rule.
    fn bind(&self, node: &crate::plan::Node) -> Result<parameters::Bound> {
        let address = Arc::as_ptr(&node.parameters).addr();
        if let Some((_, bound)) = self.bound.lock().get(&address) {
            return Ok(bound.clone());
        }
        let bound = parameters::bind(&node.parameters, &self.options.parameters, &self.outer)?;
        self.bound.lock().insert(address, (node.parameters.clone(), bound.clone()));
        Ok(bound)
    }

    /// Checks the parameters, and asks the host for all that these nodes read and write. Gives the pace to go at.
    pub fn prepare(&mut self, plan: &Arc<Plan>, members: &[usize]) -> Result<Pace> {
        parameters::refuse_unknown(plan, &self.options.parameters)?;
        if let Some(node) = plan.nodes.iter().find(|node| node.within.is_none()) {
            let bound = parameters::bind(&node.parameters, &self.options.parameters, &self.outer)?;
            self.outer = Arc::unwrap_or_clone(bound.texts);
            self.bound.get_mut().clear();
        }
        let mut accesses = Vec::new();
        self.collect_accesses(plan, members, &Nesting::default(), &mut HashSet::new(), &mut accesses)?;
        if !self.writes {
            self.unsaved = Unsaved::new(plan, members, self.options.memory_limit);
        }
        self.reads_own_writes = self.host.prepare(&accesses)?.reads_own_writes || !self.unsaved.is_empty();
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
            (_, None) => {
                let entry = if self.options.numbered_input { Entry::Drained } else { from_source };
                (Some(self.host.open_input(node.task.output())?), entry)
            }
        };
        let Some(source) = source else { bail!("{} gives no records of its own", node.place) };
        let source = self.cut_for_calls(pipeline, source);
        let mut feed = Feed { source, station, entry, position: 0, done: 0 };
        if feed.source.as_stream().is_some() {
            feed.seek(match self.real_time {
                false => StreamStart::Present,
                true if node.task.new_only && self.writes => StreamStart::Newest,
                true => StreamStart::Oldest,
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
