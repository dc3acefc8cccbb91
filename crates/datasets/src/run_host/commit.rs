//! A commit: hidden files are synced, one transaction takes all else, and then the outbox is emptied.

use std::fs::File;
use std::time::{Duration, Instant};

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Error, Result, bail};
use flowloom_records::host::ShapeCounts;
use flowloom_store::target::{Parcel, Progress, Receipt, Target};

use super::{Opened, RunHost, Saved};
use crate::file_sinks::{self, Publication};
use crate::journal::tag;
use crate::outbox::sync_folder;
use crate::table_io::OpenTable;
use crate::{Clock, CommitStep, InputData, Journal};

/// How many of its latest failed records a real-time run keeps, unless it allows more within an hour.
const FAILURES_KEPT: u64 = 100_000;

#[derive(Clone, Copy)]
pub(super) enum Occasion<'a> {
    /// With the engine's state.
    Checkpoint(&'a [u8]),
    /// As a checkpoint, and folders publish all that they have.
    Stop(&'a [u8]),
    /// Every record is through.
    Completion,
}

impl RunHost<'_> {
    /// Commits the rest and publishes the files. It refuses where that would replace good data with too little.
    pub fn complete(&self, counts: &[ShapeCounts], all_failed: bool) -> Result<()> {
        let opened = self.opened()?;
        let failed: u64 = counts.iter().map(|counts| counts.failed).sum();
        for (place, file) in &opened.files {
            let path = &file.settings.path.0;
            if all_failed && file_sinks::exists(&file.publication.to, file.remote.as_ref()) != Ok(false) {
                bail!("all the records failed, so {path} is left as it was");
            }
            if failed > 0 && opened.read_files.contains(place) {
                bail!(
                    "{path} is also a source of this run and would lose what failed ({failed}), so it is left as it was"
                );
            }
        }
        self.commit(counts, Occasion::Completion)?;
        self.refuse_too_many_failures()
    }

    /// Publishes the files that folders hold back. The engine has just checkpointed.
    pub fn stop(&self, counts: &[ShapeCounts]) -> Result<()> {
        match self.engine_state.lock().as_deref() {
            Some(state) if !self.opened()?.folders.is_empty() => self.commit(counts, Occasion::Stop(state)),
            _ => Ok(()),
        }
    }

    /// The engine doesn't know of the rows that a foreign table refused.
    pub(super) fn refuse_too_many_failures(&self) -> Result<()> {
        let (allowed, run) = (self.settings.max_failures, self.run.id);
        if !self.opened()?.tables.written.values().any(|open| open.table.is_foreign()) {
            return Ok(());
        }
        let target = &self.journal.lock().target;
        let (counted, period) = match self.settings.real_time {
            true => (self.refused_within_an_hour(target)?, " within an hour"),
            false => (target.failure_count(run)?, ""),
        };
        if counted > allowed
            && let Some(failure) = target.failures(run, target.failure_count(run)? as usize - 1, 1)?.pop()
        {
            bail!("more than {allowed} records failed{period}, the latest at {}: {}", failure.shape, failure.message);
        }
        Ok(())
    }

    fn refused_within_an_hour(&self, target: &Target) -> Result<u64> {
        let tallies = target.tallies(self.run.id)?;
        let refused = tallies.iter().filter(|(_, name, _)| name == "refused").map(|(.., count)| count).sum();
        let mut refused_by = self.refused_by.lock();
        if refused_by.back().is_none_or(|(_, latest)| *latest != refused) {
            refused_by.push_back((Instant::now(), refused));
        }
        while refused_by.get(1).is_some_and(|(moment, _)| moment.elapsed() >= Duration::from_secs(3600)) {
            refused_by.pop_front();
        }
        Ok(refused - refused_by[0].1)
    }

    pub(super) fn commit(&self, counts: &[ShapeCounts], occasion: Occasion) -> Result<()> {
        let (opened, journal, run) = (self.opened()?, &*self.journal.lock(), self.run.id);
        let mut progress = Progress { counts: counts.into(), ..journal.target.run(run)?.progress };
        (self.settings.measure)(&mut progress);
        journal.step(CommitStep::SyncFiles)?;
        let (publications, saved) = self.sync_files(journal, occasion, &mut progress)?;
        progress.log.extend(self.read.logged.lock().drain(..));
        progress.log.drain(..progress.log.len().saturating_sub(crate::read_host::LOG_LINES));
        progress.committed = true;
        progress.sealed = matches!(occasion, Occasion::Completion);
        let failures = self.take_failures();
        let save_checkpoint = || {
            let (Occasion::Checkpoint(engine) | Occasion::Stop(engine)) = occasion else { return Ok(()) };
            let host = [postcard::to_stdvec(&saved).map_err(Error::new)?, self.stream.state()?].concat();
            journal.target.save_checkpoint(run, &host, engine)
        };
        opened.tables.turns.confirm()?;
        let taught = self.learning.teach_shared(&self.read)?;
        let committed = journal.target.commit(|| {
            let mut carried = Vec::new();
            for (identity, table) in opened.tables.in_saving_order() {
                carried.extend(self.save_rows(
                    journal,
                    table,
                    opened.tables.also_read.contains(identity),
                    &mut progress,
                )?);
            }
            self.learning.teach(taught.as_deref(), &journal.target, run, self.read.around.clock, &mut progress)?;
            if !publications.is_empty() {
                journal.promise_files(run, &publications)?;
            }
            journal.promise_carried(run, carried)?;
            journal.step(CommitStep::SaveState)?;
            journal.target.keep_failures(run, &failures, true)?;
            if self.settings.real_time && !failures.is_empty() {
                journal.target.trim_failures(run, FAILURES_KEPT.max(self.settings.max_failures))?;
            }
            journal.target.save_progress(run, &progress)?;
            save_checkpoint()?;
            journal.step(CommitStep::Commit)
        });
        self.learning.settle(committed.is_ok());
        committed.map_err(|error| error.within("can't save the run's work"))?;
        opened.tables.written.values().for_each(|table| table.state.lock().saved());
        // What is read again must be there by then.
        let is_only_loading = !self.settings.real_time && opened.tables.also_read.is_empty();
        journal.work_off(run, is_only_loading && matches!(occasion, Occasion::Checkpoint(_)))?;
        self.settle_stream(journal, save_checkpoint)?;
        if self.settings.real_time {
            opened.tables.turns.give_back();
        }
        Ok(())
    }

    /// Makes durable every file that the transaction will speak of, and gives those that it is to publish.
    fn sync_files(
        &self,
        journal: &Journal,
        occasion: Occasion,
        progress: &mut Progress,
    ) -> Result<(Vec<Publication>, Saved)> {
        let opened = self.opened()?;
        let mut saved =
            Saved { fingerprints: opened.fingerprints.clone(), beside: opened.beside.clone(), ..Saved::default() };
        let mut publications = Vec::new();
        for (place, file) in &opened.files {
            if let Occasion::Completion = occasion {
                publications.push(file.finish()?);
                progress.written.insert(shown(journal, &file.publication.to, &file.settings));
                progress.appended |= opened.read_files.contains(place);
            } else {
                saved.files.insert(place.clone(), file.checkpoint()?);
            }
        }
        for (place, folder) in &opened.folders {
            let (due, state) = folder.checkpoint(!matches!(occasion, Occasion::Checkpoint(_)))?;
            if !due.is_empty() {
                progress.written.insert(folder.settings.path.0.clone());
                progress.appended = true;
            }
            publications.extend(due);
            saved.files.insert(place.clone(), state);
        }
        // The outbox would take a hidden file that is gone for one that it has published.
        if publications.iter().any(|file| !file.from.exists()) {
            bail!("a file that the run was writing has been deleted or moved; restart the run");
        }
        if !progress.committed && !matches!(occasion, Occasion::Completion) {
            self.sync_copies(opened)?;
            self.learning.sync_copies()?;
            sync_folder(&journal.work_folder(self.run.id))?;
        }
        Ok((publications, saved))
    }

    /// Copies of inputs matter only to a run that is continued, so they wait for the first checkpoint.
    fn sync_copies(&self, opened: &Opened) -> Result<()> {
        let input = if let InputData::Copy(path) = &self.read.around.input { Some(path) } else { None };
        for path in opened.snapshots.values().chain(input) {
            File::options().append(true).open(path)?.sync_all()?;
        }
        Ok(())
    }

    /// Gives back the rows that the stream is to carry.
    fn save_rows(
        &self,
        journal: &Journal,
        open: &OpenTable,
        is_read: bool,
        progress: &mut Progress,
    ) -> Result<Option<(Parcel, Vec<u8>)>> {
        let OpenTable { table, writers, .. } = open;
        let changes = &mut open.state.lock().changes;
        if changes.is_empty() && !(table.is_foreign() && progress.sealed) {
            return Ok(None);
        }
        // Saving by key again changes nothing, unless what is saved depends on what was there.
        progress.appended |=
            !changes.is_empty() && (is_read || table.layout.keys.is_empty() || table.is_history() || table.is_stream());
        progress.written.insert(table.label.clone());
        if writers.len() > 1 && !self.opened()?.tables.looked_up {
            changes.sort_by_position();
        }
        if table.is_foreign() {
            let token = format!("{}-{}-{}", tag(self.run), Clock::System.now(), writers[0].place);
            let sender = format!("{}-{:016x}", tag(self.run), crate::fingerprint::hash_of(&writers[0].place));
            let (now, turn) = (self.read.around.clock.purges_by(), self.opened()?.tables.turns.mark(table));
            let parcel = Parcel { token, sender, now, turn, ..Parcel::direct(table, writers) };
            if self.is_carried(table)? {
                return Ok(Some((parcel, Parcel::payload(changes))));
            }
            return journal.promise_rows(self.run.id, parcel, &Parcel::payload(changes)).map(|()| None);
        }
        journal.step(CommitStep::SaveRows)?;
        let skipped = open.save(&journal.target, changes)?;
        journal.enter_receipt(self.run.id, writers, Receipt { skipped, refused: Vec::new() }).map(|()| None)
    }
}

/// A file's path for the run's history, which holds no value of an environment variable or a secret.
fn shown(journal: &Journal, path: &std::path::Path, settings: &FileSettings) -> String {
    if settings.path.contains("${env.") || settings.path.contains("${secret.") {
        settings.path.0.clone()
    } else {
        journal.portable(path).display().to_string()
    }
}
