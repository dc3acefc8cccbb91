use std::fs;
use std::io::{self, Write};
use std::path::Path;

use flowloom_model::{Error, Result};

/// Replaces a file in one step, so that a crash or a full disk leaves the old one whole. Folders are created.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    replace(path, contents.as_ref())
        .map_err(|error| Error::new(error).within(format!("can't write {}", path.display())))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    let path = match &old {
        // A device or a pipe, such as /dev/stdout, must be written and not replaced.
        Some(old) if !old.is_file() => return fs::write(path, contents),
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // Created this way it gets the user's usual permissions, where tempfile's own would be private.
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
