//! The History view, the linked folder, and pictures of graphs.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flowloom_engine::Checker;
use flowloom_engine::view::Analysis;
use flowloom_model::{Error, JsonObject, Result};
use serde::Serialize;
use ts_rs::TS;

use super::App;
use crate::history::compare::{Keep, RuleDiff, diff_rule};
use crate::history::folder::{Settlement, SyncReport};
use crate::history::{Version, rebased};
use crate::transfer::write_beside_databases;

/// How long a folder must stay as it is before it is read, so that a checkout is not caught halfway.
const SETTLING: Duration = Duration::from_millis(150);

#[derive(Serialize, TS)]
pub struct RevisionView {
    pub number: usize,
    /// Projects store "draft" where the designer says "unsaved edits".
    pub reason: String,
    pub created: String,
    pub is_saved: bool,
}

#[derive(Serialize, TS)]
pub struct DeletedRule {
    pub id: String,
    pub rule_type: String,
    pub name: String,
}

#[derive(Serialize, TS)]
pub struct RuleState {
    pub rule: JsonObject,
    /// Among the rules of its own time.
    pub analysis: Analysis,
}

#[derive(Serialize, TS)]
pub struct VersionDiff {
    pub before: Option<RuleState>,
    pub after: Option<RuleState>,
    /// Null when they are the same but for moves.
    pub diff: Option<RuleDiff>,
}

#[derive(Clone, Serialize, TS)]
pub struct FolderState {
    pub folder: String,
    /// It goes up whenever the saved rules change.
    pub change: u64,
    pub report: SyncReport,
    /// Why nothing could be synced.
    pub refusal: Option<String>,
}

/// The last sync, with the project, target and folder stamp that it was of.
pub(super) type LastSync = Option<((PathBuf, String, u64), FolderState)>;

impl App {
    /// The latest first.
    pub(crate) fn revisions(&self, id: String) -> Result<Vec<RevisionView>> {
        let revisions = self.project()?.revisions(&id)?.into_iter().rev();
        Ok(revisions
            .map(|it| RevisionView {
                number: it.number,
                reason: it.reason.replace("draft", "unsaved edits"),
                created: it.created,
                is_saved: it.is_saved,
            })
            .collect())
    }

    pub(crate) fn deleted_rules(&self) -> Result<Vec<DeletedRule>> {
        let (working, all) = (self.working_set()?, self.project()?.rules_with_history()?);
        let deleted = all.iter().filter(|rule| working.by_id(&rule.id).is_none());
        Ok(deleted
            .map(|it| DeletedRule { id: it.id.clone(), rule_type: it.rule_type().into(), name: it.name().into() })
            .collect())
    }

    pub(crate) fn diff_versions(&self, id: String, before: Option<Version>, after: Version) -> Result<VersionDiff> {
        let project = self.project()?;
        let state = |version: Version| -> Result<Option<RuleState>> {
            let catalog = project.catalog_at(&id, version)?;
            Ok(catalog
                .by_id(&id)
                .map(|it| RuleState { rule: it.body.clone(), analysis: Checker::new(&catalog).check(it) }))
        };
        let (before, after) = (before.map(state).transpose()?.flatten(), state(after)?);
        let diff = diff_rule(before.as_ref().map(|it| &it.rule), after.as_ref().map(|it| &it.rule));
        Ok(VersionDiff { before, after, diff })
    }

    /// The designer makes it the draft itself, as a step that can be undone.
    pub(crate) fn restored_rule(&self, id: String, revision: usize) -> Result<JsonObject> {
        self.project()?.restored(&id, revision)
    }

    pub(crate) fn rebase_draft(
        &self,
        old: Option<JsonObject>,
        draft: JsonObject,
        new: Option<JsonObject>,
    ) -> Result<JsonObject> {
        rebased(old.as_ref(), &draft, new.as_ref())
    }

    /// A relative path starts at the project. Without one, the link is removed.
    pub(crate) fn link_folder(&self, path: Option<String>) -> Result<()> {
        let project = self.project()?;
        *self.last_sync.lock() = None;
        path.map_or_else(|| project.unlink_folder(), |path| project.link_folder(&project.folder().join(path)))
    }

    /// Syncs now, and settles the conflicts of a file if a side is given.
    pub(crate) fn sync_folder(&self, file: Option<String>, keep: Option<Keep>) -> Result<SyncReport> {
        *self.last_sync.lock() = None;
        self.project()?.sync(false, keep.map(|keep| Settlement { file, keep }).as_ref())
    }

    /// Syncs if the folder or the saved rules have changed. It costs little otherwise, so it may be asked often.
    pub(crate) fn watch_folder(&self) -> Result<Option<FolderState>> {
        let (project, mut last) = (self.project()?, self.last_sync.lock());
        let Some(folder) = project.linked_folder()? else { return Ok(None) };
        let (folder, change) = (folder.display().to_string(), project.database().last_change()?);
        let mut state = FolderState { folder, change, report: SyncReport::default(), refusal: None };
        let mut sync = || -> Result<()> {
            let seen = (project.folder().to_owned(), project.target().to_owned(), project.folder_stamp()?);
            if let Some((_, earlier)) = last.as_ref().filter(|(known, _)| known.0 == seen.0 && known.1 == seen.1) {
                state.report.problems.clone_from(&earlier.report.problems);
            }
            match last.as_ref().filter(|(known, _)| *known == seen) {
                Some((_, earlier)) if earlier.change == change => return Ok(()),
                Some(_) => {}
                None => std::thread::sleep(SETTLING),
            }
            if project.folder_stamp()? == seen.2 {
                state.report = project.sync(false, None)?;
                *last = Some((seen, state.clone()));
                state.change = project.database().last_change()?;
            }
            Ok(())
        };
        let refusal = sync().err().map(|error| error.to_string());
        Ok(Some(FolderState { refusal, ..state }))
    }

    /// Whether git merges the linked folder's definitions through Flowloom, after seeing to it if asked.
    pub(crate) fn folder_git(&self, set_up: bool) -> Result<bool> {
        let project = self.project()?;
        if set_up {
            project.set_up_git(false)?;
        }
        project.is_git_set_up()
    }

    pub(crate) fn save_picture(&self, to: String, base64: String) -> Result<()> {
        write_beside_databases(to.as_ref(), BASE64_STANDARD.decode(base64).map_err(Error::new)?)
    }
}
