//! Keeps what is slow to make, in memory or in a folder, under a hash of all that it is made from.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use flowloom_model::{Error, Result};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const MOST_IN_MEMORY: usize = 4;
const MOST_FILES: usize = 24;

pub fn key_of(parts: &impl Serialize) -> Result<String> {
    Ok(hex::encode(Sha256::digest(postcard::to_stdvec(parts).map_err(Error::new)?)))
}

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

/// The latest few values. Whoever asks for one that is being made waits for it.
pub struct Recent<T>(Mutex<Vec<(String, Slot<T>)>>);

impl<T> Recent<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = {
            let mut slots = self.0.lock();
            let known = slots.iter().position(|(own, _)| own == key);
            let slot = known.map(|index| slots.remove(index).1).unwrap_or_default();
            slots.insert(0, (key.into(), slot.clone()));
            slots.truncate(MOST_IN_MEMORY);
            slot
        };
        let mut value = slot.lock();
        match &*value {
            Some(made) => Ok(made.clone()),
            None => Ok(value.insert(Arc::new(make()?)).clone()),
        }
    }
}

/// A file that can't be read or written only costs the time to make the value again.
pub fn in_folder<T: Serialize + DeserializeOwned>(
    folder: Option<&Path>,
    name: &str,
    is_sound: impl FnOnce(&T) -> bool,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let Some(folder) = folder else { return make() };
    if let Some(value) = read(&folder.join(name)).filter(is_sound) {
        return Ok(value);
    }
    let value = make()?;
    _ = write(folder, name, &value);
    Ok(value)
}

/// Links are not followed, as the folder may have come from somebody else.
fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    file.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    postcard::from_bytes(&fs::read(file).ok()?).ok()
}

fn write(folder: &Path, name: &str, value: &impl Serialize) -> Result<()> {
    fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&file, postcard::to_stdvec(value).map_err(Error::new)?)?;
    file.persist(folder.join(name)).map_err(Error::new)?;
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().collect();
    files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|file| file.modified()).ok()));
    files.iter().skip(MOST_FILES).try_for_each(|old| Ok(fs::remove_file(old.path())?))
}
