//! What checking a rule gives the executor: nodes in topological order, with every schema known.

use std::sync::Arc;

use flowloom_expr::{Parameters, Projection};
use flowloom_model::data_set::{DataSet, FilesMode, SaveMode, Storage};
use flowloom_model::fields::Count;
use flowloom_model::{Result, Schema, SchemaRef};
use flowloom_records::stream::Source;

use crate::exec::{Operator, Setup};
use crate::mapping::Mapping;

/// Called flows are copied into their caller, so a small definition could otherwise make a vast plan.
pub const MAX_NODES: usize = 20_000;

#[derive(Clone, Default)]
pub struct Plan {
    pub nodes: Vec<Node>,
    pub primary: Option<usize>,
    /// In the order in which they are drawn.
    pub destinations: Vec<usize>,
    /// The node that unites what reaches the abstract destinations.
    pub output: Option<usize>,
    /// The properties that its shapes and steps pass on, each counted each time.
    pub passed_on: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Port {
    pub node: usize,
    pub output: usize,
}

#[derive(Clone)]
pub struct Input {
    pub from: Port,
    /// Brings the records to the united schema, where paths with other properties join them.
    pub widening: Option<Arc<Projection>>,
}

#[derive(Clone, Copy)]
pub struct Side {
    pub from: Port,
    /// The keyed data set's node, when the side is read by keys and not as a whole.
    pub by_key: Option<usize>,
}

#[derive(Clone)]
pub struct Node {
    /// Unique in the plan: the shape's id, or `outer/inner` for a node of a called rule.
    pub place: String,
    /// The shape that answers for this node's failures and time. Hidden nodes have none.
    pub shape: Option<String>,
    /// For a node of a called rule: where it is, for messages.
    pub within: Option<String>,
    pub inputs: Vec<Input>,
    pub input: SchemaRef,
    pub parameters: Arc<Parameters>,
    pub task: Task,
}

/// What a shape does, as it says itself.
#[derive(Clone)]
pub struct Task {
    pub work: Work,
    /// The main output first, with an empty name.
    pub outputs: Vec<(&'static str, SchemaRef)>,
    /// The properties that it adds or may change.
    pub changed: Vec<String>,
    pub is_destination: bool,
    /// Whether it uses `row_number()` or `random()`, and so needs its source read whole.
    pub reads_identity: bool,
    /// Whether a preview shows its input beside its output.
    pub shows_input: bool,
    /// For a stream, and whether a fresh run skips the records that it has already.
    pub endless: bool,
    pub new_only: bool,
    pub sides: Vec<Side>,
    pub data_set: Option<DataSetUse>,
    /// The name of the data set, or of the report with its own SQL, whose records it gives.
    pub reads: Option<String>,
    /// For a data set: its parameters, and the `${Name}`s in its settings that are not among them.
    pub own_parameters: Vec<String>,
    pub open_parameters: Vec<String>,
    /// A flow that runs inside the node, once for each record.
    pub calls: Option<Arc<Plan>>,
    /// Whether it can make several records of one.
    pub multiplies: bool,
    /// For a sort: whether each record leaves as it came, whatever the others are.
    pub only_reorders: bool,
    /// For a retry: how many nodes earlier in the plan its target is.
    pub way_back: Option<usize>,
    /// For a shape whose calls may leave the run.
    pub outgoing: Option<crate::calls::Announcer>,
    /// Whether parameters can send its calls to another target, in place of the flow that runs inside it.
    pub may_call_elsewhere: bool,
    /// Built-in data sets that it reads by key or writes, at most one of each, whatever `data_set` it has.
    pub helpers: Vec<DataSetUse>,
    /// Whether it teaches adaptive models.
    pub teaches: bool,
    /// For an event strategy: where its events come in.
    pub entry: Option<Arc<crate::events::Entry>>,
    /// The text analyzer whose models it loads.
    pub analyzer: Option<Arc<crate::text::Blueprint>>,
    pub drawn: Option<crate::explain::Drawn>,
}

#[derive(Clone)]
pub struct DataSetUse {
    pub data_set: Arc<DataSet>,
    /// What the host gets in its place, where properties inside pages and lists are stored under other names.
    pub as_stored: Option<Arc<DataSet>>,
    pub parameters: Arc<Parameters>,
    /// The `${Name}`s in its settings.
    pub placeholders: Vec<String>,
    pub write: Option<WriteSettings>,
}

#[derive(Clone)]
pub struct WriteSettings {
    pub schema: SchemaRef,
    pub save: SaveMode,
    pub files: FilesMode,
    pub roll_every: Option<Count>,
    pub in_background: bool,
}

pub type Opener = Arc<dyn Fn(&Setup<'_>) -> Result<Box<dyn Source>> + Send + Sync>;
pub type Starter<T = dyn Operator> = Arc<dyn Fn(&Setup<'_>) -> Result<Arc<T>> + Send + Sync>;

#[derive(Clone)]
pub enum Work {
    /// An abstract source.
    Input,
    Read(Opener),
    /// Treats each record by itself.
    Map(Starter<dyn Mapping>),
    /// Handles each batch as it comes.
    Process(Starter),
    /// Gives its output only when its input has ended.
    Gather(Starter),
    /// Gives output as its input comes and as time passes, and the rest when its windows are closed.
    Windowed(Starter),
    /// A step of a strategy.
    Decide(Starter<dyn crate::strategies::Step>),
    /// A shape of an event strategy.
    Event(Arc<dyn crate::events::Part>),
    /// Hands records on as they are.
    Pass,
    /// Hands records to the caller.
    Output,
}

impl Work {
    pub fn mapping(mapping: impl Mapping + 'static) -> Self {
        let mapping: Arc<dyn Mapping> = Arc::new(mapping);
        Self::Map(Arc::new(move |_| Ok(mapping.clone())))
    }

    pub fn stateless(operator: impl Operator + 'static) -> Self {
        let operator: Arc<dyn Operator> = Arc::new(operator);
        Self::Process(Arc::new(move |_| Ok(operator.clone())))
    }
}

impl Task {
    pub fn new(work: Work, output: SchemaRef) -> Self {
        Self {
            work,
            outputs: vec![("", output)],
            changed: Vec::new(),
            is_destination: false,
            reads_identity: false,
            shows_input: true,
            endless: false,
            new_only: false,
            sides: Vec::new(),
            data_set: None,
            reads: None,
            own_parameters: Vec::new(),
            open_parameters: Vec::new(),
            calls: None,
            multiplies: false,
            only_reorders: false,
            way_back: None,
            outgoing: None,
            may_call_elsewhere: false,
            helpers: Vec::new(),
            teaches: false,
            entry: None,
            analyzer: None,
            drawn: None,
        }
    }

    /// Stands in for a shape that has an error, and so never runs.
    pub fn broken() -> Self {
        Self::new(Work::Pass, Schema::unknown())
    }

    pub fn changing(self, changed: Vec<String>) -> Self {
        Self { changed, ..self }
    }

    /// For a shape that makes its records anew.
    pub fn changing_all(self) -> Self {
        let all = self.output().names().map(Into::into).collect();
        self.changing(all)
    }

    /// For a task that reads or writes a data set with these parameters and `${Name}`s.
    pub fn taking(self, parameters: &Parameters, placeholders: &[String]) -> Self {
        let open = placeholders.iter().filter(|name| parameters.schema.index_of(name).is_none());
        Self {
            own_parameters: parameters.schema.names().map(Into::into).collect(),
            open_parameters: open.cloned().collect(),
            ..self
        }
    }

    /// Whether each record that it gives has a number among those that were made of the same one.
    pub fn numbers_records(&self) -> bool {
        self.multiplies || matches!(self.work, Work::Windowed(_))
    }

    pub fn multiplying(self, multiplies: bool) -> Self {
        Self { multiplies, ..self }
    }

    pub fn with_output(mut self, name: &'static str, schema: SchemaRef) -> Self {
        self.outputs.push((name, schema));
        self
    }

    pub fn reading(self, rule: &flowloom_model::Rule) -> Self {
        Self { reads: Some(rule.name().into()), ..self }
    }

    pub fn output(&self) -> &SchemaRef {
        &self.outputs[0].1
    }

    /// The name of a data set that it writes as one file. A path that ends in a parameter is judged by the host.
    pub fn single_file_written(&self) -> Option<&str> {
        let written = self.data_set.as_ref().filter(|used| used.write.is_some()).map(|used| &used.data_set);
        let own = written.filter(|it| matches!(&it.storage, Storage::File(file) if !file.path.ends_with(['/', '}'])));
        let called = || self.calls.iter().flat_map(|plan| &plan.nodes).find_map(|node| node.task.single_file_written());
        own.map(|data_set| data_set.name.as_str()).or_else(called)
    }

    pub fn writes(&self) -> bool {
        self.teaches
            || self.data_set.iter().chain(&self.helpers).any(|used| used.write.is_some())
            || self.calls.as_ref().is_some_and(|plan| plan.writes())
    }
}

impl Node {
    /// Its inputs, and then its side inputs.
    pub fn read_ports(&self) -> impl Iterator<Item = Port> {
        self.inputs.iter().map(|input| input.from).chain(self.task.sides.iter().map(|side| side.from))
    }

    /// Whether the node is its shape itself, and not a part of a rule that the shape calls.
    pub fn is_own(&self) -> bool {
        self.shape.is_some() && self.within.is_none()
    }
}

impl Input {
    pub fn main_of(node: usize) -> Self {
        Self { from: Port { node, output: 0 }, widening: None }
    }
}

impl Plan {
    pub fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Whether records stay in a run between checkpoints, in a window or until a retry.
    pub fn holds_records(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.task.work, Work::Windowed(_)) || node.task.way_back.is_some())
    }

    pub fn schema_at(&self, port: Port) -> &SchemaRef {
        &self.nodes[port.node].task.outputs[port.output].1
    }

    pub fn output_schema(&self) -> Option<&SchemaRef> {
        self.output.map(|output| &self.nodes[output].input)
    }

    /// The class of the abstract source, when that is the primary one.
    pub fn input_schema(&self) -> Option<&SchemaRef> {
        let task = &self.nodes[self.primary?].task;
        matches!(task.work, Work::Input).then(|| task.output())
    }

    pub fn reads_a_stream(&self) -> bool {
        self.primary.is_some_and(|primary| self.nodes[primary].task.endless)
    }

    /// Whether a retry sends records back to the node.
    pub fn is_retried(&self, node: &Node) -> bool {
        let target = |(index, retry): (usize, &Node)| Some(&self.nodes[index - retry.task.way_back?]);
        self.nodes.iter().enumerate().filter_map(target).any(|target| target.place == node.place)
    }

    pub fn writes(&self) -> bool {
        self.nodes.iter().any(|node| node.task.writes())
    }

    /// The number of nodes, those of flows that run inside a node included.
    pub fn size(&self) -> usize {
        self.nodes.iter().map(|node| 1 + node.task.calls.as_ref().map_or(0, |plan| plan.size())).sum()
    }

    /// The node and those that its records come through, in order. Side inputs are not followed.
    pub fn upstream_of(&self, node: usize) -> Vec<usize> {
        self.walk_up([node], |node| node.inputs.iter().map(|input| input.from))
    }

    /// These nodes and all that they read, side inputs included, in order.
    pub fn needed_for(&self, ends: impl IntoIterator<Item = usize>) -> Vec<usize> {
        self.walk_up(ends, Node::read_ports)
    }

    fn walk_up<'p, P: Iterator<Item = Port>>(
        &'p self,
        ends: impl IntoIterator<Item = usize>,
        ports: impl Fn(&'p Node) -> P,
    ) -> Vec<usize> {
        let (mut waiting, mut found) = (std::collections::BTreeSet::from_iter(ends), Vec::new());
        while let Some(node) = waiting.pop_last() {
            waiting.extend(ports(&self.nodes[node]).map(|port| port.node));
            found.push(node);
        }
        found.reverse();
        found
    }

    /// As [`Plan::upstream_of`], with the retries that send records back to any of those nodes.
    pub fn upstream_with_retries(&self, node: usize) -> Vec<usize> {
        let mut members: std::collections::BTreeSet<usize> = self.upstream_of(node).into_iter().collect();
        for (index, retry) in self.nodes.iter().enumerate() {
            if retry.task.way_back.is_some_and(|back| members.contains(&(index - back))) {
                members.extend(self.upstream_of(index));
            }
        }
        members.into_iter().collect()
    }

    /// These nodes and all that their records reach, in order.
    pub fn downstream_of(&self, starts: &[usize]) -> Vec<usize> {
        let mut marked = vec![false; self.nodes.len()];
        starts.iter().for_each(|start| marked[*start] = true);
        for (index, node) in self.nodes.iter().enumerate() {
            marked[index] |= node.inputs.iter().any(|input| marked[input.from.node]);
        }
        (0..marked.len()).filter(|index| marked[*index]).collect()
    }

    /// The nodes of a run: all that the primary source's records reach.
    pub fn main_path(&self) -> Vec<usize> {
        self.downstream_of(self.primary.as_slice())
    }

    /// The nodes that a call runs. A strategy has no primary source, and runs what its output needs.
    pub fn called_nodes(&self) -> Vec<usize> {
        let (None, Some(output)) = (self.primary, self.output) else { return self.main_path() };
        self.needed_for([output])
    }

    /// Copies in the plan of the rule `name` as a part of `shape`, and gives the index of its first node.
    /// Its abstract destinations then lead nowhere until the caller reads them.
    pub fn inline(&mut self, callee: &Plan, name: &str, shape: &str) -> usize {
        let first = self.nodes.len();
        for mut node in callee.nodes.iter().cloned() {
            let here = node.shape.as_ref().map_or_else(|| name.into(), |inner| format!("{name} › {inner}"));
            node.within = Some(node.within.map_or_else(|| here.clone(), |deeper| format!("{here} › {deeper}")));
            node.place = format!("{shape}/{}", node.place);
            node.shape = Some(shape.into());
            node.task.drawn.iter_mut().for_each(|drawn| drawn.depth += 1);
            node.inputs.iter_mut().for_each(|input| input.from.node += first);
            for side in &mut node.task.sides {
                side.from.node += first;
                side.by_key = side.by_key.map(|source| source + first);
            }
            if matches!(node.task.work, Work::Output) {
                node.task.work = Work::Pass;
            }
            self.nodes.push(node);
        }
        first
    }

    /// A plan without shapes, as a data set or a report has: each task reads the one before.
    pub fn chain(tasks: Vec<Task>, parameters: &Arc<Parameters>) -> Self {
        let mut plan = Self { primary: Some(0), output: Some(tasks.len()), ..Self::default() };
        let output = Task::new(Work::Output, tasks.last().map_or_else(Schema::empty, |task| task.output().clone()));
        for (index, task) in tasks.into_iter().chain([output]).enumerate() {
            let inputs: Vec<Input> = index.checked_sub(1).map(Input::main_of).into_iter().collect();
            let input = inputs.first().map_or_else(Schema::empty, |input| plan.schema_at(input.from).clone());
            let parameters = parameters.clone();
            plan.push(Node { place: index.to_string(), shape: None, within: None, inputs, input, parameters, task });
        }
        plan
    }
}
