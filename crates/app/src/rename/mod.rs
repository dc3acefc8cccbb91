//! Find uses and Rename. The designer takes the renamed rules as one edit, and the command line saves them.

mod catch_up;

use flowloom_engine::references::{self, Renaming, Subject, Uses};
use flowloom_model::{Catalog, Result, Rule, bail};
use flowloom_store::project::Snapshot;

pub(crate) use self::catch_up::CatchUp;
use crate::{App, Project};

impl Project {
    /// What a rename would do. It changes nothing.
    pub fn renaming(&self, catalog: &Catalog, subject: &Subject, to: &str, with_matches: bool) -> Result<Renaming> {
        let fields =
            |rule: &Rule| Some(self.read_model(rule).ok()?.inputs().iter().map(|it| it.name.to_string()).collect());
        references::rename(catalog, subject, to, with_matches, &fields)
    }

    /// Saves a renaming of the snapshot's saved rules, all or nothing.
    pub fn save_renaming(&self, seen: &Snapshot, renaming: &Renaming) -> Result<()> {
        // Saving such edits later would bring the old name back.
        for (id, entry) in seen.entries.iter().filter(|(_, entry)| entry.is_unsaved()) {
            let Some(rule) = entry.draft.as_ref().or(entry.saved.as_ref()) else { continue };
            let has_name = serde_json::to_string(&rule.body)?.contains(&renaming.name);
            if has_name || renaming.rules.iter().any(|renamed| renamed.id == *id) {
                bail!("the designer has unsaved edits to {}; save or revert them first, or rename there", rule.name());
            }
        }
        let rules = renaming.rules.iter().map(|renamed| Rule { id: renamed.id.clone(), body: renamed.rule.clone() });
        self.database().rewrite(seen, rules.collect())
    }
}

impl App {
    pub(crate) fn find_uses(&self, subject: Subject) -> Result<Uses> {
        references::uses(&self.project()?.snapshot()?.working, &subject)
    }

    pub(crate) fn plan_rename(&self, subject: Subject, to: String, with_matches: bool) -> Result<Renaming> {
        let project = self.project()?;
        project.renaming(&project.snapshot()?.working, &subject, &to, with_matches)
    }
}
