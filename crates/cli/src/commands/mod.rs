//! What each command does. They all work on saved rules, never on the designer's unsaved edits.

pub mod add;
pub mod check;
pub mod connect;
pub mod definitions;
mod diff;
pub mod explain;
pub mod history;
pub mod records;
pub mod rename;
pub mod run;
pub mod targets;
pub mod testing;
pub mod versions;
pub mod what_if;

use std::path::Path;
use std::sync::Arc;

use flowloom_app::Project;
use flowloom_engine::view::FailureView;
use flowloom_model::{Catalog, Result};

use crate::say;
use crate::terminal::counted;

/// How many failed records are shown on standard error.
const FAILURES_SHOWN: usize = 10;

/// Wrong usage, which is 2, never gets this far.
#[derive(Clone, Copy)]
pub enum Exit {
    Fine = 0,
    Failed = 1,
    FailedRecords = 3,
}

pub struct Context<'a> {
    pub folder: &'a Path,
    pub target: &'a str,
    pub trust: bool,
}

impl Context<'_> {
    fn project(&self) -> Result<Project> {
        Project::open(self.folder)?.at(self.target)
    }

    /// For a command that adds rules, and so creates the project and the target if need be.
    fn project_to_fill(&self) -> Result<Project> {
        flowloom_model::placement::require_target_name(self.target)?;
        Project::create(self.folder)?.at_any(self.target)
    }

    /// The project, which must exist, and its saved rules.
    fn open(&self) -> Result<(Project, Arc<Catalog>)> {
        self.open_with(|project| Ok(project.snapshot()?.saved.clone()))
    }

    fn open_with(&self, saved: impl FnOnce(&Project) -> Result<Arc<Catalog>>) -> Result<(Project, Arc<Catalog>)> {
        let project = self.project()?;
        let (catalog, unsaved) = (saved(&project)?, project.unsaved_count()?);
        if unsaved > 0 {
            say!("note: the designer has unsaved edits to {}, which are left out", counted(unsaved, "rule"));
        }
        Ok((project, catalog))
    }
}

fn say_failures(first: &[FailureView], total: u64) {
    for failure in first.iter().take(FAILURES_SHOWN) {
        let place = if failure.shape.is_empty() { String::new() } else { format!(" at {}", failure.shape) };
        say!("a record failed{place}: {}", failure.message);
    }
    if total > FAILURES_SHOWN as u64 {
        say!("and {} more", total - FAILURES_SHOWN as u64);
    }
}
