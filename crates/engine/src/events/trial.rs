//! Runs a strategy by itself, for a preview of one of its shapes and for the test bench.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flowloom_expr::{Compiler, Parameters};
use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::{Error, Result, Rule, SchemaRef, bail};
use flowloom_records::host::Host;
use parking_lot::Mutex;
use serde_json::Value;

use super::bench::{Bench, BenchEvent, BenchRequest, MAX_BENCH_EVENTS, Stop, StopReason};
use super::call::{bind, shapes_of};
use super::shapes::lookup::LookupPlan;
use super::strategy::Strategy;
use super::trace::{MOST_EMITTED, Trace, sentence};
use super::{GRAPH, RULE_TYPE, unite_emits};
use crate::checker::{Checked, Checker, Focus};
use crate::computed::{self, decode_json};
use crate::exec::{Control, Job, RunOptions, Setup};
use crate::graph::{self, Given};
use crate::plan::{Input, Node, Plan, Port, Task, Work};
use crate::site::Site;
use crate::view::{Preview, RecordView};

const DEFAULT_BENCH_EVENTS: usize = 200;

/// Watches a strategy that runs by itself.
#[derive(Default)]
pub struct Observer {
    pub(super) trace: Mutex<Trace>,
    follows_events: bool,
    pub(super) keeps_windows_open: bool,
}

impl Observer {
    pub(super) fn following_events() -> Self {
        Self { follows_events: true, ..Self::default() }
    }

    /// Gives whether each event is followed.
    pub(super) fn start(&self, strategy: &Strategy) -> bool {
        *self.trace.lock() = Trace::new(strategy, self.follows_events);
        self.follows_events
    }

    /// Turns a preview of the strategy as a whole into one of its last shape.
    pub fn complete(&self, preview: &mut Preview) {
        let trace = self.trace.lock();
        preview.counts = trace.counts();
        preview.input = (preview.counts.len() > 1).then(|| trace.input.clone());
        if !trace.otherwise.schema.properties.is_empty() {
            preview.other_outputs.insert("otherwise".into(), trace.otherwise.clone());
        }
        preview.failed.retain(|failed| !failed.shape.is_empty());
        preview.failed.extend(trace.failed.iter().cloned());
    }
}

fn samples_of(rule: &Rule) -> Vec<String> {
    rule.body.get(SAMPLES_KEY).and_then(Value::as_array).into_iter().flatten().map(Value::to_string).collect()
}

fn reading(schema: &SchemaRef, records: Vec<String>) -> Task {
    let (output, schema, records) = (schema.clone(), schema.clone(), Arc::<[String]>::from(records));
    let open = move |_: &Setup<'_>| Ok(computed::json_source(schema.clone(), records.clone()));
    Task::new(Work::Read(Arc::new(open)), output)
}

/// A flow that uses a strategy, and its shape that does.
#[derive(Clone, Copy)]
struct User<'a> {
    flow: &'a Arc<Rule>,
    shape: &'a Value,
}

/// Those that are likeliest to give it events come first.
fn users<'a>(checker: &Checker<'a>, rule: &Rule) -> Vec<User<'a>> {
    let flows = checker.catalog.rules().iter().filter(|flow| flow.rule_type() == "data_flow");
    let user = |flow: &'a Arc<Rule>| {
        let opens_it = |id: &Value| {
            let checked = checker.checked(flow);
            checked.analysis.shapes.iter().any(|view| *id == *view.id && view.opens.as_ref() == Some(&rule.id))
        };
        let uses_it =
            |shape: &&Value| shape["kind"] == RULE_TYPE && shape["rule"] == rule.name() && opens_it(&shape["id"]);
        shapes_of(flow).iter().find(uses_it).map(|shape| User { flow, shape })
    };
    let mut users: Vec<_> = flows.filter(|flow| checker.may_feed(flow, rule)).filter_map(user).collect();
    users.sort_by_cached_key(|user| checker.supply(user.flow, user.shape["id"].as_str().unwrap_or_default()));
    users
}

/// A plan around one strategy: that of a flow that uses it, if there is one, and what is added for the trial.
struct Rig<'c, 'a> {
    checker: &'c Checker<'a>,
    rule: &'c Arc<Rule>,
    parameters: Arc<Parameters>,
    user: Option<User<'a>>,
    plan: Plan,
}

impl<'c, 'a> Rig<'c, 'a> {
    fn new(checker: &'c Checker<'a>, rule: &'c Arc<Rule>) -> Self {
        Self::within(checker, rule, users(checker, rule).first().copied())
    }

    fn within(checker: &'c Checker<'a>, rule: &'c Arc<Rule>, user: Option<User<'a>>) -> Self {
        let plan = user.as_ref().and_then(|user| checker.checked(user.flow).plan.clone());
        let mut plan = plan.map(Arc::unwrap_or_clone).unwrap_or_default();
        for node in plan.nodes.iter_mut().filter(|node| matches!(node.task.work, Work::Input)) {
            node.task = reading(node.task.output(), user.iter().flat_map(|user| samples_of(user.flow)).collect());
        }
        Self { checker, rule, parameters: Arc::new(Compiler::new(checker.catalog, "").parameters(rule)), user, plan }
    }

    fn push(&mut self, shape: Option<&str>, inputs: Vec<Input>, input: SchemaRef, task: Task) -> Port {
        let (place, shape) = (format!("/{}", self.plan.nodes.len()), shape.map(Into::into));
        let node = Node { place, shape, within: None, inputs, input, parameters: self.parameters.clone(), task };
        Port { node: self.plan.push(node), output: 0 }
    }

    fn source(&mut self, name: &str, task: Task) -> Port {
        self.push(Some(name), Vec::new(), flowloom_model::Schema::empty(), task)
    }

    fn data_set(&mut self, name: &str) -> Result<Port> {
        let rule =
            self.checker.catalog.require("data_set", name, None, "").map_err(|fault| Error::new(fault.message))?;
        let task = self.checker.job(rule)?.plan.nodes[0].task.clone();
        Ok(self.source(name, task))
    }

    /// The output of the flow that a setting of its shape names. Errors above it refuse.
    fn in_flow(&self, flow: &Arc<Rule>, link: &str) -> Result<Port> {
        let checked = self.checker.checked(flow);
        let (id, output) = link.rsplit_once('.').filter(|_| checked.node_of(link).is_none()).unwrap_or((link, ""));
        let node = self.checker.preview_job(flow, id)?.shown.unwrap_or_default();
        let output = self.plan.nodes[node].task.outputs.iter().position(|(name, _)| *name == output);
        Ok(Port { node, output: output.ok_or_else(|| Error::new(format!("{} has no output {link}", flow.name())))? })
    }

    /// What the flow feeds the strategy.
    fn feed(&mut self) -> Result<Port> {
        let Some(User { flow, shape }) = self.user else {
            bail!("{} has no events to try yet. Give it sample events, or use it in a data flow", self.rule.name())
        };
        let links = shape["from"].as_array().map_or(std::slice::from_ref(&shape["from"]), Vec::as_slice);
        let ports = links.iter().filter_map(Value::as_str).map(|link| self.in_flow(flow, link).map(Some));
        let ports: Vec<Option<Port>> = ports.collect::<Result<_>>()?;
        let mut faults = Vec::new();
        let (inputs, input) = graph::unite(&self.plan, &ports, &mut faults);
        if ports.is_empty() || !faults.is_empty() {
            bail!("{} does not feed {} any records yet", flow.name(), self.rule.name());
        }
        Ok(self.push(None, inputs, input.clone(), Task::new(Work::Pass, input)))
    }

    /// The properties of events that are typed in.
    fn class(&mut self) -> Result<SchemaRef> {
        match self.rule.class().and_then(|class| self.checker.catalog.class(class)) {
            Some(class) => Ok(class.schema.clone()),
            None if self.user.is_some() => self.feed().map(|feed| self.plan.schema_at(feed).clone()),
            None => bail!("{} needs a class that it applies to, to say what its events look like", self.rule.name()),
        }
    }

    fn job(&self, shown: Port, observer: Option<Arc<Observer>>) -> Job {
        let mut plan = self.plan.clone();
        plan.primary = Some(plan.upstream_of(shown.node)[0]);
        Job {
            is_sound: false,
            plan: Arc::new(plan),
            shapes: vec![self.rule.name().into()],
            shown: Some(shown.node),
            observer,
        }
    }

    /// Runs the strategy on `feed` as far as a shape or, without one, its Emit shapes.
    fn run(
        mut self,
        feed: Port,
        shape: Option<&str>,
        data_sets: &BTreeMap<String, String>,
        observer: Observer,
    ) -> Result<Job> {
        let (input, mut checked) = (self.plan.schema_at(feed).clone(), Checked::default());
        let mut site = Site::new(self.checker, self.rule, &self.parameters, "", false);
        let given = Given { record: Some(input.clone()), ..Given::default() };
        let mut plan = graph::plan(&mut site, &GRAPH, &given, Focus::Nothing, &mut checked);
        let ends = match shape {
            Some(id) => plan.nodes.iter().position(|node| node.place == id).into_iter().collect(),
            None => plan.destinations.clone(),
        };
        for end in &ends {
            self.checker.refuse_above(self.rule, &checked, &plan.nodes[*end].place)?;
        }
        plan.destinations = ends;
        let (end, clashes) =
            unite_emits(&mut plan).ok_or_else(|| Error::new(format!("{} has no such shape", self.rule.name())))?;
        if let Some((_, clash)) = clashes.first() {
            bail!("{}", clash.message);
        }
        let (shown, observer) = (plan.nodes[end].task.changed.clone(), Arc::new(observer));
        let mut strategy =
            Strategy::new(self.rule.name(), plan, end).ok_or_else(|| Error::new("no events reach this shape"))?;
        let mut static_data = HashMap::new();
        for (node, lookup) in strategy.parts::<LookupPlan>() {
            let id = &strategy.plan.nodes[node].place;
            let in_flow =
                self.user.as_ref().and_then(|user| Some((user.flow, user.shape["static_data"][id].as_str()?)));
            let from = match (data_sets.get(id), in_flow) {
                (Some(name), _) => self.data_set(name)?,
                (None, Some((flow, link))) => self.in_flow(flow, link)?,
                (None, None) => bail!(
                    "the lookup {id} has no static data yet. Choose a data set for it, here or in a flow that uses {}",
                    self.rule.name()
                ),
            };
            let bound = bind(&mut self.plan, from, &lookup, &format!("/static_data/{id}"));
            static_data
                .insert(node, bound.map_err(|fault| Error::new(fault.message).within(format!("the lookup {id}")))?);
        }
        (strategy.static_data, strategy.observer) = (static_data, Some(observer.clone()));
        let task = strategy.into_task().changing(shown);
        let shown = self.push(None, vec![Input { from: feed, widening: None }], input, task);
        Ok(self.job(shown, Some(observer)))
    }
}

/// On the strategy's samples or, without any, on what a flow feeds it. Without a shape, it runs whole.
pub fn preview_job(checker: &Checker<'_>, rule: &Arc<Rule>, shape: Option<&str>) -> Result<Job> {
    let (mut rig, samples) = (Rig::new(checker, rule), samples_of(rule));
    let feed = if samples.is_empty() {
        rig.feed()?
    } else {
        let task = reading(&rig.class()?, samples);
        rig.source("samples", task)
    };
    rig.run(feed, shape, &BTreeMap::new(), Observer::default())
}

impl Checker<'_> {
    /// Follows each of some events through a strategy. `new_host` gives a host that writes nothing, for each reading.
    pub fn bench<H: Host>(
        &self,
        rule: &Arc<Rule>,
        request: BenchRequest,
        new_host: impl Fn() -> Result<H>,
        options: &RunOptions,
        control: &Control,
    ) -> Result<Bench> {
        if rule.rule_type() != RULE_TYPE {
            bail!("{} is not an event strategy", rule.name());
        }
        crate::checker::refuse(rule, self.checked(rule).errors())?;
        let (mut rig, samples) = (Rig::new(self, rule), samples_of(rule));
        let limit = request.limit.unwrap_or(DEFAULT_BENCH_EVENTS);
        let first_of = |rig: &Rig<'_, '_>, feed: Port| -> Result<_> {
            let preview =
                rig.job(feed, None).preview(&new_host()?, options, control, 0, limit.min(MAX_BENCH_EVENTS + 1))?;
            Ok((rig.plan.schema_at(feed).clone(), preview.output.records))
        };
        let (origin, (schema, records)) = match (request.events, request.data_set) {
            (Some(events), _) => ("the events given".into(), (rig.class()?, events)),
            (_, Some(name)) => {
                (format!("the data set {name}"), rig.data_set(&name).and_then(|feed| first_of(&rig, feed))?)
            }
            _ if !samples.is_empty() => ("its samples".into(), (rig.class()?, samples)),
            _ => {
                let mut taken = rig.feed().and_then(|feed| first_of(&rig, feed));
                let has_events = |taken: &Result<(_, Vec<_>)>| taken.as_ref().is_ok_and(|(_, all)| !all.is_empty());
                for user in users(self, rule).into_iter().skip(1) {
                    if has_events(&taken) {
                        break;
                    }
                    let mut other = Rig::within(self, rule, Some(user));
                    let given = other.feed().and_then(|feed| first_of(&other, feed));
                    if has_events(&given) {
                        (rig, taken) = (other, given);
                    }
                }
                (format!("the flow {}", rig.user.as_ref().map_or("", |user| user.flow.name())), taken?)
            }
        };
        if records.len() > MAX_BENCH_EVENTS {
            bail!("the test bench takes {MAX_BENCH_EVENTS} events at most");
        }
        let mut events: Vec<BenchEvent> =
            records.iter().map(|record| BenchEvent { record: record.clone(), ..BenchEvent::default() }).collect();
        let entry =
            shapes_of(rule).iter().find(|shape| shape["kind"] == "events").and_then(|shape| shape["id"].as_str());
        for failed in decode_json(&schema, records.iter()).failures {
            let (shape, why) =
                (entry.unwrap_or_default().into(), format!("It can't be read. {}", sentence(&failed.message)));
            events[failed.index].stops.push(Stop { shape, reason: StopReason::Failed, why, other: None });
        }
        let feed = rig.source("events", reading(&schema, records));
        let observer = Observer {
            follows_events: true,
            keeps_windows_open: request.keep_open == Some(true),
            ..Observer::default()
        };
        let job = rig.run(feed, None, &request.static_data.unwrap_or_default(), observer)?;
        let preview = job.preview(&new_host()?, options, control, MOST_EMITTED, 0)?;
        let mut bench = Bench {
            origin,
            schema: RecordView::of(&schema),
            emitted_schema: preview.output.schema,
            events,
            ..Bench::default()
        };
        job.observer.iter().for_each(|observer| observer.trace.lock().describe(&mut bench));
        bench.complete &= preview.complete;
        Ok(bench)
    }
}
