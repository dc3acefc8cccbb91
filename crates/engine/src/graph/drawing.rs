//! The shapes of a graph and their connectors, before any setting is looked at.

use std::collections::HashMap;

use flowloom_model::{Fault, JsonObject, did_you_mean, pointer};
use petgraph::Direction::Outgoing;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use serde_json::Value;

use super::{GraphKind, Sources, links};
use crate::kind;
use crate::shapes::{Inputs, Role, ShapeKind};

/// The keys of a shape that are not its kind's settings.
pub const SHAPE_KEYS: &[&str] = &["id", "kind", "from", "label"];
const MAX_SHAPES: usize = 5000;

pub struct Link<'a> {
    pub shape: usize,
    /// Empty for the main output.
    pub output: &'a str,
    /// The setting that holds the link.
    pub field: String,
}

pub struct Drawn<'a> {
    pub id: &'a str,
    pub body: &'a JsonObject,
    pub kind: Option<&'static ShapeKind>,
    /// A link that is broken is absent, and has a fault.
    pub inputs: Vec<Option<Link<'a>>>,
    pub sides: Vec<Link<'a>>,
    pub faults: Vec<Fault>,
    pub main_output_read: bool,
    /// Whether it only feeds side inputs.
    pub secondary: bool,
}

#[derive(Default)]
pub struct Drawing<'a> {
    pub shapes: Vec<Drawn<'a>>,
    /// Each shape comes after those that it reads, except within a cycle.
    pub order: Vec<usize>,
    pub primary: Option<usize>,
    /// The shapes that need a counter for a retry.
    pub counted: std::collections::BTreeSet<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Connector {
    Main,
    Side,
}

impl<'a> Drawn<'a> {
    pub fn links(&self) -> impl Iterator<Item = &Link<'a>> {
        self.inputs.iter().flatten().chain(&self.sides)
    }

    fn has_role(&self, role: Role) -> bool {
        self.kind.is_some_and(|kind| kind.role == role)
    }
}

impl<'a> Drawing<'a> {
    /// `faults` takes those that belong to no one shape.
    pub fn read(kind: &GraphKind, shapes: &'a [Value], faults: &mut Vec<Fault>) -> Self {
        if shapes.len() > MAX_SHAPES {
            faults
                .push(Fault::error("too_large", format!("A graph can have {MAX_SHAPES} shapes at most.")).at("shapes"));
            return Self::default();
        }
        let mut drawing = Self { counted: crate::calls::retry::counted_shapes(shapes), ..Self::default() };
        let mut by_id = HashMap::new();
        for (number, shape) in shapes.iter().enumerate() {
            let Some((body, id)) = shape.as_object().zip(shape["id"].as_str().filter(|id| !id.is_empty())) else {
                let message = format!("Shape {} must be an object with an id.", number + 1);
                faults.push(Fault::error("invalid_shape", message).at(pointer("shapes", number)));
                continue;
            };
            let mut shape = identify(kind, id, body);
            if *by_id.entry(id).or_insert(drawing.shapes.len()) != drawing.shapes.len() {
                shape.faults.push(Fault::error("duplicate_id", format!("Another shape has the id {id} too.")).at("id"));
            }
            drawing.shapes.push(shape);
        }
        (0..drawing.shapes.len()).for_each(|index| drawing.connect(index, &by_id));
        let graph = drawing.graph();
        drawing.sort(&graph);
        if kind.sources == Sources::OnePrimary {
            drawing.find_sources(&graph);
        }
        let all_known = drawing.shapes.len() == shapes.len() && drawing.shapes.iter().all(|shape| shape.kind.is_some());
        let ends = [
            (Role::Source, "no_source", kind.sources == Sources::One),
            (Role::Destination, "no_destination", kind.one_destination),
        ];
        for ((role, code, only_one), noun) in ends.into_iter().zip(kind.nouns) {
            let found: Vec<usize> =
                (0..drawing.shapes.len()).filter(|index| drawing.shapes[*index].has_role(role)).collect();
            let graph_noun = kind.rule_type.replace('_', " ");
            if all_known && found.is_empty() && (role, kind.sources) != (Role::Source, Sources::Any) {
                faults.push(Fault::error(code, format!("This {graph_noun} has no {noun}. Add one from the palette.")));
            }
            for extra in found.iter().skip(1).filter(|_| only_one) {
                let message = format!("This {graph_noun} has its {noun} already, and can have only one.");
                drawing.shapes[*extra].faults.push(Fault::error("second_end", message));
            }
            if role == Role::Source && only_one {
                drawing.primary = found.first().copied();
            }
        }
        drawing
    }

    fn connect(&mut self, index: usize, by_id: &HashMap<&str, usize>) {
        let Drawn { body, kind, .. } = self.shapes[index];
        let mut faults = Vec::new();
        let references = match body.get("from") {
            Some(Value::Array(references)) => references.as_slice(),
            Some(Value::Null) | None => &[],
            Some(one) => std::slice::from_ref(one),
        };
        let inputs = kind.map_or(Inputs::Optional, |kind| kind.inputs);
        match (inputs, references) {
            (Inputs::Needed, []) => {
                faults.push(
                    Fault::error("no_input", "Nothing leads to this shape. Connect a shape to its input.").at("from"),
                );
            }
            (Inputs::None, [_, ..]) => {
                faults.push(Fault::error("unwanted_input", "This shape takes no input.").at("from"))
            }
            _ => {}
        }
        let mut kept = |link: Result<Link<'a>, Fault>| link.map_err(|fault| faults.push(fault)).ok();
        let input = |reference: &'a Value| match reference.as_str() {
            Some(text) => self.link(text, "from", by_id),
            None => {
                Err(Fault::error("invalid_setting", format!("from must be a shape's id, not {reference}.")).at("from"))
            }
        };
        let inputs: Vec<_> = references.iter().filter(|_| inputs != Inputs::None).map(input).map(&mut kept).collect();
        let sides =
            kind.into_iter().flat_map(|kind| kind.side_inputs).flat_map(|pattern| links::matching(body, pattern));
        let sides: Vec<_> = sides.filter_map(|(field, text)| kept(self.link(text, &field, by_id))).collect();
        for link in inputs.iter().flatten().chain(&sides).filter(|link| link.output.is_empty()) {
            self.shapes[link.shape].main_output_read = true;
        }
        let shape = &mut self.shapes[index];
        (shape.inputs, shape.sides) = (inputs, sides);
        shape.faults.extend(faults);
    }

    fn link(&self, text: &'a str, field: &str, by_id: &HashMap<&str, usize>) -> Result<Link<'a>, Fault> {
        let fault = |code, message: String| Fault::error(code, message).at(field);
        let (id, output) = text.rsplit_once('.').filter(|_| !by_id.contains_key(text)).unwrap_or((text, ""));
        let Some(&shape) = by_id.get(id) else {
            let meant = did_you_mean(id, self.shapes.iter().map(|shape| shape.id))
                .map(|meant| format!(" Did you mean {meant}?"));
            return Err(match id {
                "" => fault("no_input", "Connect a shape here.".into()),
                _ => fault("unknown_shape", format!("There is no shape called {id}.{}", meant.unwrap_or_default())),
            });
        };
        match self.shapes[shape].kind {
            Some(kind) if !kind.gives_output() => {
                Err(fault("unknown_output", format!("{id} is a {}, which has no output.", kind.kind.name)))
            }
            Some(kind) if !output.is_empty() && !kind.other_outputs.contains(&output) => {
                let meant = did_you_mean(output, kind.other_outputs.iter().copied())
                    .map(|meant| format!(" Did you mean {id}.{meant}?"));
                Err(fault(
                    "unknown_output",
                    format!("{id} has no output called {output}.{}", meant.unwrap_or_default()),
                ))
            }
            _ => Ok(Link { shape, output, field: field.into() }),
        }
    }

    fn graph(&self) -> DiGraph<(), Connector> {
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = self.shapes.iter().map(|_| graph.add_node(())).collect();
        for (shape, node) in self.shapes.iter().zip(&nodes) {
            graph.extend_with_edges(
                shape.inputs.iter().flatten().map(|link| (nodes[link.shape], *node, Connector::Main)),
            );
            graph.extend_with_edges(shape.sides.iter().map(|link| (nodes[link.shape], *node, Connector::Side)));
        }
        graph
    }

    fn sort(&mut self, graph: &DiGraph<(), Connector>) {
        for mut component in kosaraju_scc(graph).into_iter().rev() {
            component.sort();
            if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
                let ids: Vec<&str> = component.iter().take(10).map(|node| self.shapes[node.index()].id).collect();
                let message =
                    format!("Records would go round in a cycle through {}. Remove a connector.", ids.join(", "));
                component
                    .iter()
                    .for_each(|node| self.shapes[node.index()].faults.push(Fault::error("cycle", &message).at("from")));
            }
            self.order.extend(component.iter().map(|node| node.index()));
        }
    }

    /// The primary source is the one whose records reach a destination.
    fn find_sources(&mut self, graph: &DiGraph<(), Connector>) {
        let mut delivers = vec![false; self.shapes.len()];
        for &index in self.order.iter().rev() {
            let edges = || {
                graph
                    .edges_directed(NodeIndex::new(index), Outgoing)
                    .map(|edge| (*edge.weight(), edge.target().index()))
            };
            delivers[index] = self.shapes[index].has_role(Role::Destination)
                || edges().any(|(by, to)| by == Connector::Main && delivers[to]);
            let feeds_side = edges().any(|(by, to)| by == Connector::Side || self.shapes[to].secondary);
            self.shapes[index].secondary = feeds_side && !delivers[index];
        }
        let sources = || (0..self.shapes.len()).filter(|index| self.shapes[*index].has_role(Role::Source));
        let delivering: Vec<usize> = sources().filter(|index| delivers[*index]).collect();
        self.primary = delivering.first().copied().or_else(|| sources().find(|index| !self.shapes[*index].secondary));
        for &other in delivering.iter().skip(1) {
            let message = format!(
                "A flow has one primary source, and {} is that already. Bring these records in with Merge or Compose.",
                self.shapes[delivering[0]].id
            );
            self.shapes[other].faults.push(Fault::error("second_source", message));
        }
    }
}

fn identify<'a>(graph: &GraphKind, id: &'a str, body: &'a JsonObject) -> Drawn<'a> {
    let mut faults = Vec::new();
    let name = body.get("kind").and_then(Value::as_str).unwrap_or_default();
    let kind = kind::find(
        graph.shapes,
        |entry| &entry.kind,
        name,
        &format!("kind of {} shape", graph.rule_type.replace('_', " ")),
        "kind",
    )
    .map_err(|fault| faults.push(fault))
    .ok();
    if body.get("label").is_some_and(|label| !label.is_string() && !label.is_null()) {
        faults.push(Fault::error("invalid_setting", "label must be text.").at("label"));
    }
    Drawn { id, body, kind, inputs: Vec::new(), sides: Vec::new(), faults, main_output_read: false, secondary: false }
}
