//! Names for new rules, files and folders that take nothing else's place.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use flowloom_model::{Error, Result};

/// `wanted`, then `wanted_2`, `wanted_3` and so on.
pub fn candidates(wanted: &str, separator: char) -> impl Iterator<Item = String> {
    std::iter::once(wanted.into()).chain((2u64..).map(move |number| format!("{wanted}{separator}{number}")))
}

/// Creates a folder in `parent` that was not there before.
pub fn fresh_folder(parent: &Path, wanted: &str) -> Result<PathBuf> {
    let refusal = |error| Error::new(error).within(format!("can't create a folder in {}", parent.display()));
    std::fs::create_dir_all(parent).map_err(refusal)?;
    let attempts = candidates(wanted, ' ').map(|name| parent.join(name));
    let mut attempts = attempts.map(|folder| std::fs::create_dir(&folder).map(|()| folder));
    let created = attempts.find(|attempt| !matches!(attempt, Err(error) if error.kind() == ErrorKind::AlreadyExists));
    created.expect("the candidates never end").map_err(refusal)
}
