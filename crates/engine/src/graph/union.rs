//! Unites the properties of several inputs by name.

use std::sync::Arc;

use flowloom_expr::{Clash, Projection};
use flowloom_model::{Fault, Schema, SchemaRef};

use crate::plan::{Input, Node, Plan, Port, Task, Work};

/// A shape's inputs and the schema that it gets. A missing port stands for an input that is broken.
pub fn unite(plan: &Plan, ports: &[Option<Port>], faults: &mut Vec<Fault>) -> (Vec<Input>, SchemaRef) {
    let schemas = ports.iter().map(|port| port.map_or_else(Schema::unknown, |port| plan.schema_at(port).clone()));
    let schema = schemas.reduce(|so_far, next| united(&so_far, &next, faults)).unwrap_or_else(Schema::unknown);
    let input = |from: &Port| {
        let own = plan.schema_at(*from);
        let differs = !Arc::ptr_eq(own, &schema) && own.fields != schema.fields;
        Input { from: *from, widening: differs.then(|| Arc::new(Projection::new(own, &schema).0)) }
    };
    (ports.iter().flatten().map(input).collect(), schema)
}

/// Adds a node that does `work` on all that reaches these destinations. Each clash comes with the one that causes it.
pub fn unite_destinations(plan: &mut Plan, destinations: &[usize], work: Work) -> Option<(usize, Vec<(usize, Fault)>)> {
    let first = &plan.nodes[*destinations.first()?];
    let (mut so_far, parameters, mut located) = (first.input.clone(), first.parameters.clone(), Vec::new());
    for node in &destinations[1..] {
        let mut faults = Vec::new();
        so_far = united(&so_far, &plan.nodes[*node].input, &mut faults);
        located.extend(faults.into_iter().map(|fault| (*node, fault.at(""))));
    }
    let ports: Vec<_> = destinations.iter().map(|node| Some(Input::main_of(*node).from)).collect();
    let (inputs, input) = unite(plan, &ports, &mut Vec::new());
    let task = Task::new(work, input.clone());
    let output = Node { place: "/output".into(), shape: None, within: None, inputs, input, parameters, task };
    Some((plan.push(output), located))
}

/// The class is the first input's.
pub fn united(first: &SchemaRef, second: &SchemaRef, faults: &mut Vec<Fault>) -> SchemaRef {
    if Arc::ptr_eq(first, second) {
        return first.clone();
    }
    let (mut schema, clashes) = flowloom_expr::united(first, second);
    for Clash { name, from, to } in clashes {
        let message = format!("{name} is {from} on one path and {to} on another, so they can't be united.");
        faults.push(Fault::error("type_clash", message).at("from"));
    }
    Arc::make_mut(&mut schema).class.clone_from(&first.class);
    schema
}
