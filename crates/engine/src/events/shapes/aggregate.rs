use flowloom_expr::{Target, WindowAggregates};
use flowloom_model::Type;
use flowloom_model::fields::Assignments;
use schemars::JsonSchema;
use serde::Deserialize;

use super::task;
use super::window::WindowPlan;
use crate::events::Part;
use crate::events::strategy::part_of;
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite, listed};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Aggregate>("aggregate", "Aggregate", "sigma", Family::Group)
    .starting_as(r#"{"set": {".Count": "count()"}}"#);

/// Works out counts and totals over the window above it. Each result is the window's last event with these added.
#[derive(Deserialize, JsonSchema)]
struct Aggregate {
    /// Such as count(), sum(.Amount) or last(.Amount) - first(.Amount).
    #[schemars(title = "Aggregates")]
    set: Assignments,
}

impl Shape for Aggregate {
    fn summary(&self) -> String {
        listed(self.set.0.values().map(|value| &**value))
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let window = match site.inputs.as_slice() {
            [only] => part_of::<WindowPlan>(&site.plan.nodes[only.from.node]),
            _ => None,
        };
        let is_broken = |node: &crate::plan::Node| {
            crate::events::strategy::any_part(node).is_none() && node.task.output().incomplete
        };
        if window.is_none() && !site.inputs.iter().all(|input| is_broken(&site.plan.nodes[input.from.node])) {
            site.error("needs_window", "from", "An aggregate must directly follow one window. Put a Window before it.");
        }
        let (members, mut result, mut bounds) = (site.input_scope(), site.input.clone(), Vec::new());
        if window.is_none_or(|window| window.has_bounds()) {
            for name in [".WindowStart", ".WindowEnd"] {
                let bound = site.compiler.target("from", name, &result, &Type::DateTime);
                result = bound.schema().clone();
                bounds.push(bound);
            }
        }
        let aggregates = site.compiler.window_aggregates("set", &self.set, &members, &result);
        let changed = bounds.iter().map(|bound| bound.name().to_string()).chain(aggregates.changed()).collect();
        let output = aggregates.schema().clone();
        Some(task(AggregatePlan { aggregates, bounds }, &output).changing(changed))
    }
}

/// Its window runs it.
pub struct AggregatePlan {
    pub aggregates: WindowAggregates,
    /// Where the window's start and end go, if it has them.
    pub bounds: Vec<Target>,
}

impl Part for AggregatePlan {}
