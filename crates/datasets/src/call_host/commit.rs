//! Makes what calls have written durable. All that can be refused is done before anything is committed.

use std::fs;
use std::path::Path;

use flowloom_model::data_set::{FilesMode, WriteOptions};
use flowloom_model::{Error, Result};
use flowloom_records::Turn;
use flowloom_records::stream::Sink;
use flowloom_store::target::{ForeignCommit, Home, Parcel, Target, TargetPaths};

use super::transactions::{self, Share, is_transactional};
use super::{CallHost, FolderRecords, Mark};
use crate::Clock;
use crate::file_sinks::{Folder, Hidden, Publication};
use crate::models::teach;
use crate::outbox::{put_in_place, sync_folder};

pub struct Committer {
    paths: TargetPaths,
    /// Opened, and so created, by the first commit.
    target: Option<Target>,
}

pub struct CommitError {
    pub reason: Error,
    /// Whether it came after the project's own data sets were saved, so that trying again would repeat that.
    pub saved_some: bool,
}

/// Hidden files, which are deleted unless they have been published.
#[derive(Default)]
struct Files(Vec<Publication>);

impl Drop for Files {
    fn drop(&mut self) {
        self.0.iter().for_each(|file| _ = fs::remove_file(&file.from));
    }
}

impl Committer {
    pub fn new(paths: &TargetPaths) -> Self {
        Self { paths: paths.clone(), target: None }
    }

    /// The project's own data sets take one transaction, and so do those of each PostgreSQL server. Either
    /// way the hosts hold nothing afterwards.
    pub fn commit(&mut self, hosts: &[&CallHost]) -> Result<(), CommitError> {
        let (mut foreign, mut files) = (ForeignCommit::default(), Files::default());
        let outside = hosts.iter().try_for_each(|host| host.write_outside(&mut foreign, &mut files));
        let mut saved_some = false;
        let committed = outside.and_then(|()| {
            let shares = transactions::shares(hosts)?;
            let staged = shares.iter().map(Share::stage).collect::<Result<Vec<_>>>()?;
            hosts.iter().try_for_each(|host| host.turns().confirm())?;
            hosts.iter().try_for_each(|host| host.write_remote(&mut saved_some))?;
            let target = match &mut self.target {
                Some(target) => target,
                closed => closed.insert(Target::open(&self.paths)?.with_large_cache()?),
            };
            target.commit(|| {
                hosts.iter().try_for_each(|host| host.write_inside(target))?;
                // A commit that gets no reply may still have gone through.
                saved_some |= !staged.is_empty();
                staged.into_iter().try_for_each(|transaction| Ok(transaction.commit()?))
            })
        });
        for host in hosts {
            host.lessons.lock().iter().for_each(|lessons| lessons.settle(committed.is_ok()));
            host.roll_back(&Mark::default());
        }
        committed.map_err(|reason| CommitError { reason, saved_some })?;
        foreign.commit().and_then(|()| files.publish()).map_err(|reason| CommitError { reason, saved_some: true })
    }
}

impl Files {
    fn publish(&self) -> Result<()> {
        for Publication { from, to, .. } in &self.0 {
            put_in_place(from, to)?;
            to.parent().map_or(Ok(()), sync_folder)?;
        }
        Ok(())
    }
}

impl CallHost {
    fn write_outside(&self, foreign: &mut ForeignCommit, files: &mut Files) -> Result<()> {
        let opened = self.opened();
        for open in opened.tables.written.values() {
            let changes = &open.state.lock().changes;
            if let (Home::Foreign { path, .. }, false) = (&open.table.home, changes.is_empty()) {
                let path = self.read.around.trust.file(path, None)?;
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                foreign.add(&path, &open.table, &open.writers, changes)?;
            }
        }
        for folder in
            opened.folders.values().filter(|folder| folder.remote.is_none() && !folder.batches.lock().is_empty())
        {
            self.read.around.trust.folder(&folder.path, "".as_ref(), None)?;
            files.0.extend(folder.write_file(&folder.path).map_err(|error| error.within(&folder.settings.path.0))?);
        }
        Ok(())
    }

    fn write_remote(&self, saved_some: &mut bool) -> Result<()> {
        for folder in self.opened().folders.values().filter(|folder| !folder.batches.lock().is_empty()) {
            let Some(home) = &folder.remote else { continue };
            let work = tempfile::TempDir::with_prefix("flowloom-")?;
            for file in folder.write_file(work.path())? {
                *saved_some = true;
                home.upload(&file.from, &file.to)?;
            }
        }
        for open in self.opened().tables.written.values().filter(|open| !is_transactional(open)) {
            let changes = &open.state.lock().changes;
            let Some(remote) = open.remote.as_ref().filter(|_| !changes.is_empty()) else { continue };
            let (parcel, payload) = (Parcel::direct(&open.table, &open.writers), Parcel::payload(changes));
            *saved_some = true;
            if let Some(refused) = remote.ask(|client| client.deliver(&parcel, &payload))?.refused.first() {
                flowloom_model::bail!("{}", refused.message);
            }
        }
        Ok(())
    }

    fn write_inside(&self, target: &Target) -> Result<()> {
        for open in self.opened().tables.written.values().filter(|open| !open.table.is_foreign()) {
            let changes = &mut open.state.lock().changes;
            if !changes.is_empty() {
                open.save(target, changes)?;
            }
        }
        for lessons in self.lessons.lock().iter().filter(|lessons| lessons.mark() > 0) {
            if self.read.shared_models()?.is_none() {
                teach(&**lessons, target, self.read.around.clock)?;
            }
        }
        Ok(())
    }
}

impl FolderRecords {
    fn write_file(&self, hidden_in: &Path) -> Result<Vec<Publication>> {
        fs::create_dir_all(hidden_in)?;
        let now = chrono::DateTime::from_timestamp_micros(Clock::System.now()).unwrap_or_default();
        let tag = format!("{}-call{}", now.format("%Y%m%dT%H%M%S%6f"), std::process::id());
        let options = WriteOptions { files: FilesMode::OnePerPartition, ..WriteOptions::default() };
        let hidden = Hidden { start: hidden_in.join(format!(".flowloom-{tag}")), remote: None };
        let folder = Folder::new(&self.path, &self.name, hidden, &tag, &self.settings, &self.schema, &options);
        self.batches.lock().iter().try_for_each(|batch| folder.write(batch, Turn::immediate()))?;
        Ok(folder.checkpoint(true)?.0)
    }
}
