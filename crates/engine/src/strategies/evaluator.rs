//! Runs a strategy's plan for one round. A first pass goes backwards and finds the customers that need each shape, so
//! that a path which is not chosen costs nothing and can't fail.

mod audit;

use std::mem;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use flowloom_model::Result;
use flowloom_records::Batch;
use flowloom_records::host::ShapeCounts;

use super::part::Part;
use super::round::{Outputs, Round, Step};
use crate::exec::Setup;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Node, Plan, Port, Work};

/// A round's columns should stay in the processor's cache, and all its results together be few.
const ROUND_CUSTOMERS: usize = 4096;
const ROUND_RESULTS: usize = 1 << 20;

enum Action {
    Map(Arc<dyn Mapping>),
    Step(Arc<dyn Step>),
    Pass,
}

struct Stage {
    node: usize,
    action: Action,
    parameters: Batch,
    place: String,
}

pub struct Evaluator {
    plan: Arc<Plan>,
    /// The last is the one whose results are asked for.
    stages: Vec<Stage>,
    /// For each node, how many stages read each of its outputs.
    readers: Vec<[usize; 2]>,
}

/// What a preview learns on the way.
#[derive(Default)]
pub struct Watch {
    /// The results that entered the last stage.
    pub entering: Vec<Part>,
    pub counts: Vec<ShapeCounts>,
    /// Kept only when this is `Some`.
    pub passages: Option<Vec<Passage>>,
}

/// What went into a stage and what came out.
pub struct Passage {
    pub node: usize,
    pub entering: Vec<Part>,
    pub secondary: Vec<Part>,
    pub outputs: Outputs,
    /// For each input, the customers that took it.
    pub choices: Option<Vec<BooleanBuffer>>,
}

impl Evaluator {
    /// Starts the plan that the setup's node calls, as far as its output needs it.
    pub fn start(setup: &Setup<'_>, plan: &Arc<Plan>, name: &str) -> Result<Self> {
        let (mut stages, mut readers) = (Vec::new(), vec![[0; 2]; plan.nodes.len()]);
        for index in plan.called_nodes() {
            let node = &plan.nodes[index];
            node.read_ports().for_each(|port| readers[port.node][port.output] += 1);
            let place = [Some(name), node.shape.as_deref(), node.within.as_deref()];
            let place = place.into_iter().flatten().collect::<Vec<_>>().join(" › ");
            stages.push(setup.inside(plan, index, |setup| {
                let action = match &node.task.work {
                    Work::Map(start) => Action::Map(start(setup)?),
                    Work::Decide(start) => Action::Step(start(setup)?),
                    _ => Action::Pass,
                };
                Ok(Stage { node: index, action, parameters: setup.parameters().clone(), place })
            })?);
        }
        stages.last().iter().for_each(|last| readers[last.node] = [1; 2]);
        Ok(Self { plan: plan.clone(), stages, readers })
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.plan.nodes[index]
    }

    /// How many customers a round takes.
    pub fn round_size(&self) -> usize {
        let breadth = |stage: &Stage| if let Action::Step(step) = &stage.action { step.breadth() } else { 0 };
        (ROUND_RESULTS / self.stages.iter().map(breadth).sum::<usize>().max(1)).clamp(1, ROUND_CUSTOMERS)
    }

    /// The last stage's outputs for the customers that the round wants.
    pub fn run<'a>(&'a self, round: &mut Round<'a>, mut watch: Option<&mut Watch>) -> Result<Outputs> {
        let nodes = &self.plan.nodes;
        let mut wanted: Vec<Option<BooleanBuffer>> = vec![None; nodes.len()];
        let mut choices = vec![None; nodes.len()];
        let Some(last) = self.stages.last().map(|stage| stage.node) else { return Ok(Outputs::default()) };
        wanted[last] = Some(round.wanted.clone()).filter(BooleanBuffer::has_true);
        for stage in self.stages.iter().rev() {
            let Some(own) = wanted[stage.node].clone() else { continue };
            stage.enter(round, own.clone());
            if let Action::Step(step) = &stage.action {
                choices[stage.node] = step.choose(round);
            }
            for (number, port) in nodes[stage.node].read_ports().enumerate() {
                let asked = choices[stage.node].as_ref().map_or(&own, |chosen| &chosen[number]);
                if asked.has_true() {
                    wanted[port.node] =
                        Some(wanted[port.node].as_ref().map_or_else(|| asked.clone(), |so_far| so_far | asked));
                }
            }
        }
        let (mut outputs, mut readers) = (vec![Outputs::default(); nodes.len()], self.readers.clone());
        for stage in &self.stages {
            let (node, Some(own)) = (&nodes[stage.node], &wanted[stage.node]) else { continue };
            stage.enter(round, own.clone());
            let (mut input, mut secondary) = (Vec::new(), Vec::new());
            for (number, Port { node: from, output }) in node.read_ports().enumerate() {
                readers[from][output] -= 1;
                let given = &mut outputs[from][output];
                let parts = if readers[from][output] == 0 { mem::take(given) } else { given.clone() };
                let asked = choices[stage.node].as_ref().map_or(own, |chosen| &chosen[number]);
                let parts = parts.into_iter().filter_map(|part| part.of_customers(asked));
                match node.inputs.get(number).map(|input| &input.widening) {
                    None => secondary.extend(parts),
                    Some(None) => input.extend(parts),
                    Some(Some(widening)) => input.extend(parts.map(|part| Part {
                        columns: round.on(&part, |frame, failures| widening.apply(frame.record, failures)).columns,
                        ..part
                    })),
                }
            }
            let entering = watch.is_some().then(|| (input.clone(), secondary.clone()));
            outputs[stage.node] = match &stage.action {
                Action::Pass => [input, Vec::new()],
                Action::Step(step) => step.run(input, secondary, round)?,
                Action::Map(mapping) => {
                    mapped(mapping.as_ref(), input, round, watch.is_some() || readers[stage.node][1] > 0)
                }
            };
            if let Some((watch, (entering, secondary))) = watch.as_mut().zip(entering) {
                watch.counts.extend(counted(node, &entering, &outputs[stage.node]));
                if let Some(passages) = &mut watch.passages {
                    let (outputs, choices) = (outputs[stage.node].clone(), choices[stage.node].take());
                    passages.push(Passage {
                        node: stage.node,
                        entering: entering.clone(),
                        secondary,
                        outputs,
                        choices,
                    });
                }
                watch.entering = entering;
            }
        }
        Ok(mem::take(&mut outputs[last]))
    }
}

impl Stage {
    fn enter<'a>(&'a self, round: &mut Round<'a>, wanted: BooleanBuffer) {
        (round.wanted, round.parameters, round.place) = (wanted, &self.parameters, &self.place);
    }
}

fn mapped(mapping: &dyn Mapping, input: Vec<Part>, round: &mut Round<'_>, second_is_read: bool) -> Outputs {
    let [mut main, mut second] = Outputs::default();
    for part in input {
        match round.on(&part, |frame, failures| mapping.apply(frame, failures)) {
            Mapped::Changed(changed) => main.push(Part { columns: changed.columns, ..part }),
            Mapped::Multiplied(rows, made) => {
                main.extend(
                    Some(Part { columns: made.columns, ..part.multiplied(rows) }).filter(|part| part.live.has_true()),
                );
            }
            Mapped::Routed(matches) => {
                second.extend(second_is_read.then(|| part.clone().keeping(&!&matches)).flatten());
                main.extend(part.keeping(&matches));
            }
        }
    }
    [main, second]
}

fn counted(node: &Node, input: &[Part], [main, second]: &Outputs) -> Option<ShapeCounts> {
    let results = |parts: &[Part]| parts.iter().map(|part| part.live.count_set_bits() as u64).sum();
    let others = node.task.outputs.get(1).map(|(name, _)| ((*name).into(), results(second))).into_iter().collect();
    let shape = node.shape.clone().filter(|_| node.is_own())?;
    Some(ShapeCounts { shape, input: results(input), output: results(main), others, ..ShapeCounts::default() })
}
