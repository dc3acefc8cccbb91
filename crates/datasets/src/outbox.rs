//! Carries out the outside writes that a checkpoint has promised. Each can be repeated without harm.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use flowloom_model::remote::System;
use flowloom_model::{Error, Result, bail};
use flowloom_store::target::{Home, OutboxItem, Parcel, Receipt, Writer};
use serde::{Deserialize, Serialize};

use crate::file_remote::{self, Link};
use crate::file_sinks::Publication;
use crate::remote::Connected;
use crate::{Journal, shape_at};

/// From this size on, a parcel for a database is worth a file and a thread of its own.
const LARGE_BYTES: usize = 4 << 20;

/// The steps of a commit, in order. Those up to `Commit` leave nothing behind, and later ones are finished on recovery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommitStep {
    SyncFiles,
    SaveRows,
    FillOutbox,
    SaveState,
    Commit,
    DeliverRows,
    SettleRows,
    PublishFile,
    SettleFiles,
    Close,
}

/// Called before each step. An error from it is taken as that step's own.
pub type StepWatcher = Arc<dyn Fn(CommitStep) -> Result<()> + Send + Sync>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Publish(Vec<Publication>),
    Rows(Parcel),
    /// Its rows are in a file in the work folder, which costs a third of what they would here.
    Large(Parcel),
    /// Only the run itself can deliver them, through the stream that it reads.
    Carried(SizedParcels),
}

/// Each with the size of its part of the payload.
type SizedParcels = Vec<(Parcel, usize)>;

/// The oldest item of an outbox, while a thread of its own delivers it.
pub(crate) struct UnderWay {
    item: i64,
    remote: Connected,
    parcel: Arc<Parcel>,
    thread: JoinHandle<Result<Receipt>>,
}

impl Journal {
    pub fn step(&self, step: CommitStep) -> Result<()> {
        self.watcher.as_ref().map_or(Ok(()), |watcher| watcher(step))
    }

    pub(crate) fn promise_files(&self, run: u64, files: &[Publication]) -> Result<()> {
        self.step(CommitStep::FillOutbox)?;
        let portable = |file: &Publication| Publication {
            from: self.portable(&file.from),
            to: self.portable(&file.to),
            remote: file.remote.clone(),
        };
        self.target.enqueue(run, &serde_json::to_string(&Task::Publish(files.iter().map(portable).collect()))?, &[])
    }

    pub(crate) fn promise_rows(&self, run: u64, mut parcel: Parcel, payload: &[u8]) -> Result<()> {
        self.step(CommitStep::FillOutbox)?;
        if let Home::Foreign { path, .. } = &mut parcel.table.home {
            *path = self.portable(path);
        }
        if payload.len() < LARGE_BYTES || parcel.table.remote().is_none_or(|it| it.system != System::Postgres) {
            return self.target.enqueue(run, &serde_json::to_string(&Task::Rows(parcel))?, payload);
        }
        let mut file = File::create(self.rows_file(run, &parcel))?;
        file.write_all(payload).and_then(|()| file.sync_all())?;
        sync_folder(&self.work_folder(run))?;
        self.target.enqueue(run, &serde_json::to_string(&Task::Large(parcel))?, &[])
    }

    fn rows_file(&self, run: u64, parcel: &Parcel) -> PathBuf {
        self.work_folder(run).join(format!("rows-{:016x}", crate::fingerprint::hash_of(&parcel.token)))
    }

    pub(crate) fn promise_carried(&self, run: u64, parcels: Vec<(Parcel, Vec<u8>)>) -> Result<()> {
        if parcels.is_empty() {
            return Ok(());
        }
        self.step(CommitStep::FillOutbox)?;
        let (sized, payloads): (_, Vec<_>) =
            parcels.into_iter().map(|(parcel, rows)| ((parcel, rows.len()), rows)).unzip();
        self.target.enqueue(run, &serde_json::to_string(&Task::Carried(sized))?, &payloads.concat())
    }

    /// What [`Journal::deliver`] has stopped at.
    pub(crate) fn carried(&self, run: u64) -> Result<Option<(OutboxItem, SizedParcels)>> {
        let Some(item) = self.target.next_in_outbox(run)? else { return Ok(None) };
        let Task::Carried(parcels) = serde_json::from_str(&item.task)? else { return Ok(None) };
        Ok(Some((item, parcels)))
    }

    /// Empties a run's outbox. The caller holds its lock. Trust is asked again, since a project from somebody else
    /// can come with an outbox.
    pub fn deliver(&self, run: u64) -> Result<()> {
        self.work_off(run, false)
    }

    /// With `may_go_on`, a large last parcel for a database is left under way, so that the server loads it while the
    /// run reads on.
    pub(crate) fn work_off(&self, run: u64, may_go_on: bool) -> Result<()> {
        self.await_delivery(run)?;
        while let Some(item) = self.target.next_in_outbox(run)? {
            let settle = || self.target.settle(run, item.id);
            match serde_json::from_str(&item.task)? {
                Task::Publish(files) => {
                    self.publish(run, &files)?;
                    self.step(CommitStep::SettleFiles)?;
                    self.target.commit_lightly(settle)?;
                }
                Task::Carried(_) => break,
                Task::Large(parcel) => {
                    self.step(CommitStep::DeliverRows)?;
                    self.send_on(run, item.id, parcel)?;
                    if may_go_on && self.target.outbox_len(run)? == 1 {
                        break;
                    }
                    self.await_delivery(run)?;
                }
                Task::Rows(parcel) => {
                    self.step(CommitStep::DeliverRows)?;
                    let enter = |receipt| self.enter(run, item.id, &parcel, receipt);
                    match (self.connections.table(&self.trust, &parcel.table)?, &parcel.table.home) {
                        (Some(remote), _) => {
                            enter(remote.ask(|client| client.deliver(&parcel, &item.payload))?)?;
                            // What it keeps against a repeat is harmless if it stays.
                            _ = (!item.payload.is_empty()).then(|| remote.client.settled(&parcel));
                        }
                        (_, Home::Foreign { path, .. }) => {
                            parcel.deliver(&self.trust.file(path, None)?, &item.payload, enter)?
                        }
                        _ => bail!("the outbox is damaged"),
                    }
                }
            }
        }
        Ok(())
    }

    fn send_on(&self, run: u64, item: i64, parcel: Parcel) -> Result<()> {
        let (path, remote) = (self.rows_file(run, &parcel), self.connections.table(&self.trust, &parcel.table)?);
        // A link could lead to any file of the user's.
        let Some(remote) = remote.filter(|_| fs::symlink_metadata(&path).is_ok_and(|about| about.is_file())) else {
            bail!("the rows that the run had yet to save to {} are gone; restart the run", parcel.table.label);
        };
        let parcel = Arc::new(parcel);
        let (own_remote, own_parcel) = (remote.clone(), parcel.clone());
        let thread = std::thread::Builder::new().spawn(move || {
            let payload = fs::read(path)?;
            own_remote.ask(|client| client.deliver(&own_parcel, &payload))
        })?;
        self.under_way.set(Some(UnderWay { item, remote, parcel, thread }));
        Ok(())
    }

    /// Waits for the parcel that a checkpoint has left under way, if any. One that fails stays in the outbox.
    pub fn await_delivery(&self, run: u64) -> Result<()> {
        let Some(UnderWay { item, remote, parcel, thread }) = self.under_way.take() else { return Ok(()) };
        let receipt =
            thread.join().map_err(|_| Error::new(format!("saving to {} broke off", parcel.table.label)))??;
        self.enter(run, item, &parcel, receipt)?;
        _ = (remote.client.settled(&parcel), fs::remove_file(self.rows_file(run, &parcel)));
        Ok(())
    }

    fn enter(&self, run: u64, item: i64, parcel: &Parcel, receipt: Receipt) -> Result<()> {
        self.step(CommitStep::SettleRows)?;
        self.target
            .commit(|| self.enter_receipt(run, &parcel.writers, receipt).and_then(|()| self.target.settle(run, item)))
    }

    fn publish(&self, run: u64, files: &[Publication]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for Publication { from, to, remote } in files {
            self.step(CommitStep::PublishFile)?;
            let hidden = from.file_name().filter(|name| name.to_string_lossy().starts_with(".flowloom-"));
            let hidden = hidden.ok_or_else(|| Error::new("the outbox is damaged"))?;
            if let Some(link) = remote {
                self.upload(&self.work_folder(run).join(hidden), to, link)?;
                continue;
            }
            let real = self.trust.file(to, None)?;
            let from = real.with_file_name(hidden);
            // Where the hidden file is gone, an earlier attempt has renamed it.
            if from.try_exists()? {
                put_in_place(&from, &real)?;
            }
            folders.extend(real.parent().map(PathBuf::from));
        }
        folders.iter().try_for_each(|folder| sync_folder(folder))
    }

    /// Where the local file is gone, an earlier attempt has uploaded it.
    fn upload(&self, local: &Path, to: &Path, link: &Link) -> Result<()> {
        match fs::symlink_metadata(local) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
            // A link could lead to any file of the user's.
            about if !about.as_ref().is_ok_and(fs::Metadata::is_file) => bail!("the outbox is damaged"),
            _ => {}
        }
        file_remote::Home::reach_again(&self.trust, to, link, &self.connections.patience)?.upload(local, to)?;
        Ok(fs::remove_file(local)?)
    }

    pub(crate) fn enter_receipt(&self, run: u64, writers: &[Writer], mut receipt: Receipt) -> Result<()> {
        for (writer, skipped) in writers.iter().zip(receipt.skipped) {
            self.target.tally(run, &writer.place, "skipped", skipped)?;
        }
        if receipt.refused.is_empty() {
            return Ok(());
        }
        let counts = self.target.run(run)?.progress.counts;
        for refused in &mut receipt.refused {
            self.target.tally(run, &refused.place, "refused", 1)?;
            if let Some(index) = shape_at(&counts, &refused.place) {
                refused.shape.clone_from(&counts[index].shape);
            }
        }
        self.target.keep_failures(run, &receipt.refused, true)
    }
}

pub(crate) fn put_in_place(hidden: &Path, place: &Path) -> Result<()> {
    fs::rename(hidden, place).map_err(|error| Error::new(error).within("can't put a finished file in its place"))
}

/// Makes the names in a folder durable. Only Unix needs and allows it.
pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
