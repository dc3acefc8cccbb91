//! Plans a graph of any kind: its shapes in topological order, each with the schemas of those before it.

mod drawing;
mod links;
mod union;

use std::sync::Arc;

use flowloom_expr::{Compiler, MAX_PASSED_ON, Scope, TOO_MUCH_PASSED_ON};
use flowloom_model::notes;
use flowloom_model::rule::RuleHeader;
use flowloom_model::settings::Settings;
use flowloom_model::{Fault, Rule, SchemaRef};
use serde_json::Value;

pub use self::drawing::SHAPE_KEYS;
use self::drawing::{Drawing, Link};
pub use self::union::{unite, unite_destinations, united};
use crate::checker::{Checked, Focus};
use crate::explain::Drawn;
use crate::plan::{Input, MAX_NODES, Node, Plan, Port, Task, Work};
use crate::shapes::{Role, ShapeKind, ShapeSite};
use crate::site::Site;
use crate::view::ShapeView;

pub static GRAPHS: &[&GraphKind] = &[&crate::rules::data_flow::GRAPH, &crate::events::GRAPH, &crate::strategies::GRAPH];

/// Matching a property of a side input takes about this many times the memory of passing one on.
const SIDE_WEIGHT: usize = 10;

/// A type of rule that holds shapes.
pub struct GraphKind {
    pub rule_type: &'static str,
    pub shapes: &'static [ShapeKind],
    pub sources: Sources,
    pub one_destination: bool,
    /// What users call its first and its last shapes.
    pub nouns: [&'static str; 2],
    /// Whether its expressions read the caller's record as `Primary`.
    pub reads_primary: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sources {
    /// Any others may only feed side inputs.
    OnePrimary,
    One,
    Any,
}

/// What a graph is planned for: the rule's own class when it is checked, and the real records where it is called.
#[derive(Clone, Default)]
pub struct Given {
    pub record: Option<SchemaRef>,
    /// What the calling shape has wired into it besides.
    pub input: Option<SchemaRef>,
    /// For a strategy: the subject of the outermost one that calls it.
    pub subject: Option<String>,
}

/// Reads a graph rule's own settings. Its sound lists are read where they lie, and not copied.
pub fn read_settings<T: Settings>(site: &mut Site<'_>) -> Option<T> {
    let body = &site.rule.body;
    let sound_lists = ["shapes", "samples"].into_iter().filter(|key| body.get(*key).is_some_and(Value::is_array));
    site.read(body, &RuleHeader::KEYS.iter().copied().chain(sound_lists).collect::<Vec<_>>())
}

/// Plans the shapes of the site's rule. Its destinations are left as they are.
pub fn plan(site: &mut Site<'_>, graph: &GraphKind, given: &Given, focus: Focus<'_>, checked: &mut Checked) -> Plan {
    plan_within(site, graph, given, focus, MAX_NODES, checked)
}

fn plan_within(
    site: &mut Site<'_>,
    graph: &GraphKind,
    given: &Given,
    focus: Focus<'_>,
    room: usize,
    checked: &mut Checked,
) -> Plan {
    let shapes = site.rule.body.get("shapes").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let drawing = Drawing::read(graph, shapes, &mut site.compiler.faults);
    checked.analysis.shapes = vec![ShapeView::default(); drawing.shapes.len()];
    let nodes = vec![None; drawing.shapes.len()];
    let mut planner = Planner { rule: site, graph, given, focus, plan: Plan::default(), nodes, room };
    for &index in &drawing.order {
        planner.shape(&drawing, index, checked);
    }
    let Planner { mut plan, nodes, .. } = planner;
    if plan.passed_on > MAX_PASSED_ON {
        site.error("too_large", "shapes", TOO_MUCH_PASSED_ON);
    }
    plan.primary = drawing.primary.and_then(|shape| nodes[shape]).map(|node| plan.upstream_of(node)[0]);
    plan.destinations = nodes.into_iter().flatten().filter(|node| plan.nodes[*node].task.is_destination).collect();
    plan
}

/// Plans a called graph for the records that it really gets here. Its errors become one, at `field`.
pub fn plan_at_call(
    site: &mut ShapeSite<'_, '_>,
    field: &str,
    rule: &Arc<Rule>,
    graph: &GraphKind,
    given: &Given,
) -> Option<Plan> {
    let checker = site.checker;
    site.compiler.uses.push(rule.clone());
    site.view.opens = Some(rule.id.clone());
    site.or_report(checker.callee(rule).map_err(|fault| fault.at(field)))?;
    let parameters = Arc::new(Compiler::new(checker.catalog, "").parameters(rule));
    let (mut inner, mut checked) = (Site::new(checker, rule, &parameters, "", false), Checked::default());
    given.record.iter().for_each(|record| inner.records("samples", record));
    let plan = plan_within(&mut inner, graph, given, Focus::Nothing, site.room, &mut checked);
    inner.close(None, &mut checked);
    if let Some(error) = checked.errors().next() {
        let place = [Some(rule.name()), error.shape.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" › ");
        site.error(error.code, field, format!("With these records, {place} has an error: {}", error.message));
        return None;
    }
    site.compiler.uses.extend(checked.uses);
    site.make_room(&plan, field).map(|()| plan)
}

struct Planner<'p, 'a> {
    rule: &'p Site<'a>,
    graph: &'p GraphKind,
    given: &'p Given,
    focus: Focus<'p>,
    plan: Plan,
    /// Each shape's own node.
    nodes: Vec<Option<usize>>,
    /// How many more nodes called rules may bring.
    room: usize,
}

impl Planner<'_, '_> {
    fn shape(&mut self, drawing: &Drawing<'_>, index: usize, checked: &mut Checked) {
        let shape = &drawing.shapes[index];
        let in_focus = self.focus == Focus::Shape(shape.id);
        let mut site = Site::new(self.rule.checker, self.rule.rule, &self.rule.parameters, shape.id, in_focus);
        site.compiler.home.iter_mut().for_each(|home| home.shape = Some(shape.id.into()));
        let _visit = notes::visit(site.rule, Some(shape.id));
        site.primary = self.given.record.clone().filter(|_| self.graph.reads_primary);
        site.compiler.faults.clone_from(&shape.faults);
        site.compiler.earlier_faults = checked.analysis.diagnostics.len();
        let ports: Vec<Option<Port>> = shape.inputs.iter().map(|link| self.port(&mut site, link.as_ref()?)).collect();
        let (mut inputs, mut input) = unite(&self.plan, &ports, &mut site.compiler.faults);
        site.compiler.passed_on = self.plan.passed_on + inputs.len().saturating_sub(1) * input.fields.len();
        if drawing.counted.contains(shape.id) {
            (inputs, input) = crate::calls::retry::add_counter(&mut site, &mut self.plan, shape.id, inputs, input);
        }
        let side = |link: &Link<'_>| Some((link.field.clone(), self.port(&mut site, link)?));
        let sides: Vec<(String, Port)> = shape.sides.iter().filter_map(side).collect();
        let on_sides: usize = sides.iter().map(|(_, port)| self.plan.schema_at(*port).fields.len()).sum();
        site.compiler.passed_on += SIDE_WEIGHT * on_sides + site.parameters.schema.fields.len();
        let secondary =
            sides.iter().find(|(field, _)| field == "secondary").map(|(_, port)| self.plan.schema_at(*port).clone());
        site.offer("", &Scope { secondary, ..site.scope(&input) });
        let view = ShapeView { id: shape.id.into(), secondary: shape.secondary, ..ShapeView::default() };
        let (plan, given, room) = (&mut self.plan, self.given, self.room);
        let mut site = ShapeSite { site, id: shape.id, inputs, input, sides, given, plan, view, room, after: None };
        let mut task = shape.kind.map_or_else(Task::broken, |kind| (kind.plan)(&mut site, shape.body));
        let ShapeSite { mut site, inputs, input, mut view, room, after, .. } = site;
        self.room = room;
        self.plan.passed_on = site.compiler.passed_on + input.fields.len().max(task.output().fields.len());
        if let Some(kind) = shape.kind {
            task.is_destination = kind.role == Role::Destination;
            task.reads_identity = site.compiler.reads_identity;
            task.shows_input = kind.role == Role::Step;
            let drawn = || Drawn { rule: site.rule.clone(), shape: shape.id.into(), kind: kind.kind.name, depth: 0 };
            task.drawn = site.checker.explains.then(drawn);
            view.other_outputs = task.outputs[1..].iter().map(|(name, _)| *name).collect();
            if kind.gives_output() && !shape.main_output_read {
                site.report(Fault::warning("leads_nowhere", "Its output leads nowhere. Connect it to another shape."));
            }
        }
        if shape.kind.is_none_or(|kind| kind.role != Role::Note) {
            let (place, parameters) = (shape.id.to_owned(), site.parameters.clone());
            let node = self.plan.push(Node {
                shape: Some(place.clone()),
                place,
                within: None,
                inputs,
                input,
                parameters,
                task,
            });
            self.nodes[index] = Some(node);
            if let Some((name, callee)) = after {
                self.inline_destination(node, &name, &callee, shape.id);
            }
        }
        checked.analysis.shapes[index] = view;
        site.close(Some(shape.id), checked);
        let read = shape.links().map(|link| drawing.shapes[link.shape].id.to_owned());
        checked.reads.entry(shape.id.into()).or_default().extend(read);
    }

    /// Where a link's records come from. There is no port where a fault, marked here or above, hides it.
    fn port(&self, site: &mut Site<'_>, link: &Link<'_>) -> Option<Port> {
        let node = self.nodes[link.shape].filter(|_| self.plan.passed_on <= MAX_PASSED_ON)?;
        let Node { task, place, .. } = &self.plan.nodes[node];
        let output = task.outputs.iter().position(|(name, _)| *name == link.output);
        if output.is_none() && !task.output().incomplete {
            site.error(
                "unknown_output",
                &link.field,
                format!("With its present settings, {place} has no output {}.", link.output),
            );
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
}
