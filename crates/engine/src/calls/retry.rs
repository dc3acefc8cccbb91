use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use flowloom_expr::{Expr, Failures, Frame, Target};
use flowloom_model::fields::{Count, PropertyPath, ShapeRef};
use flowloom_model::{Error, Fault, JsonObject, Result, SchemaRef, Type, did_you_mean};
use flowloom_records::{Batch, arrays, mix};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::exec::{Context, Operator, Setup};
use crate::explain::Account;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Input, Node, Plan, Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::site::Site;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Retry>("retry", "Retry", "rotate-ccw", Family::Route)
    .starting_as(r#"{"target": "", "retries": 3}"#);

const OWN_COUNTER: &str = ".LoopCount";
const RETRIES: Bounded = Bounded { name: "retries", least: 1, most: 10, default: 3 };
const DELAY_MS: Bounded = Bounded { name: "delay_ms", least: 0, most: 5000, default: 1000 };
/// Jitter adds up to a quarter, in so many steps that records which are due together stay a batch.
const JITTER_STEPS: u32 = 8;

/// Sends each record that reaches it back to an earlier shape, a few times. Put a filter before it that picks the
/// failures. A record with no tries left leaves by Fail.
#[derive(Deserialize, JsonSchema)]
struct Retry {
    /// The record enters this shape again, just as it first did.
    #[schemars(title = "Go back to", extend("x-widget" = "retry_target"))]
    target: ShapeRef,
    /// How often a record goes back, from 1 to 10.
    #[schemars(extend("default" = 3))]
    retries: Option<Count>,
    #[serde(default)]
    #[schemars(extend("default" = "constant"))]
    delay: Delay,
    /// In milliseconds, 5000 at most.
    #[schemars(title = "Wait", extend("default" = 1000, "x-when" = {"delay": ["constant", "exponential"]}))]
    delay_ms: Option<Count>,
    /// An integer property of the records that enter the target. Without one, they get LoopCount.
    #[schemars(title = "Count the retries in")]
    counter: Option<PropertyPath>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Delay {
    /// The record goes back at once.
    None,
    /// It waits as long each time.
    #[default]
    Constant,
    /// It waits twice as long each time, and a little more at random.
    Exponential,
}

struct Bounded {
    name: &'static str,
    least: u64,
    most: u64,
    default: u64,
}

impl Bounded {
    fn checked(&self, value: u64) -> Result<u64> {
        let Self { name, least, most, .. } = *self;
        let within = (least..=most).contains(&value).then_some(value);
        within.ok_or_else(|| Error::new(format!("{name} must be from {least} to {most}, not {value}")))
    }

    fn plan(&self, site: &mut Site<'_>, count: Option<&Count>) {
        let Some(Count(text)) = count else { return };
        site.template(self.name, text);
        if let Ok(Err(error)) = text.trim().parse().map(|value| self.checked(value)) {
            site.error("invalid_setting", self.name, format!("{error}."));
        }
    }

    fn value(&self, setup: &Setup<'_>, count: Option<&Count>) -> Result<u64> {
        count.map_or(Ok(self.default), |count| self.checked(setup.count(self.name, count)?))
    }
}

impl Shape for Retry {
    fn summary(&self) -> String {
        let retries = self.retries.as_ref().map_or_else(|| RETRIES.default.to_string(), |count| count.0.clone());
        let times = if retries == "1" { "Once".into() } else { format!("{retries} times") };
        let wait = self.delay_ms.as_ref().map_or_else(|| DELAY_MS.default.to_string(), |count| count.0.clone());
        match self.delay {
            Delay::None => format!("{times}, at once"),
            Delay::Constant => format!("{times}, {wait}\u{a0}ms apart"),
            Delay::Exponential => format!("{times}, {wait}\u{a0}ms and longer apart"),
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        RETRIES.plan(site, self.retries.as_ref());
        DELAY_MS.plan(site, self.delay_ms.as_ref());
        site.view.output_label = Some("Fail");
        let passes = Task::new(Work::Pass, site.input.clone());
        let Some(target) = self.find_target(site) else { return Some(passes) };
        let entering = site.plan.nodes[target].input.clone();
        let (scope, path) = (site.scope(&entering), self.counter.as_deref().unwrap_or(OWN_COUNTER));
        site.offer("counter", &scope);
        let count = site.compiler.property("counter", path, &scope);
        if *count.ty() != Type::Integer {
            if *count.ty() != Type::Unknown {
                site.error(
                    "type_clash",
                    "counter",
                    format!("The counter must be an integer, but {path} is {}.", count.ty()),
                );
            }
            return Some(passes);
        }
        let counter = site.compiler.target("counter", path, &entering, &Type::Integer);
        let start = move |setup: &Setup<'_>| {
            let waits = self.delay != Delay::None && setup.makes_any_calls() && !setup.options().skips_waits;
            let delay_ms = DELAY_MS.value(setup, self.delay_ms.as_ref())?;
            Ok(Arc::new(Returner {
                count: count.clone(),
                counter: counter.clone(),
                retries: RETRIES.value(setup, self.retries.as_ref())? as i64,
                wait: Duration::from_millis(if waits { delay_ms } else { 0 }),
                doubles: self.delay == Delay::Exponential,
            }) as Arc<dyn Operator>)
        };
        Some(Task { work: Work::Process(Arc::new(start)), way_back: Some(site.plan.nodes.len() - target), ..passes })
    }
}

impl Retry {
    /// Also tells the designer which targets there are to choose from.
    fn find_target(&self, site: &mut ShapeSite<'_, '_>) -> Option<usize> {
        let (name, rule) = (&*self.target, site.rule);
        let above = candidates(site.plan, &site.inputs, shapes(&rule.body));
        site.view.targets = above.iter().filter(|it| it.obstacle.is_none()).map(|it| it.id.clone()).collect();
        let exists = shapes(&rule.body).any(|shape| shape["id"] == name);
        let message = match above.into_iter().find(|candidate| candidate.id == name) {
            Some(Candidate { node, obstacle: None, .. }) => return Some(node),
            Some(Candidate { obstacle: Some(obstacle), .. }) => format!("Records can't go back to {name}: {obstacle}."),
            None if name.is_empty() => "Choose the shape that records go back to.".into(),
            None if !exists => format!("There is no shape called {name}."),
            None if site.input.incomplete => return None,
            None => format!("{name} is not upstream of this retry, so records can't go back to it."),
        };
        let meant = did_you_mean(name, site.view.targets.iter().map(String::as_str)).filter(|_| !exists);
        let fault = Fault::error("invalid_target", message).at("target").suggesting_value(meant);
        site.report(fault);
        None
    }
}

fn shapes(rule: &JsonObject) -> impl Iterator<Item = &Value> {
    rule.get("shapes").and_then(Value::as_array).into_iter().flatten()
}

struct Candidate {
    id: String,
    node: usize,
    /// Why it can't be the target.
    obstacle: Option<String>,
}

/// The shapes that lead to these inputs, the nearest first.
fn candidates<'a>(plan: &Plan, inputs: &[Input], shapes: impl Iterator<Item = &'a Value>) -> Vec<Candidate> {
    let connectors = |shape: &'a Value| {
        let count = shape["from"].as_array().map_or(shape["from"].is_string().into(), Vec::len);
        Some((shape["id"].as_str()?, count))
    };
    let connectors: BTreeMap<&str, usize> = shapes.filter_map(connectors).collect();
    let mut ahead: BTreeSet<usize> = inputs.iter().map(|input| input.from.node).collect();
    let (mut found, mut between, mut passed_a_source) = (Vec::new(), None, false);
    while let Some(index) = ahead.pop_last() {
        let node = &plan.nodes[index];
        let is_only_way = ahead.is_empty() && !passed_a_source;
        ahead.extend(node.inputs.iter().map(|input| input.from.node));
        passed_a_source |= node.inputs.is_empty();
        if !node.is_own() {
            continue;
        }
        let id = node.place.clone();
        between = between.or_else(|| match node.task.work {
            Work::Gather(_) | Work::Windowed(_) => Some(format!("{id} keeps state between records")),
            _ => node.task.multiplies.then(|| format!("{id} can make several records of one")),
        });
        let obstacle = match connectors.get(&*id).copied().unwrap_or_default() {
            0 => Some("it takes no input, and a target must have one incoming connector".into()),
            1 if !is_only_way => Some("some records reach the retry without passing it".into()),
            1 => between.clone(),
            several => Some(format!("it has {several} incoming connectors, and a target must have one")),
        };
        found.push(Candidate { id, node: index, obstacle });
    }
    found
}

/// The targets of the retries that name no counter.
pub fn counted_shapes(shapes: &[Value]) -> BTreeSet<&str> {
    let counts = |shape: &&Value| shape["kind"] == KIND.kind.name && shape["counter"].is_null();
    shapes.iter().filter(counts).filter_map(|shape| shape["target"].as_str()).collect()
}

/// Puts a hidden node before one of the [`counted_shapes`], and gives the inputs and the records that it then has.
pub fn add_counter(
    site: &mut Site<'_>,
    plan: &mut Plan,
    id: &str,
    inputs: Vec<Input>,
    input: SchemaRef,
) -> (Vec<Input>, SchemaRef) {
    if inputs.is_empty() {
        return (inputs, input);
    }
    let counter = site.compiler.target("from", OWN_COUNTER, &input, &Type::Integer);
    let output = counter.schema().clone();
    let (task, parameters) = (Task::new(Work::mapping(NewCounter(counter)), output.clone()), site.parameters.clone());
    let node =
        plan.push(Node { place: format!("/counter/{id}"), shape: None, within: None, inputs, input, parameters, task });
    (vec![Input::main_of(node)], output)
}

struct NewCounter(Target);

impl Mapping for NewCounter {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        Mapped::Changed(self.0.store(frame.record, arrays::unset(&Type::Integer, frame.record.len()), failures))
    }
}

struct Returner {
    count: Expr,
    counter: Target,
    retries: i64,
    wait: Duration,
    doubles: bool,
}

impl Returner {
    fn wait(&self, count: i64, identity: u64) -> Duration {
        if !self.doubles {
            return self.wait;
        }
        let (wait, step) = (self.wait * (1 << count.clamp(0, 9)), mix(identity, count as u64) as u32 % JITTER_STEPS);
        wait + wait * step / (4 * JITTER_STEPS)
    }
}

impl Operator for Returner {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        // Records that were sent in again past the target, by reprocessing, have no way back.
        let Some(entered) = context.as_entered(&batch) else {
            context.emit(batch);
            return Ok(());
        };
        // The count is read as the record entered, so that nothing in the loop can make it endless.
        let mut failures = Failures::new(batch.len());
        let counts = self.count.evaluate(&context.frame(&entered), &mut failures);
        let counts: Vec<i64> = counts.as_primitive::<Int64Type>().iter().map(|count| count.unwrap_or(0)).collect();
        context.explain(&batch, |_, row| {
            Account::of([match counts[row] < self.retries {
                true => format!("It goes back for retry {} of {}", counts[row] + 1, self.retries),
                false => format!("It has no retries left, after {}", counts[row]),
            }])
        });
        let raised = Int64Array::from_iter_values(counts.iter().map(|count| count.saturating_add(1)));
        let again = self.counter.store(&entered, Arc::new(raised), &mut failures);
        let mut by_wait: BTreeMap<Duration, Vec<u32>> = BTreeMap::new();
        for (row, count) in counts.iter().enumerate().filter(|(_, count)| **count < self.retries) {
            by_wait.entry(self.wait(*count, batch.ids.identities()[row])).or_default().push(row as u32);
        }
        for (wait, rows) in by_wait {
            context.tally("retried", rows.len());
            context.send_back(again.select(rows.into()).detached(), wait);
        }
        context.emit_where(0, &batch, &counts.iter().map(|count| *count >= self.retries).collect());
        Ok(())
    }
}
