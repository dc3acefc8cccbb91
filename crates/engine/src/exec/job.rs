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
    /// Whether the shapes below that one can run too.
    pub(crate) is_sound: bool,
    /// For a preview inside an event strategy.
    pub(crate) observer: Option<Arc<crate::events::Observer>>,
}

impl Job {
    pub fn run_kind(&self) -> RunKind {
        RunKind::of(&self.plan)
    }

    /// Whether a run writes a single file in place of the one that is there.
    pub fn replaces_a_file(&self) -> bool {
        self.plan.nodes.iter().any(|node| node.task.single_file_written().is_some())
    }

    pub fn holds_records(&self) -> bool {
        self.plan.holds_records()
    }

    /// What a run of this kind promises after a stop or a crash.
    pub fn guarantee(&self, kind: RunKind) -> String {
        crate::guarantee::guarantee(&self.plan, kind)
    }

    /// Whether a run may be given this parameter.
    pub fn takes(&self, parameter: &str) -> bool {
        super::parameters::refuse_unknown(&self.plan, &[(parameter.into(), String::new())].into()).is_ok()
    }

    /// Browsing a stream, or a report on one, reads what is there and ends.
    pub(super) fn follows_a_stream(&self) -> bool {
        self.plan.reads_a_stream() && !self.shapes.is_empty()
    }
}

impl RunKind {
    pub(crate) fn of(plan: &Plan) -> Self {
        match plan.input_schema() {
            Some(_) => Self::SingleCase,
            None if plan.reads_a_stream() => Self::RealTime,
            None => Self::Batch,
        }
    }
}
