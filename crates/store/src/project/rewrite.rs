//! Changes several saved rules at once, by their ids.

use std::sync::Arc;

use flowloom_model::{Result, Rule, bail};

use super::change::{self, Arrival, Changes};
use super::{ProjectDatabase, Snapshot};

impl ProjectDatabase {
    /// Saves these rules, all or none. They were worked out from `seen`, so it refuses if a rule has changed since.
    pub fn rewrite(&mut self, seen: &Snapshot, rules: Vec<Rule>) -> Result<()> {
        self.write(|connection, before| {
            if before.saved.rules() != seen.saved.rules() || before.working.rules() != seen.working.rules() {
                bail!("the rules have changed in the meantime, so nothing was saved; try again");
            }
            let changes: Changes = rules.into_iter().map(|rule| (rule.id.clone(), Some(Arc::new(rule)))).collect();
            change::apply(connection, before, &changes, Arrival::Saved)
        })
    }
}
