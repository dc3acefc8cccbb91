//! Keeps a target's saved rules in step with a folder of definitions, three ways against what they last agreed on.

mod exchange;
mod files;
mod git;
mod matching;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use flowloom_model::{Error, Result, bail};
use serde::Serialize;
use ts_rs::TS;

use self::files::Files;
pub use self::git::offer_to_git;
use super::compare::{Conflict, Keep};
use crate::Project;

#[derive(Debug, Default, Clone, Serialize, TS)]
pub struct SyncReport {
    /// The rules that the folder added, changed or deleted.
    pub brought_in: Vec<String>,
    /// The rules whose files were written or removed.
    pub written: Vec<String>,
    pub problems: Vec<FileProblem>,
}

/// Why a file and its rules were left as they are.
#[derive(Debug, Clone, Serialize, TS)]
pub struct FileProblem {
    /// Within the folder.
    pub file: String,
    pub message: String,
    pub conflicts: Vec<Conflict>,
    /// Whether a merge left the conflicts in the file. Otherwise ours is the project and theirs is the folder.
    pub from_merge: bool,
}

/// Settles the conflicts of one file or, without a name, of all.
pub struct Settlement {
    pub file: Option<String>,
    pub keep: Keep,
}

impl FileProblem {
    fn new(file: &str, message: impl ToString) -> Self {
        Self { file: file.into(), message: message.to_string(), conflicts: Vec::new(), from_merge: false }
    }
}

fn side_for(settlement: Option<&Settlement>, file: &str) -> Option<Keep> {
    settlement.filter(|it| it.file.as_ref().is_none_or(|named| named == file)).map(|it| it.keep)
}

impl Project {
    pub fn linked_folder(&self) -> Result<Option<PathBuf>> {
        Ok(self.database().linked_folder()?.map(|folder| self.folder().join(folder)))
    }

    /// Links a folder that the user has chosen, which allows it. It is made if need be.
    pub fn link_folder(&self, folder: &Path) -> Result<()> {
        let was_there = folder.is_dir();
        let made = std::fs::create_dir_all(folder).and_then(|()| dunce::canonicalize(folder));
        let folder = made.map_err(|error| Error::new(error).within(format!("can't use {}", folder.display())))?;
        self.runs().allow_path(&folder)?;
        self.runs().require_permission(&folder)?;
        self.keep_databases_out_of_git()?;
        let stored = folder.strip_prefix(self.folder()).unwrap_or(&folder);
        let stored = stored.to_str().ok_or_else(|| Error::new("the folder's path must be Unicode text"))?;
        let is_linked = self.database().linked_folder()?.is_some_and(|linked| linked == stored);
        if is_linked && was_there && !files::list(&folder)?.is_empty() {
            return Ok(());
        }
        self.database().link_folder(Some(stored))
    }

    /// The folder's files stay.
    pub fn unlink_folder(&self) -> Result<()> {
        self.database().link_folder(None)
    }

    /// The link is kept in the project, so that of somebody else's project needs permission like any path in a rule.
    fn allowed_folder(&self, trust: bool) -> Result<PathBuf> {
        let linked = self.linked_folder()?;
        let linked = linked.ok_or_else(|| Error::new("no folder is linked; name one, as in flowloom sync rules"))?;
        let folder = self.runs().trust(trust)?.file(&linked, None)?;
        if !folder.is_dir() {
            bail!("the folder {} is gone, so nothing was changed; link it again to write it anew", folder.display());
        }
        Ok(folder)
    }

    /// It changes whenever a definition in the folder does, and reads none of them.
    pub fn folder_stamp(&self) -> Result<u64> {
        let (folder, mut hasher) = (self.allowed_folder(false)?, DefaultHasher::new());
        for path in files::list(&folder)? {
            (path.metadata().ok().map(|file| (file.len(), file.modified().ok())), path).hash(&mut hasher);
        }
        folder.hash(&mut hasher);
        Ok(hasher.finish())
    }

    pub fn sync(&self, trust: bool, settlement: Option<&Settlement>) -> Result<SyncReport> {
        let folder = self.allowed_folder(trust)?;
        self.database().sync(|state| {
            let files = Files::read(&folder, settlement)?;
            if files.is_empty() && state.agreed.len() > 1 {
                bail!(
                    "the folder {} has no definitions left, so nothing was changed; link it again to write them anew",
                    folder.display()
                );
            }
            exchange::exchange(&state, files, settlement)
        })
    }
}
