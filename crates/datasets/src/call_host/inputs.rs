//! Notices a change to what a served flow has read as a whole, such as a file that it has indexed.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use flowloom_model::Result;
use flowloom_records::host::{Access, AccessMode};
use flowloom_store::target::{Home, Target};
use parking_lot::Mutex;

use crate::file_source::InputFile;
use crate::fingerprint::hash_of;
use crate::locate::{Located, locate};
use crate::{Clock, ReadHost, Surroundings};

const REMOTE_FRESH_MICROS: u64 = 5_000_000;

#[derive(Default)]
pub struct Inputs {
    scans: Vec<Access>,
    stamps: Vec<u64>,
    target: Mutex<Option<Target>>,
    /// The period of freshness in which remote files were last found unchanged.
    remote_checked: AtomicU64,
}

impl Inputs {
    /// Called before they are read, so that a change during the reading is noticed too.
    pub fn note(read: &ReadHost, accesses: &[Access]) -> Result<Self> {
        let scans = accesses.iter().filter(|access| matches!(access.mode, AccessMode::Scan)).cloned().collect();
        let inputs = Self { scans, ..Self::default() };
        let stamp = |access| inputs.stamp(&read.around, read.located(access)?);
        Ok(Self { stamps: inputs.scans.iter().map(stamp).collect::<Result<_>>()?, ..inputs })
    }

    /// Paths are located anew, since a pattern may match other files by now, and a link lead elsewhere.
    pub fn have_changed(&self, read: &ReadHost) -> bool {
        let (around, period) = (&read.around, Clock::System.now() as u64 / REMOTE_FRESH_MICROS);
        let is_remote = |access: &Access| match read.located(access) {
            Ok(Located::Files(_, settings)) => {
                around.trust.expand(&settings.path, &access.parameters).is_ok_and(|path| crate::is_address(&path))
            }
            _ => false,
        };
        let is_checked = self.remote_checked.load(Ordering::Relaxed) == period;
        let stamp = |access| self.stamp(around, &locate(&around.trust, access, &[], &read.connections)?);
        let mut scans = self.scans.iter().zip(&self.stamps).filter(|(access, _)| !(is_checked && is_remote(access)));
        let changed = scans.any(|(access, before)| stamp(access) != Ok(*before));
        self.remote_checked.store(if changed { 0 } else { period }, Ordering::Relaxed);
        changed
    }

    fn stamp(&self, around: &Surroundings, located: &Located) -> Result<u64> {
        let table = match located {
            Located::Files(files, _) => {
                let stamp = |file: &InputFile| {
                    file.remote.as_ref().map_or_else(|| file_stamp(&file.path), |(_, it)| hash_of(it))
                };
                return Ok(hash_of(Vec::from_iter(files.iter().map(stamp))));
            }
            Located::File { .. } | Located::Folder(..) => return Ok(0),
            Located::Table(table) => table,
        };
        Ok(match &table.home {
            Home::Foreign { path, .. } | Home::Query { path, .. } => {
                let mut log = path.clone().into_os_string();
                log.push("-wal");
                // A reader makes an empty log, which is no change.
                let has_log = fs::metadata(&log).is_ok_and(|about| about.len() > 0);
                hash_of((file_stamp(path), has_log.then(|| file_stamp(log.as_ref()))))
            }
            // Nothing tells of a change there, so it is read again now and then.
            Home::Remote(_) => Clock::System.now() as u64 / REMOTE_FRESH_MICROS,
            // Its records expire with no write at all.
            Home::Embedded(_) if table.ttl().is_some() => Clock::System.now() as u64,
            Home::Embedded(_) => Target::once_there(&mut self.target.lock(), &around.paths)?
                .map_or(Ok(0), |target| target.version(table))?,
        })
    }
}

fn file_stamp(path: &Path) -> u64 {
    hash_of((path, fs::metadata(path).ok().map(|about| (about.len(), about.modified().ok(), about.created().ok()))))
}
