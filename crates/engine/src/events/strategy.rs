//! A strategy as one flow uses it: its shapes planned for that flow's records, and its lookups bound to static data.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use flowloom_expr::{Failures, Frame, Parameters};
use flowloom_model::Result;

use super::bench::StopReason;
use super::follow::Followed;
use super::round::{Events, Round, Stage};
use super::running::Detector;
use super::shapes::entry::Entry;
use super::trial::Observer;
use crate::exec::{Operator, Setup};
use crate::mapping::{Mapped, Mapping};
use crate::matching::Matching;
use crate::plan::{Node, Plan, Task, Work};

/// Makes a shape's running form, with no state yet.
pub type Maker = Box<dyn Fn() -> Box<dyn Stage> + Send + Sync>;

/// A planned shape of an event strategy.
pub trait Part: Any + Send + Sync {
    /// There is nothing to make for a shape whose output comes from elsewhere.
    fn start(self: Arc<Self>, _strategy: &Strategy, _node: usize, _setup: &Setup<'_>) -> Result<Option<Maker>> {
        Ok(None)
    }

    /// Why an event that went in has not come out, unless the running shape says more.
    fn holds_back(&self) -> Option<(StopReason, String)> {
        None
    }

    /// Why it treats the frame's one event as it does.
    fn explain(&self, _frame: &Frame<'_>) -> Vec<String> {
        Vec::new()
    }

    /// Whether it can pass an event on in a later step than the event's own.
    fn delays(&self) -> bool {
        false
    }
}

pub fn maker<S: Stage + 'static>(make: impl Fn() -> S + Send + Sync + 'static) -> Result<Option<Maker>> {
    Ok(Some(Box::new(move || Box::new(make()))))
}

pub fn any_part(node: &Node) -> Option<&Arc<dyn Part>> {
    if let Work::Event(part) = &node.task.work { Some(part) } else { None }
}

pub fn part_of<T: Part>(node: &Node) -> Option<Arc<T>> {
    (any_part(node)?.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
}

#[derive(Clone)]
pub struct Strategy {
    pub name: String,
    pub plan: Plan,
    pub entry: Arc<Entry>,
    /// The nodes that run, in order. The first is the entry, and the last gives the output.
    pub members: Vec<usize>,
    /// By the lookup's node.
    pub static_data: HashMap<usize, Matching>,
    pub observer: Option<Arc<Observer>>,
}

impl Strategy {
    /// The strategy as far as the node `end`.
    pub fn new(name: &str, plan: Plan, end: usize) -> Option<Self> {
        let members = plan.needed_for([end]);
        let entry = part_of(&plan.nodes[members[0]])?;
        Some(Self { name: name.into(), plan, entry, members, static_data: HashMap::new(), observer: None })
    }

    pub fn end(&self) -> usize {
        self.members[self.members.len() - 1]
    }

    pub fn parameters(&self) -> &Parameters {
        &self.plan.nodes[self.end()].parameters
    }

    pub fn parts<T: Part>(&self) -> impl Iterator<Item = (usize, Arc<T>)> {
        self.members.iter().filter_map(|node| Some((*node, part_of(&self.plan.nodes[*node])?)))
    }

    /// Whether each event reaches the node in its own step. Only then does the clock say what it no longer needs.
    pub fn is_punctual_at(&self, node: usize) -> bool {
        let above = self.plan.needed_for(self.plan.nodes[node].inputs.iter().map(|input| input.from.node));
        !above.iter().filter_map(|index| any_part(&self.plan.nodes[*index])).any(|part| part.delays())
    }

    /// What runs it in a flow.
    pub fn into_task(self) -> Task {
        let output = self.plan.nodes[self.end()].task.output().clone();
        let nodes = || self.members.iter().map(|node| &self.plan.nodes[*node]);
        let is_changed = |name: &&str| nodes().any(|node| node.task.changed.iter().any(|changed| changed == name));
        let changed = output.names().filter(is_changed).map(Into::into).collect();
        let sides = self.members.iter().filter_map(|node| self.static_data.get(node)).map(Matching::side).collect();
        let (entry, parameters, strategy) = (Some(self.entry.clone()), self.parameters().clone(), Arc::new(self));
        let start = move |setup: &Setup<'_>| match setup.post() {
            Some(post) => Ok(Arc::new(Followed::start(&strategy, post, setup)?) as Arc<dyn Operator>),
            None => Ok(Arc::new(Detector::start(strategy.clone(), setup)?) as Arc<dyn Operator>),
        };
        Task {
            sides,
            entry,
            ..Task::new(Work::Windowed(Arc::new(start)), output).changing(changed).taking(&parameters, &[])
        }
    }

    pub fn makers(&self, setup: &Setup<'_>) -> Result<Vec<(usize, Maker)>> {
        let mut makers = Vec::new();
        for &node in &self.members {
            let make = match &self.plan.nodes[node].task.work {
                Work::Event(part) => part.clone().start(self, node, setup)?,
                Work::Map(start) => {
                    let mapping = start(setup)?;
                    maker(move || Change(Some(mapping.clone())))?
                }
                _ => maker(|| Change(None))?,
            };
            makers.extend(make.map(|make| (node, make)));
        }
        Ok(makers)
    }
}

/// Runs a mapping of a data flow, or hands events on as they are.
pub struct Change(pub Option<Arc<dyn Mapping>>);

impl Stage for Change {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let Some(mapping) = self.0.as_ref().filter(|_| !input.is_empty()) else { return Ok(input) };
        let mut failures = Failures::new(input.len());
        let Mapped::Changed(changed) = mapping.apply(&round.frame(&input.batch), &mut failures) else {
            flowloom_model::bail!("only shapes that keep each event can be shared with an event strategy")
        };
        Ok(round.survivors(&input, &failures, input.with_batch(changed)))
    }
}
