//! A strategy within a strategy. Its shapes are copied into the caller's plan.

use std::mem;
use std::sync::Arc;

use flowloom_model::fields::RuleRef;
use flowloom_model::{Fault, Schema};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::graph::{self, Given};
use crate::plan::{Input, Node, Task, Work};
use crate::shapes::{Inputs, Role, Shape, ShapeKind, ShapeSite};
use crate::strategies::{GRAPH, RESULT, called_rule, shapes_of, subject_text};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<SubStrategy>("sub_strategy", "Sub strategy", "target", Family::Call)
    .taking(Inputs::Optional)
    .starting_as(r#"{"rule": ""}"#);
pub const INPUT: ShapeKind = ShapeKind::of::<Wired>("input", "Input", "log-in", Family::Data).as_a(Role::Source);

/// Gives another strategy's results for the same customer. What leads here goes to that strategy's Input shape.
#[derive(Deserialize, JsonSchema)]
struct SubStrategy {
    #[schemars(title = "Strategy", extend("x-rule" = "strategy"))]
    rule: RuleRef,
}

/// The place of the hidden node that unites what leads to a sub strategy.
pub fn entrance(shape: &str) -> String {
    format!("{shape}/")
}

/// Has the Input shapes among these nodes read `from`.
pub fn wire(nodes: &mut [Node], from: Input) {
    for node in nodes.iter_mut().filter(|node| matches!(node.task.work, Work::Input)) {
        (node.task.work, node.inputs, node.input) = (Work::Pass, vec![from.clone()], node.task.output().clone());
    }
}

impl Shape for SubStrategy {
    fn summary(&self) -> String {
        self.rule.to_string()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (inputs, customer) = (mem::take(&mut site.inputs), site.primary.clone()?);
        let is_wired = !inputs.is_empty();
        let is_broken = site.compiler.faults.iter().any(|fault| fault.field.as_deref() == Some("from"));
        let input = if is_wired || is_broken { site.input.clone() } else { RESULT.clone() };
        let (task, parameters) = (Task::new(Work::Pass, input.clone()), site.parameters.clone());
        let hidden = Node {
            place: entrance(site.id),
            shape: None,
            within: None,
            inputs,
            input: input.clone(),
            parameters,
            task,
        };
        let hidden = site.plan.push(hidden);
        let rule = called_rule(site, "strategy", &self.rule, &customer)?;
        if is_wired && !shapes_of(rule).any(|shape| shape["kind"] == "input") {
            let message = format!("{} has no Input shape, so the results that lead here are not used.", rule.name());
            site.report(Fault::warning("leads_nowhere", message).at("from"));
        }
        let subject = site.given.subject.clone().or_else(|| subject_text(site.rule).map(Into::into));
        let given = Given { record: Some(customer), input: Some(input), subject };
        let callee = graph::plan_at_call(site, "rule", rule, &GRAPH, &given)?;
        let first = site.plan.inline(&callee, rule.name(), site.id);
        wire(&mut site.plan.nodes[first..], Input::main_of(hidden));
        let results = first + callee.destinations.first()?;
        (site.inputs, site.input) = (vec![Input::main_of(results)], site.plan.nodes[results].input.clone());
        Some(Task::new(Work::Pass, site.input.clone()))
    }
}

/// Gives the results that lead into the Sub strategy shape that calls this strategy.
#[derive(Deserialize, JsonSchema)]
struct Wired {}

impl Shape for Wired {
    fn summary(&self) -> String {
        "From the caller".into()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let any_results = || Arc::new(Schema { incomplete: true, ..Schema::clone(&RESULT) });
        Some(Task::new(Work::Input, site.given.input.clone().unwrap_or_else(any_results)))
    }
}
