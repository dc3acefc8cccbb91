//! Plans a data flow: its shapes in topological order, each with the schemas of those before it.

mod drawing;
mod union;

use std::sync::Arc;

use flowloom_model::rule::RuleHeader;
use flowloom_model::{Fault, Schema};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::drawing::SHAPE_KEYS;
use self::drawing::{Drawing, Link};
use crate::checker::{Checked, Focus};
use crate::plan::{Input, MAX_NODES, Node, Plan, Port, Task, Work};
use crate::shapes::{Role, ShapeSite};
use crate::site::Site;
use crate::view::{RunKind, ShapeView};

/// Shapes that records go through, from a source to destinations.
#[derive(Deserialize, JsonSchema)]
pub struct FlowSettings {
    #[serde(default, rename = "shapes")]
    _shapes: Vec<Value>,
    /// Records to preview with, for an abstract source.
    #[serde(default, rename = "samples")]
    #[schemars(extend("x-widget" = "records"))]
    _samples: Vec<Value>,
}

pub fn check_flow(site: &mut Site<'_>, focus: Focus<'_>, checked: &mut Checked) {
    let body = &site.rule.body;
    // Sound lists are read where they lie, and not copied.
    let sound_lists = ["shapes", "samples"].into_iter().filter(|key| body.get(*key).is_some_and(Value::is_array));
    let _: Option<FlowSettings> =
        site.read(body, &RuleHeader::KEYS.iter().copied().chain(sound_lists).collect::<Vec<_>>());
    let shapes = body.get("shapes").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let drawing = Drawing::read(shapes, &mut site.compiler.faults);
    let mut planner = Planner {
        flow: site,
        focus,
        plan: Plan::default(),
        nodes: vec![None; drawing.shapes.len()],
        views: vec![ShapeView::default(); drawing.shapes.len()],
        abstract_destinations: Vec::new(),
        size: 0,
    };
    for &index in &drawing.order {
        planner.shape(&drawing, index, checked);
    }
    planner.finish(&drawing, checked);
}

struct Planner<'p, 'a> {
    flow: &'p Site<'a>,
    focus: Focus<'p>,
    plan: Plan,
    /// Each shape's own node.
    nodes: Vec<Option<usize>>,
    views: Vec<ShapeView>,
    abstract_destinations: Vec<usize>,
    /// How many nodes the shapes so far run as.
    size: usize,
}

impl Planner<'_, '_> {
    fn shape(&mut self, drawing: &Drawing<'_>, index: usize, checked: &mut Checked) {
        let shape = &drawing.shapes[index];
        let in_focus = self.focus == Focus::Shape(shape.id);
        let mut site = Site::new(self.flow.checker, self.flow.rule, &self.flow.parameters, shape.id, in_focus);
        site.compiler.faults.clone_from(&shape.faults);
        let ports: Vec<Option<Port>> = shape.inputs.iter().map(|link| self.port(&mut site, link.as_ref())).collect();
        let (inputs, input) = union::unite(&self.plan, &ports, &mut site.compiler.faults);
        let side = shape.side.as_ref().and_then(|link| self.port(&mut site, Some(link)));
        let scope = flowloom_expr::Scope {
            secondary: side.map(|side| self.plan.schema_at(side).clone()),
            ..site.scope(&input)
        };
        site.offer("", &scope);
        let view = ShapeView { id: shape.id.into(), secondary: shape.secondary, ..ShapeView::default() };
        let room = MAX_NODES.saturating_sub(self.size);
        let mut site =
            ShapeSite { site, id: shape.id, inputs, input, side, plan: &mut self.plan, view, room, after: None };
        let mut task = shape.kind.map_or_else(Task::broken, |kind| (kind.plan)(&mut site, shape.body));
        let ShapeSite { mut site, inputs, input, mut view, room, after, .. } = site;
        self.size = MAX_NODES - room.min(MAX_NODES);
        if let Some(kind) = shape.kind {
            task.is_destination = kind.role == Role::Destination;
            task.shows_input = kind.role == Role::Step;
            view.other_outputs = task.outputs[1..].iter().map(|(name, _)| *name).collect();
            if kind.gives_output() && !shape.main_output_read {
                site.report(Fault::warning("leads_nowhere", "Its output leads nowhere. Connect it to another shape."));
            }
        }
        if shape.kind.is_none_or(|kind| kind.role != Role::Note) {
            let is_abstract = task.is_destination && after.is_none() && matches!(task.work, Work::Pass);
            let (place, parameters) = (shape.id.to_owned(), site.parameters.clone());
            let node = Node { shape: Some(place.clone()), place, within: None, inputs, input, parameters, task };
            let node = self.plan.push(node);
            self.nodes[index] = Some(node);
            if let Some((name, callee)) = after {
                self.inline_destination(node, &name, &callee, shape.id);
            } else if is_abstract {
                self.abstract_destinations.push(node);
            }
        }
        self.views[index] = view;
        site.close(Some(shape.id), checked);
        let links = shape.inputs.iter().flatten().chain(&shape.side);
        checked
            .reads
            .entry(shape.id.into())
            .or_default()
            .extend(links.map(|link| drawing.shapes[link.shape].id.to_owned()));
    }

    /// Where a link's records come from. There is no port where a fault, marked here or above, hides it.
    fn port(&self, site: &mut Site<'_>, link: Option<&Link<'_>>) -> Option<Port> {
        let link = link?;
        let node = self.nodes[link.shape]?;
        let task = &self.plan.nodes[node].task;
        let output = task.outputs.iter().position(|(name, _)| *name == link.output);
        if output.is_none() && !task.output().incomplete {
            let message =
                format!("With its present settings, {} has no output {}.", self.plan.nodes[node].place, link.output);
            site.error("unknown_output", link.field, message);
        }
        output.map(|output| Port { node, output })
    }

    /// The records of `node` go into the callee's abstract source.
    fn inline_destination(&mut self, node: usize, name: &str, callee: &Plan, shape: &str) {
        let first = self.plan.inline(callee, name, shape);
        if let Some(source) = callee.primary.map(|primary| &mut self.plan.nodes[first + primary]) {
            source.task.work = Work::Pass;
            source.input = source.task.output().clone();
            source.inputs = vec![Input::main_of(node)];
        }
    }

    fn finish(mut self, drawing: &Drawing<'_>, checked: &mut Checked) {
        let primary = drawing.primary.and_then(|shape| self.nodes[shape]);
        self.plan.primary = primary.map(|node| self.plan.upstream_of(node)[0]);
        if !self.abstract_destinations.is_empty() {
            self.unite_abstract_destinations(checked);
        }
        checked.analysis.shapes = self.views;
        checked.analysis.run_kind = Some(RunKind::of(&self.plan));
        checked.plan = Some(Arc::new(self.plan));
    }

    fn unite_abstract_destinations(&mut self, checked: &mut Checked) {
        self.abstract_destinations.sort_by_key(|node| self.nodes.iter().position(|own| *own == Some(*node)));
        let mut united = Schema::empty();
        for (count, node) in self.abstract_destinations.iter().map(|node| &self.plan.nodes[*node]).enumerate() {
            let mut faults = Vec::new();
            united = if count == 0 { node.input.clone() } else { union::united(&united, &node.input, &mut faults) };
            let marked = faults.into_iter().map(|fault| fault.at("").locate(self.flow.rule, Some(&node.place)));
            checked.analysis.diagnostics.extend(marked);
        }
        let ports: Vec<_> = self.abstract_destinations.iter().map(|node| Some(Input::main_of(*node).from)).collect();
        let (inputs, input) = union::unite(&self.plan, &ports, &mut Vec::new());
        let (task, parameters) = (Task::new(Work::Output, input.clone()), self.flow.parameters.clone());
        let output = Node { place: "/output".into(), shape: None, within: None, inputs, input, parameters, task };
        self.plan.output = Some(self.plan.push(output));
    }
}
