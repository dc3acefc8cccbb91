//! What is kept for the user, outside any project.

use std::path::{Path, PathBuf};

use flowloom_datasets::trust::config_folder;
use flowloom_model::{Error, Result};
use flowloom_store::write_atomically;

use crate::Project;

const RECENT_FILE: &str = "recent.json";
const MAX_RECENT: usize = 10;

/// Where projects go when the user names no folder.
pub fn projects_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("FLOWLOOM_PROJECTS_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let documents = dirs::document_dir().or_else(|| Some(dirs::home_dir()?.join("Documents")));
    let folder = chosen.or(documents.map(|documents| documents.join("Flowloom")));
    folder.ok_or_else(|| Error::new("there is no home folder; set FLOWLOOM_PROJECTS_DIR"))
}

/// The projects that were opened in the designer and still exist, the latest first.
pub fn recent_projects() -> Vec<PathBuf> {
    let read =
        || -> Result<Vec<PathBuf>> { Ok(serde_json::from_slice(&std::fs::read(config_folder()?.join(RECENT_FILE))?)?) };
    read().unwrap_or_default().into_iter().filter(|project| Project::exists(project)).collect()
}

pub fn remember_project(project: &Path) -> Result<()> {
    let others = recent_projects().into_iter().filter(|other| other != project);
    let recent: Vec<PathBuf> = std::iter::once(project.into()).chain(others).take(MAX_RECENT).collect();
    write_atomically(&config_folder()?.join(RECENT_FILE), serde_json::to_string_pretty(&recent)?)
}
