//! What a shape that loads models at its start asks of a run.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use flowloom_model::Result;
use flowloom_records::host::Host;

use super::{Environment, Nesting, Setup};
use crate::exec::ledger::Ledger;
use crate::exec::{Control, RunOptions};
use crate::plan::Plan;

impl Setup<'_> {
    pub fn control(&self) -> &Control {
        self.environment.control
    }

    /// Pretrained models are as slow as calls, so their morsels are cut as small.
    pub(super) fn announce_models(&self) -> Result<()> {
        let Some(analyzer) = &self.node.task.analyzer else { return Ok(()) };
        if let Some(rows) = analyzer.announce(self)? {
            self.environment.rows_for_calls.fetch_min(rows, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// Prepares one node as a preview would, and runs none.
pub fn set_up<T>(
    plan: &Arc<Plan>,
    node: usize,
    host: &dyn Host,
    options: &RunOptions,
    control: &Control,
    ask: impl FnOnce(&Setup<'_>) -> Result<T>,
) -> Result<T> {
    let mut environment = Environment::new(host, options, control, Ledger::default());
    environment.prepare(plan, &[node])?;
    ask(&Setup::new(&environment, plan, node, &Nesting::default())?)
}
