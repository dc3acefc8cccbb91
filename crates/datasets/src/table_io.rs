//! Tables and stores as the engine's sources, lookups and sinks.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, mpsc};

use arrow::array::ArrayRef;
use flowloom_model::{Error, Result};
use flowloom_records::stream::{Lookup, Morsel, Sink, Source};
use flowloom_records::{Batch, Turn};
use flowloom_store::target::{Changes, Rows, Table, Target, TargetPaths, Writer};
use parking_lot::Mutex;

use crate::remote::Connected;
use crate::table_reader::Reader;
use crate::{Clock, Turns};

/// A table that a run writes or reads by key.
pub struct OpenTable {
    pub table: Arc<Table>,
    pub remote: Option<Connected>,
    pub writers: Vec<Writer>,
    pub state: Mutex<TableState>,
    /// What reading it must take first, unless that has been done.
    pub turns: Option<Arc<Turns>>,
    paths: TargetPaths,
    clock: Clock,
}

#[derive(Default)]
pub struct TableState {
    pub changes: Changes,
    reader: Option<Reader>,
}

impl TableState {
    /// Called once the changes are in the table, which saving may have created or widened.
    pub fn saved(&mut self) {
        self.changes.clear();
        self.reader.take_if(|reader| !reader.is_current());
    }
}

impl OpenTable {
    pub fn new(
        table: Arc<Table>,
        remote: Option<Connected>,
        writers: Vec<Writer>,
        paths: &TargetPaths,
        clock: Clock,
    ) -> Self {
        Self { table, remote, writers, state: Mutex::default(), turns: None, paths: paths.clone(), clock }
    }

    /// Saves to an embedded table within a commit, and gives how many records each writer had skipped.
    pub fn save(&self, target: &Target, changes: &mut Changes) -> Result<Vec<u64>> {
        let skipped = target.save(&self.table, &self.writers, changes)?;
        target.purge(&self.table, self.clock.purges_by())?;
        Ok(skipped)
    }
}

impl Lookup for OpenTable {
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch> {
        self.turns.as_deref().map_or(Ok(()), Turns::take)?;
        let TableState { changes, reader } = &mut *self.state.lock();
        // Somebody else may have created or widened the table.
        reader.take_if(|reader| changes.is_empty() && !reader.is_current());
        let reader = match reader {
            Some(reader) => reader,
            None => reader.insert(Reader::open(&self.paths, &self.table, self.remote.clone(), false)?),
        };
        reader.fetch(keys, changes, &self.writers, self.clock.now())
    }
}

pub struct TableSink {
    pub open: Arc<OpenTable>,
    /// An index into the table's writers.
    pub writer: usize,
}

impl Sink for TableSink {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        let changes = Changes::of(&self.open.table, batch, self.writer, self.open.clock.now());
        turn.in_order(|| self.open.state.lock().changes.append(changes));
        Ok(())
    }

    fn mark(&self) -> Option<usize> {
        Some(self.open.state.lock().changes.len())
    }

    fn roll_back(&self, mark: usize) {
        self.open.state.lock().changes.truncate(mark);
    }
}

pub fn morsel(table: &Arc<Table>, rows: Rows) -> Morsel {
    let table = table.clone();
    Morsel { rows: rows.len, partition: 0, decode: Box::new(move || Ok(table.decode(&rows))) }
}

/// Reads a table within one transaction, on a thread that ends when this is dropped.
pub struct Scan {
    table: Arc<Table>,
    /// The end is sent too, so that a thread that dies can't pass for it.
    parts: Option<mpsc::Receiver<Result<Option<Rows>>>>,
    read: u64,
    total: Option<u64>,
}

impl Scan {
    pub fn start(reader: Reader, table: Arc<Table>, now: i64, with_progress: bool) -> Result<Self> {
        let total = with_progress.then(|| reader.count()).transpose()?.flatten();
        let (sender, parts) = mpsc::sync_channel(2);
        std::thread::Builder::new().spawn(move || {
            let mut has_begun = false;
            let scanned = reader.scan(now, |rows| {
                let can_start_over = !has_begun;
                has_begun |= rows.is_some();
                let goes_on = rows.map_or(can_start_over, |rows| sender.send(Ok(Some(rows))).is_ok());
                Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            });
            drop(reader);
            _ = sender.send(scanned.map(|()| None));
        })?;
        Ok(Self { table, parts: Some(parts), read: 0, total })
    }
}

impl Source for Scan {
    fn next(&mut self, _: usize) -> Result<Option<Morsel>> {
        let Some(parts) = self.parts.take() else { return Ok(None) };
        let Some(rows) = parts.recv().map_err(|error| Error::new(error).within(&self.table.label))?? else {
            return Ok(None);
        };
        self.parts = Some(parts);
        self.read += rows.len as u64;
        Ok(Some(morsel(&self.table, rows)))
    }

    fn progress(&self) -> Option<f64> {
        self.total.map(|total| (self.read as f64 / total.max(1) as f64).min(1.0))
    }
}

/// A copy of a table's rows in a file, for a scan that must not see later writes. Each part is its number of rows,
/// its size and its cells.
pub struct Snapshot {
    table: Arc<Table>,
    file: BufReader<File>,
    left: u64,
    size: u64,
}

impl Snapshot {
    pub fn take(reader: &Reader, now: i64, path: &Path) -> Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        reader.scan(now, |rows| {
            let Some(rows) = rows else {
                file.flush()?;
                file = BufWriter::new(File::create(path)?);
                return Ok(ControlFlow::Continue(()));
            };
            for part in [&(rows.len as u64).to_le_bytes()[..], &(rows.bytes.len() as u64).to_le_bytes(), &rows.bytes] {
                file.write_all(part)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(file.flush()?)
    }

    pub fn open(table: Arc<Table>, path: &Path) -> Result<Self> {
        let size = fs::metadata(path)?.len();
        Ok(Self { table, file: BufReader::new(File::open(path)?), left: size, size })
    }

    fn number(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }
}

impl Source for Snapshot {
    fn next(&mut self, _: usize) -> Result<Option<Morsel>> {
        if self.file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (len, size) = (self.number()?, self.number()?);
        let left = self.left.checked_sub(size.saturating_add(16)).filter(|_| len <= size);
        self.left = left.ok_or_else(|| Error::new(format!("the run's copy of {} is damaged", self.table.label)))?;
        let mut bytes = vec![0; size as usize];
        self.file.read_exact(&mut bytes)?;
        Ok(Some(morsel(&self.table, Rows { bytes, len: len as usize })))
    }

    fn progress(&self) -> Option<f64> {
        Some(1.0 - self.left as f64 / self.size.max(1) as f64)
    }
}
