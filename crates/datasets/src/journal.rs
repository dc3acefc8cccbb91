//! The life of runs on disk: who holds each, what it leaves around, and clearing that away.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result, bail};
use flowloom_records::host::ShapeCounts;
use flowloom_store::target::{NewRun, RunRecord, Target, TargetPaths};

use crate::{Clock, StepWatcher, Trust};

/// Somebody who only asks whether a run is alive holds its lock for a moment too.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);
/// In a run's work folder: the folders in which it has hidden files.
const FOLDER_LIST: &str = "folders.json";

/// The target's database, with the outbox and the work folders that go with it.
pub struct Journal {
    pub target: Target,
    pub(crate) paths: TargetPaths,
    pub(crate) trust: Trust,
    pub(crate) watcher: Option<StepWatcher>,
    pub(crate) connections: crate::remote::Connections,
    pub(crate) under_way: std::cell::Cell<Option<crate::outbox::UnderWay>>,
}

/// Held by the one process that works on a run. The system lets go of it when that process ends, however it does.
pub struct RunLock {
    _file: File,
}

impl RunLock {
    /// Gives nothing when somebody else still holds it after `patience`.
    pub(crate) fn take(path: &Path, patience: Duration) -> Result<Option<Self>> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let (file, started) = (File::options().create(true).append(true).read(true).open(path)?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _file: file })),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if started.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
}

impl Journal {
    pub fn new(target: Target, paths: &TargetPaths, trust: Trust, watcher: Option<StepWatcher>) -> Self {
        Self {
            target,
            paths: paths.clone(),
            trust,
            watcher,
            connections: Default::default(),
            under_way: Default::default(),
        }
    }

    pub fn work_folder(&self, run: u64) -> PathBuf {
        self.paths.work.join(run.to_string())
    }

    /// Where a run keeps an input that can be read only once.
    pub fn input_copy(&self, run: u64) -> PathBuf {
        self.work_folder(run).join("input.jsonl")
    }

    fn lock_path(&self, run: u64) -> PathBuf {
        self.work_folder(run).join("lock")
    }

    /// Whether a process is working on the run.
    pub fn is_alive(&self, run: u64) -> bool {
        File::open(self.lock_path(run))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn lock(&self, run: u64) -> Result<RunLock> {
        match RunLock::take(&self.lock_path(run), LOCK_PATIENCE)? {
            Some(lock) => Ok(lock),
            None => bail!("run {run} is running already, and two processes can't continue one run"),
        }
    }

    /// The lock comes before the commit, so that nobody sees the new run as killed.
    pub fn begin(&self, run: &NewRun) -> Result<(RunRecord, RunLock)> {
        self.target.commit_lightly(|| {
            let id = self.target.begin_run(run, Clock::System.now())?;
            _ = fs::remove_dir_all(self.work_folder(id));
            Ok((self.target.run(id)?, self.lock(id)?))
        })
    }

    /// Finishes the outside writes that dead runs have committed. What can't be done now waits for its own run to
    /// be continued, which then says why.
    pub fn recover(&self) -> Result<()> {
        for run in self.target.runs_with_outbox()? {
            if let Some(_lock) = RunLock::take(&self.lock_path(run), Duration::ZERO)? {
                _ = self.deliver(run);
            }
        }
        Ok(())
    }

    /// Gives up a run that nobody is working on.
    pub fn abandon(&self, run: &RunRecord) -> Result<()> {
        if let Some(_lock) = RunLock::take(&self.lock_path(run.id), LOCK_PATIENCE)? {
            self.target.commit(|| self.target.close_run(run.id))?;
            self.clear_away(run);
        }
        Ok(())
    }

    /// Notes the folders that are about to get hidden files, and creates them.
    pub(crate) fn enter_folders(&self, run: u64, folders: &BTreeSet<PathBuf>) -> Result<()> {
        let list = self.work_folder(run).join(FOLDER_LIST);
        let mut all = read_list(&list);
        let before = all.len();
        all.extend(folders.iter().map(|folder| self.portable(folder)));
        if all.len() > before {
            fs::write(list, serde_json::to_vec(&all)?)?;
        }
        let create = |folder: &PathBuf| {
            fs::create_dir_all(folder).map_err(|error| Error::new(error).within("can't create a destination's folder"))
        };
        folders.iter().try_for_each(create)
    }

    /// Deletes what a run without a checkpoint has made, since continuing it starts from the beginning.
    pub fn rewind(&self, run: &RunRecord) {
        self.delete_hidden_files(run);
        for entry in fs::read_dir(self.work_folder(run.id)).into_iter().flatten().flatten() {
            if ![self.lock_path(run.id), self.input_copy(run.id)].contains(&entry.path()) {
                _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
    }

    /// Deletes a run's unpublished files. One that can't be deleted harms nothing, so errors are ignored.
    fn delete_hidden_files(&self, run: &RunRecord) {
        let prefix = hidden_prefix(run);
        for folder in read_list(&self.work_folder(run.id).join(FOLDER_LIST)) {
            let entries = fs::read_dir(self.trust.project().join(folder)).into_iter().flatten().flatten();
            for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix)) {
                _ = fs::remove_file(entry.path());
            }
        }
    }

    /// Deletes all that only continuing the run would need.
    pub fn clear_away(&self, run: &RunRecord) {
        self.delete_hidden_files(run);
        _ = fs::remove_dir_all(self.work_folder(run.id));
    }

    /// A path in the project is kept relative, so that the project can be moved or copied.
    pub(crate) fn portable(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.trust.project()).unwrap_or(path).into()
    }
}

fn read_list(list: &Path) -> BTreeSet<PathBuf> {
    fs::read(list).ok().and_then(|list| serde_json::from_slice(&list).ok()).unwrap_or_default()
}

/// Tells a run from all others, also from those of another project that writes to the same folder.
pub(crate) fn tag(run: &RunRecord) -> String {
    let started = chrono::DateTime::from_timestamp_micros(run.started).unwrap_or_default();
    format!("{}-run{}", started.format("%Y%m%dT%H%M%S%6f"), run.id)
}

pub(crate) fn hidden_prefix(run: &RunRecord) -> String {
    format!(".flowloom-{}-", tag(run))
}

/// The index of the shape that is at a place, or that calls the flow which is.
pub fn shape_at(counts: &[ShapeCounts], place: &str) -> Option<usize> {
    let calls = |counts: &ShapeCounts| place.strip_prefix(&counts.shape).is_some_and(|rest| rest.starts_with('/'));
    counts.iter().position(|counts| counts.shape == place).or_else(|| counts.iter().position(calls))
}
