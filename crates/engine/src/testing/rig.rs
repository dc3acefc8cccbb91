//! The job of a test: its rule among only those that it uses, with the test's records in place of its sources.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::placement::{DEFAULT_TARGET, placement};
use flowloom_model::{Catalog, Error, Result, Rule, SchemaRef};
use flowloom_records::host::Host;
use flowloom_records::{mix, scalar_read};
use serde_json::{Value, json};

use super::harness::{self, INPUT_CLASS, TESTED};
use super::settings::{Test, USUAL_NOW, as_text};
use crate::checker::Checker;
use crate::computed::json_source;
use crate::events::{self, shapes_of};
use crate::exec::{Control, Job, RunOptions, Setup};
use crate::plan::{Node, Plan, Task, Work};
use crate::view::Preview;

pub const CLIENT: &str = "DDE_Client";
pub const TARGET: &str = "DDE_Target";
/// What the name of a target's value starts with. Unlike a run's, it reaches when rules, transforms and activities.
pub const OF_TARGET: &str = "target.";
/// The most records that a test can expect.
pub const MOST_EXPECTED: usize = 10_000;

#[derive(Clone)]
pub struct Rig {
    pub job: Job,
    /// The node that gives the input.
    pub entry: usize,
    /// The id of the tested shape, unless the rule has none.
    pub shape: Option<String>,
}

impl Rig {
    /// `class` is the test's own.
    pub fn new(checker: &Checker<'_>, subject: &Arc<Rule>, class: Option<&str>, test: &Test) -> Result<Self> {
        let is_graph = matches!(subject.rule_type(), "data_flow" | "strategy" | events::RULE_TYPE);
        let shape =
            is_graph.then(|| test.shape.clone().map_or_else(|| harness::last_shape(subject), Ok)).transpose()?;
        let around = around(subject, class.or(subject.class()), test);
        let catalog = alone(checker, subject, &around, test);
        let previewed = if is_graph { subject } else { &around[0] };
        let previewed = catalog.by_id(&previewed.id).unwrap_or(previewed);
        let plan = || Checker::new(&catalog).preview_job(previewed, shape.as_deref().unwrap_or(TESTED));
        let mut job = flowloom_model::notes::unheard(plan)?;
        let entry = entry_of(&job);
        let plan = Arc::make_mut(&mut job.plan);
        let is_read_by_key = plan.nodes.iter().flat_map(|node| &node.task.sides).any(|side| side.by_key == Some(entry));
        let Node { task, inputs, .. } = &mut plan.nodes[entry];
        inputs.clear();
        task.data_set.take_if(|_| !is_read_by_key);
        (task.work, task.endless, task.reads) = (reading(task.output(), &test.input), false, None);
        plan.primary = Some(entry);
        Ok(Self { job, entry, shape })
    }

    pub fn shown(&self) -> usize {
        self.job.shown.unwrap_or_default()
    }

    /// Of the records that are checked. For a destination they are those that reach it.
    pub fn schema(&self) -> &SchemaRef {
        let node = &self.job.plan.nodes[self.shown()];
        if node.task.is_destination { &node.input } else { node.task.output() }
    }

    pub fn input_schema(&self) -> &SchemaRef {
        self.job.plan.nodes[self.entry].task.output()
    }

    /// The same, with each task changed that reads a data set, also within called flows.
    pub fn with_sources(&self, change: &dyn Fn(&str, &mut Task)) -> Self {
        fn visit(plan: &mut Arc<Plan>, change: &dyn Fn(&str, &mut Task)) {
            for Node { task, .. } in &mut Arc::make_mut(plan).nodes {
                task.calls.iter_mut().for_each(|callee| visit(callee, change));
                if let Some(name) = task.reads.clone() {
                    change(&name, task);
                }
            }
        }
        let mut rig = self.clone();
        visit(&mut rig.job.plan, change);
        rig
    }

    /// The nodes that the tested shape needs, those of its side inputs, of retries and of its own writes included.
    fn needed(&self) -> impl Iterator<Item = &Node> {
        let plan = &self.job.plan;
        plan.needed_for(plan.upstream_with_retries(self.shown())).into_iter().map(|node| &plan.nodes[node])
    }

    /// The tasks that read a data set for the tested shape, besides those within called flows.
    pub fn sources(&self) -> impl Iterator<Item = &Task> {
        self.needed().map(|node| &node.task).filter(|task| task.reads.is_some())
    }

    pub fn calling_shapes(&self) -> Vec<String> {
        calling_shapes(self.needed())
    }

    /// Whether the order of the checked records is promised. It is open between united paths, between the keys of an
    /// event strategy and after a retry.
    pub fn is_ordered(&self) -> bool {
        fn is_ordered(plan: &Plan, last: usize) -> bool {
            let mut sorted = true;
            for node in plan.upstream_of(last).into_iter().map(|index| &plan.nodes[index]) {
                let flow = node.task.calls.as_ref().filter(|callee| callee.primary.is_some());
                let is_mixed_inside = flow.is_some_and(|flow| flow.output.is_some_and(|end| !is_ordered(flow, end)));
                if matches!(node.task.work, Work::Windowed(_)) || plan.is_retried(node) {
                    return false;
                }
                sorted =
                    matches!(node.task.work, Work::Gather(_)) || (sorted && node.inputs.len() < 2 && !is_mixed_inside);
            }
            sorted
        }
        is_ordered(&self.job.plan, self.shown())
    }

    pub fn options(&self, test: &Test) -> Result<RunOptions> {
        let seed = test.seed.unwrap_or_default();
        let is_parameter =
            |name: &str| !name.starts_with("env.") && !name.starts_with(OF_TARGET) && ![CLIENT, TARGET].contains(&name);
        let values = test.parameter_values.iter().filter(|(name, _)| is_parameter(name));
        Ok(RunOptions {
            parameters: values.map(|(name, value)| (name.clone(), as_text(value))).collect(),
            now: now_of(test).map_err(Error::new)?,
            fixed_clock: true,
            seed,
            nonce: mix(seed, 0),
            threads: Some(1),
            live_calls: self.calling_shapes().into_iter().filter(|id| !test.calls_off.contains(id)).collect(),
            ..RunOptions::default()
        })
    }

    pub fn run(&self, host: &dyn Host, options: &RunOptions, control: &Control) -> Result<Preview> {
        let preview = self.job.preview(host, options, control, 0, MOST_EXPECTED + 1)?;
        if preview.cancelled {
            flowloom_model::bail!("it was cancelled");
        }
        if !preview.complete {
            flowloom_model::bail!("a test can expect {MOST_EXPECTED} records at most, and this input gives more");
        }
        Ok(preview)
    }
}

pub fn now_of(test: &Test) -> Result<i64, String> {
    let now = test.now.as_deref().unwrap_or(USUAL_NOW);
    scalar_read::datetime(now, chrono_tz::UTC).ok_or_else(|| format!("{now} is not a time, such as {USUAL_NOW}"))
}

/// The source shape above the shown one. A report or a flow that it reads is a part of it.
pub fn entry_of(job: &Job) -> usize {
    let first = job.plan.upstream_of(job.shown.unwrap_or_default())[0];
    let shape = job.plan.nodes[first].shape.as_ref();
    let is_own_source = |node: &Node| node.is_own() && Some(&node.place) == shape && node.task.calls.is_none();
    job.plan.nodes.iter().position(is_own_source).unwrap_or(first)
}

pub fn reading(schema: &SchemaRef, records: &[Value]) -> Work {
    let (schema, records) = (schema.clone(), records.iter().map(Value::to_string).collect::<Arc<[String]>>());
    Work::Read(Arc::new(move |_: &Setup<'_>| Ok(json_source(schema.clone(), records.clone()))))
}

/// The ids of an event strategy's lookups, each with its class.
pub fn lookups_of(rule: &Rule) -> impl Iterator<Item = (&str, &str)> {
    let lookups = shapes_of(rule).iter().filter(|shape| shape["kind"] == "lookup");
    lookups.filter_map(|shape| Some((shape["id"].as_str()?, shape["class"].as_str()?)))
}

/// A flow that uses the rule, and then what that flow needs. A flow needs none.
fn around(subject: &Rule, class: Option<&str>, test: &Test) -> Vec<Arc<Rule>> {
    if subject.rule_type() == "data_flow" {
        return Vec::new();
    }
    let input = json!({"type": "class", "name": INPUT_CLASS, "extends": class, "properties": test.properties});
    let (mut rules, mut sources) = (vec![harness::rule(input)], Vec::new());
    let mut shape = json!({"kind": subject.rule_type(), "rule": subject.name()});
    if let Some(key) = &test.retrieve_by {
        shape["retrieve_by"] = key.0.clone().into();
    }
    for (index, (lookup, class)) in lookups_of(subject).enumerate() {
        let (name, source) = (harness::static_data(lookup), format!("static{index}"));
        let stand_in = test.stand_ins.iter().find(|stand_in| stand_in.lookup.as_deref() == Some(lookup));
        let records = stand_in.map_or(&[][..], |stand_in| &stand_in.records);
        let data_set = json!({"type": "data_set", "name": name, "class": class, "kind": "inline", "records": records});
        rules.push(harness::rule(data_set));
        sources.push(json!({"id": source, "kind": "source", "data_set": name}));
        shape["static_data"][lookup] = source.into();
    }
    let class = class.filter(|_| test.properties.is_empty()).unwrap_or(INPUT_CLASS);
    rules.insert(0, harness::flow(class, shape, sources));
    rules
}

/// What an export of the test would hold, in a place that depends on nothing but the test.
fn alone(checker: &Checker<'_>, subject: &Arc<Rule>, around: &[Arc<Rule>], test: &Test) -> Catalog {
    let catalog = checker.catalog;
    let class = around.get(1).and_then(|class| catalog.resolve("class", class.text("extends")?, None));
    let types = test.properties.values().filter_map(|name| catalog.parse_type(name, "").ok());
    let added = flowloom_model::Schema::new(None, types.map(|ty| flowloom_model::Field::new("", ty)).collect());
    let embedded = crate::rules::classes_in(&added).filter_map(|name| catalog.resolve("class", name, None));
    let roots = [subject].into_iter().chain(class).chain(embedded);
    let settings = checker.project_rules().iter().cloned();
    let used = roots.flat_map(|root| checker.uses(root)).chain(settings);
    let used: BTreeMap<String, Arc<Rule>> = used.map(|rule| (rule.id.clone(), rule)).collect();
    let plain = |rule: &Arc<Rule>| match rule.rule_type() {
        "project" => harness::without(rule, "client"),
        // They would be preferred to what the harness feeds the rule.
        _ => harness::without(rule, SAMPLES_KEY),
    };
    let value = |name: &str, usual: &str| test.parameter_values.get(name).map_or_else(|| usual.into(), as_text);
    let of_target = test.parameter_values.iter();
    let of_target = of_target.filter_map(|(name, value)| Some((name.strip_prefix(OF_TARGET)?.into(), as_text(value))));
    let place = placement(&value(CLIENT, "test"), &value(TARGET, DEFAULT_TARGET), &of_target.collect());
    Catalog::new(around.iter().cloned().chain(used.values().map(plain)).chain([place]).collect())
}

/// The shapes that call a service or a rule, themselves or through a sub flow.
pub fn calling_shapes<'a>(nodes: impl Iterator<Item = &'a Node>) -> Vec<String> {
    fn calls(node: &Node) -> bool {
        node.task.outgoing.is_some() || node.task.calls.iter().flat_map(|plan| &plan.nodes).any(calls)
    }
    let mut shapes: Vec<String> = nodes.filter(|node| calls(node)).filter_map(|node| node.shape.clone()).collect();
    shapes.dedup();
    shapes
}
