//! What holds for a data flow as a whole.

use std::sync::Arc;

use flowloom_model::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::checker::{Checked, Focus};
use crate::graph::{self, Given, GraphKind, Sources};
use crate::plan::{Plan, Work};
use crate::shapes;
use crate::site::Site;
use crate::view::RunKind;

pub static GRAPH: GraphKind = GraphKind {
    rule_type: "data_flow",
    shapes: shapes::KINDS,
    sources: Sources::OnePrimary,
    one_destination: false,
    nouns: ["source", "destination"],
    reads_primary: false,
};

pub const STARTER: &str = r#"{"shapes": [{"id": "source", "kind": "source"}, {"id": "destination", "kind": "destination", "from": "source"}]}"#;

/// Shapes that records go through, from a source to destinations.
#[derive(Deserialize, JsonSchema)]
pub struct DataFlow {
    #[serde(default, rename = "shapes")]
    _shapes: Vec<Value>,
    /// Records to preview with, for an abstract source.
    #[serde(default, rename = "samples")]
    #[schemars(extend("x-widget" = "records"))]
    _samples: Vec<Value>,
}

pub fn check(site: &mut Site<'_>, focus: Focus<'_>, checked: &mut Checked) {
    let _: Option<DataFlow> = graph::read_settings(site);
    let mut plan = graph::plan(site, &GRAPH, &Given::default(), focus, checked);
    let mut faults = unite_abstract_destinations(&mut plan);
    faults.extend(stream_faults(&plan));
    let located = faults.into_iter().map(|(node, fault)| fault.locate(site.rule, plan.nodes[node].shape.as_deref()));
    checked.analysis.diagnostics.extend(located);
    checked.analysis.run_kind = Some(RunKind::of(&plan));
    checked.analysis.guarantee = Some(crate::guarantee::guarantee(&plan, RunKind::of(&plan)));
    checked.plan = Some(Arc::new(plan));
}

fn unite_abstract_destinations(plan: &mut Plan) -> Vec<(usize, Fault)> {
    let is_abstract = |node: &usize| matches!(plan.nodes[*node].task.work, Work::Pass);
    let destinations: Vec<usize> = plan.destinations.iter().copied().filter(is_abstract).collect();
    let (output, clashes) = graph::unite_destinations(plan, &destinations, Work::Output).unzip();
    plan.output = output;
    clashes.unwrap_or_default()
}

/// What can't be done with records that never end.
fn stream_faults(plan: &Plan) -> Vec<(usize, Fault)> {
    let streams: Vec<usize> = (0..plan.nodes.len()).filter(|node| plan.nodes[*node].task.endless).collect();
    let below = plan.downstream_of(&streams);
    let mut faults = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        let mut mark = |code, message: String| {
            let within = node.within.as_ref().map(|within| format!(" (in {within})")).unwrap_or_default();
            faults.push((index, Fault::error(code, format!("{message}{within}"))));
        };
        if node.task.sides.iter().any(|side| below.binary_search(&side.from.node).is_ok()) {
            mark("stream_as_secondary", "A stream can't be a secondary source, because it never ends.".into());
        }
        if below.binary_search(&index).is_err() {
            continue;
        }
        if matches!(node.task.work, Work::Gather(_)) {
            mark(
                "needs_batch",
                "This needs a whole batch, but a stream never ends. Use an event strategy with a window.".into(),
            );
        }
        if let Some(name) = node.task.single_file_written() {
            mark(
                "needs_folder",
                format!(
                    "A real-time run never completes a single file. Make the path of {name} a folder, ending in a slash."
                ),
            );
        }
    }
    faults
}
