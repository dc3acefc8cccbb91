//! Flows that a program applies to its own records, time and again, and perhaps on many machines at once.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use flowloom_model::{Result, Schema, SchemaRef, Type, bail};
use flowloom_records::arrays;
use flowloom_records::host::{FailedRecord, Host};
use parking_lot::Mutex;

use super::control::{Control, RunOptions};
use super::driver::guarded;
use super::environment::{Environment, Nesting};
use super::job::Job;
use super::ledger::Ledger;
use super::pipeline::Pipeline;
use crate::events::Entry;
use crate::plan::{Node, Plan, Work};

/// The indexes and models that shapes make when they start. Runs may share them while their parameters are the same.
#[derive(Debug, Clone, Default)]
pub struct Kept(pub(super) Arc<Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>>);

type Path = Vec<Arc<str>>;

/// How records must be shared out and sorted for a flow's event strategies, by properties of the flow's input.
pub struct Grouping {
    pub keys: Vec<Path>,
    /// Without it, each key's records stay in the order in which they came.
    pub time: Option<Path>,
    entry: Arc<Entry>,
}

impl Grouping {
    /// Whether the values of the time's property sort as the times that they stand for.
    pub fn time_sorts_as_written(&self) -> bool {
        self.entry.time_sorts_as_written()
    }

    /// The keys of these input records, and then their times in microseconds.
    pub fn values(&self, input: &Schema, columns: &[ArrayRef]) -> Vec<ArrayRef> {
        let read = |path: &Path| {
            let (mut schema, mut values) = (input, None::<ArrayRef>);
            for name in path {
                let index = schema.index_of(name)?;
                values =
                    Some(values.map_or_else(
                        || columns[index].clone(),
                        |pages| arrays::page_property(pages.as_struct(), index),
                    ));
                if let Type::Page(inner) = &schema.fields[index].ty {
                    schema = inner;
                }
            }
            values
        };
        let times = self.time.iter().filter_map(read).filter_map(|values| self.entry.times_of(&values));
        let times = times.map(|times| Arc::new(Int64Array::new(times, None)) as ArrayRef);
        self.keys.iter().filter_map(read).chain(times).collect()
    }
}

impl Job {
    /// What the flow takes and gives. It refuses one that can't be applied.
    pub fn applied_schemas(&self) -> Result<(SchemaRef, SchemaRef)> {
        let Some(input) = self.plan.input_schema() else { bail!("it needs an abstract source to take the records") };
        if let Some(node) = self.main_nodes().find(|node| node.task.writes()) {
            bail!("the shape {} saves records, and a flow that is applied saves nothing", shape_of(node));
        }
        let Some(output) = self.plan.output_schema() else { bail!("it needs an abstract destination to give records") };
        Ok((input.clone(), output.clone()))
    }

    /// Fills `options.kept`, and gives the records of secondary sources that failed meanwhile.
    pub fn warm_up(&self, host: &dyn Host, options: &RunOptions, control: &Control) -> Result<Vec<FailedRecord>> {
        let mut environment = Environment::new(host, options, control, Ledger::new(&self.shapes));
        environment.writes = true;
        let members = self.plan.main_path();
        environment.prepare(&self.plan, &members)?;
        guarded(|| Pipeline::start(&environment, &self.plan, &members, &Nesting::default(), None))?;
        Ok(environment.ledger.into_inner().failures)
    }

    pub fn is_on_main_path(&self, shape: &str) -> bool {
        self.main_nodes().any(|node| shape_of(node) == shape)
    }

    /// Whether what is indexed has been through shapes of its own, and so may depend on the clock and the seed.
    pub fn has_shapes_on_a_side(&self) -> bool {
        fn has(plan: &Plan) -> bool {
            plan.nodes.iter().any(|node| {
                node.task.sides.iter().any(|side| side.by_key.is_none() && plan.upstream_of(side.from.node).len() > 1)
                    || node.task.calls.as_deref().is_some_and(has)
            })
        }
        has(&self.plan)
    }

    /// Refuses a flow whose input can't be cut into parts that run by themselves. Without a grouping, any cut will do.
    pub fn grouping(&self) -> Result<Option<Grouping>> {
        let mut grouping: Option<Grouping> = None;
        for index in self.plan.main_path() {
            let node = &self.plan.nodes[index];
            let shape = shape_of(node);
            if matches!(node.task.work, Work::Gather(_)) {
                bail!("the shape {shape} sorts or summarizes, which needs all the records in one place");
            }
            if node.task.outgoing.is_some() && node.task.calls.is_none() {
                bail!("the shape {shape} makes calls, which would be repeated whenever a part is computed again");
            }
            let Some(entry) = &node.task.entry else { continue };
            let as_given = |path: &&[Arc<str>]| self.reaches_unchanged(&path[0], index);
            let keys: Vec<Path> =
                entry.keys.iter().filter_map(|key| key.path()).filter(as_given).map(Into::into).collect();
            if keys.is_empty() {
                bail!(
                    "the key of the event strategy at {shape} is made or changed within the flow. Put it in the input"
                );
            }
            let time = entry.time_path().filter(as_given).map(Into::into);
            let all = grouping.get_or_insert_with(|| Grouping {
                keys: keys.clone(),
                time: time.clone(),
                entry: entry.clone(),
            });
            all.keys.retain(|key| keys.contains(key));
            all.time.take_if(|earlier| time.as_ref() != Some(earlier));
            if all.keys.is_empty() {
                bail!("the event strategy at {shape} shares no key with the earlier ones. Give it a flow of its own");
            }
        }
        Ok(grouping)
    }

    /// Whether a property of the input is still what it was when records enter a node.
    fn reaches_unchanged(&self, name: &str, node: usize) -> bool {
        let Some(ty) = self.plan.input_schema().and_then(|input| input.type_of(name)) else { return false };
        self.plan.upstream_of(node).into_iter().filter(|above| *above != node).all(|above| {
            let task = &self.plan.nodes[above].task;
            let is_input = matches!(task.work, Work::Input);
            is_input || (task.output().type_of(name) == Some(ty) && !task.changed.iter().any(|changed| changed == name))
        })
    }

    fn main_nodes(&self) -> impl Iterator<Item = &Node> {
        self.plan.main_path().into_iter().map(|index| &self.plan.nodes[index])
    }
}

fn shape_of(node: &Node) -> &str {
    node.shape.as_deref().unwrap_or_default()
}
