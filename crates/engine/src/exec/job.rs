//! A sound plan, ready to run any number of times.

use std::sync::Arc;

use crate::plan::Plan;
use crate::view::RunKind;

#[derive(Clone)]
pub struct Job {
    pub(crate) plan: Arc<Plan>,
    /// The ids of the flow's shapes, each of which a run reports on.
    pub(crate) shapes: Vec<String>,
    /// The node whose records a preview shows.
    pub(crate) shown: Option<usize>,
}

impl Job {
    pub fn run_kind(&self) -> RunKind {
        RunKind::of(&self.plan)
    }
}

impl RunKind {
    pub(crate) fn of(plan: &Plan) -> Self {
        if plan.input_schema().is_some() { Self::SingleCase } else { Self::Batch }
    }
}
