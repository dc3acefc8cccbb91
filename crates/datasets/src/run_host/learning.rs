//! A run's adaptive models: those that it scores with, and the responses that its commits learn.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_model::{Error, Result};
use flowloom_records::models::{Lessons, StoredModel};
use flowloom_store::target::{Progress, Target};
use parking_lot::Mutex;

use crate::fingerprint::hash_of;
use crate::models::{teach, teach_shared};
use crate::{Clock, ReadHost};

#[derive(Default)]
pub struct Learning {
    /// With the place of the destination that each belongs to.
    lessons: Mutex<Vec<(String, Arc<dyn Lessons>)>>,
    /// The files that hold the models as they were at the run's start.
    copies: Mutex<Vec<PathBuf>>,
}

impl Learning {
    pub fn add(&self, place: &str, lessons: Arc<dyn Lessons>) {
        self.lessons.lock().push((place.into(), lessons));
    }

    pub fn size(&self) -> usize {
        self.lessons.lock().iter().map(|(_, lessons)| lessons.size()).sum()
    }

    /// The run's copy of a rule's models. Where it has none yet, it keeps what `load` gives.
    pub fn pinned(
        &self,
        folder: &Path,
        rule: &str,
        load: impl FnOnce() -> Result<Vec<StoredModel>>,
    ) -> Result<Vec<StoredModel>> {
        let path = folder.join(format!("models-{:016x}", hash_of(rule)));
        if path.exists() {
            let models = postcard::from_bytes(&fs::read(&path)?);
            return models.map_err(|_| Error::new("the run's copy of its adaptive models is damaged; restart the run"));
        }
        let models = load()?;
        fs::write(&path, postcard::to_stdvec(&models).map_err(Error::new)?)?;
        self.copies.lock().push(path);
        Ok(models)
    }

    pub fn sync_copies(&self) -> Result<()> {
        self.copies.lock().iter().try_for_each(|path| Ok(File::options().append(true).open(path)?.sync_all()?))
    }

    /// Shared models learn before the run's own transaction, so that a crash between the two only brings repeats.
    /// Gives the number of repeats at each place.
    pub fn teach_shared(&self, read: &ReadHost) -> Result<Option<Vec<u64>>> {
        let Some(home) = read.shared_models()? else { return Ok(None) };
        let each = |(_, lessons): &(String, Arc<dyn Lessons>)| match lessons.size() {
            0 => Ok(0),
            _ => teach_shared(&**lessons, &home, read.around.clock),
        };
        self.lessons.lock().iter().map(each).collect::<Result<_>>().map(Some)
    }

    /// Others learn within the transaction, so two processes take turns and each starts from the other's result.
    pub fn teach(
        &self,
        shared: Option<&[u64]>,
        target: &Target,
        run: u64,
        clock: Clock,
        progress: &mut Progress,
    ) -> Result<()> {
        let all = self.lessons.lock();
        for (index, (place, lessons)) in all.iter().enumerate().filter(|(_, (_, lessons))| lessons.size() > 0) {
            let repeats = shared.map_or_else(|| teach(&**lessons, target, clock), |repeats| Ok(repeats[index]))?;
            target.tally(run, place, "skipped", repeats)?;
            progress.written.insert("the adaptive models".into());
        }
        Ok(())
    }

    pub fn settle(&self, committed: bool) {
        self.lessons.lock().iter().for_each(|(_, lessons)| lessons.settle(committed));
    }
}
