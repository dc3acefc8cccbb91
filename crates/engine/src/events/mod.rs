//! Event strategies: graphs whose shapes keep state for each key, in the order of the events' own time.
//!
//! A batch of events becomes a [`round::Round`]: each event is put on a step of its key, and the batch then goes through
//! one shape at a time, so that expressions run on whole columns. Only a shape's own bookkeeping goes event by event.

mod bag;
mod bench;
mod call;
mod follow;
mod packing;
mod round;
mod running;
mod shapes;
mod strategy;
mod trace;
mod trial;
mod windows;

use std::sync::Arc;

use flowloom_model::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::bench::*;
pub use self::call::{KIND, shapes_of};
pub use self::shapes::entry::Entry;
pub use self::strategy::Part;
pub use self::trial::{Observer, preview_job};
use crate::checker::{Checked, Focus};
use crate::graph::{self, Given, GraphKind, Sources};
use crate::plan::{Plan, Work};
use crate::site::Site;

pub const RULE_TYPE: &str = "event_strategy";

pub static GRAPH: GraphKind = GraphKind {
    rule_type: RULE_TYPE,
    shapes: shapes::KINDS,
    sources: Sources::One,
    one_destination: false,
    nouns: ["Real-time data shape", "Emit shape"],
    reads_primary: false,
};

pub const STARTER: &str =
    r#"{"shapes": [{"id": "events", "kind": "events", "key": []}, {"id": "emit", "kind": "emit", "from": "events"}]}"#;

/// Finds patterns in events over time, for each key by itself.
#[derive(Deserialize, JsonSchema)]
pub struct EventStrategy {
    #[serde(default, rename = "shapes")]
    _shapes: Vec<Value>,
    /// Events to preview and to test with.
    #[serde(default, rename = "samples")]
    #[schemars(extend("x-widget" = "records"))]
    _samples: Vec<Value>,
}

/// Without a class, its properties can only be checked where it is used.
pub fn check(site: &mut Site<'_>, focus: Focus<'_>, checked: &mut Checked) {
    let _: Option<EventStrategy> = graph::read_settings(site);
    let given = Given { record: site.own_class(), ..Given::default() };
    let mut plan = graph::plan(site, &GRAPH, &given, focus, checked);
    for (node, clash) in unite_emits(&mut plan).into_iter().flat_map(|(_, clashes)| clashes) {
        checked.analysis.diagnostics.push(clash.locate(site.rule, plan.nodes[node].shape.as_deref()));
    }
    checked.plan = Some(Arc::new(plan));
}

/// The node that gives what all the Emit shapes emit, and the clashes between them.
fn unite_emits(plan: &mut Plan) -> Option<(usize, Vec<(usize, Fault)>)> {
    match plan.destinations.clone().as_slice() {
        [only] => Some((*only, Vec::new())),
        emits => graph::unite_destinations(plan, emits, Work::Pass),
    }
}
