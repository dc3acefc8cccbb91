//! A stable sort that moves to disk past its memory limit: sorted runs go into one work file and are merged.

pub mod block;
mod chunk;
mod in_memory;
mod merge;
mod spill;

use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_model::{Error, Result};
use flowloom_records::host::Host;

pub use self::chunk::Chunk;
use self::chunk::Picks;
use self::in_memory::InMemory;
use self::merge::Merge;
use self::spill::{Extent, WorkFile};
use crate::exec::Setup;

pub struct Sorter {
    /// In order of arrival, which decides between equal keys.
    waiting: Vec<Chunk>,
    waiting_bytes: usize,
    /// What was waiting, once it has been sorted for draining.
    draining: Option<Arc<InMemory>>,
    /// Each run's blocks. Earlier runs arrived earlier.
    runs: Vec<Vec<Extent>>,
    file: WorkFile,
    budget: usize,
    threads: usize,
}

impl Sorter {
    pub fn start(setup: &Setup<'_>) -> Result<Self> {
        let (budget, threads) = (setup.memory_share(), setup.options().thread_count());
        Self::new(&setup.place(), setup.saved_state(), budget, threads, setup.host())
    }

    /// `place` names its work file, and `saved` is what its last checkpoint gave.
    pub fn new(place: &str, saved: Option<&[u8]>, budget: usize, threads: usize, host: &dyn Host) -> Result<Self> {
        let runs: Vec<Vec<Extent>> = saved.map_or(Ok(Vec::new()), postcard::from_bytes).map_err(Error::new)?;
        let file = WorkFile::new(place, runs.last().and_then(|run| run.last()), host)?;
        Ok(Self { waiting: Vec::new(), waiting_bytes: 0, draining: None, runs, file, budget, threads })
    }

    pub fn push(&mut self, chunk: Chunk, host: &dyn Host) -> Result<()> {
        self.waiting_bytes += chunk.bytes();
        self.waiting.extend((chunk.len() > 0).then_some(chunk));
        if self.waiting_bytes > self.budget { self.spill(host) } else { Ok(()) }
    }

    /// Makes all that it holds durable.
    pub fn checkpoint(&mut self, host: &dyn Host) -> Result<Vec<u8>> {
        self.spill(host)?;
        self.file.sync()?;
        postcard::to_stdvec(&self.runs).map_err(Error::new)
    }

    fn in_memory(&mut self) -> Option<Arc<InMemory>> {
        if !self.waiting.is_empty() {
            self.draining = Some(Arc::new(InMemory::sort(std::mem::take(&mut self.waiting), self.threads)));
        }
        self.draining.clone()
    }

    fn spill(&mut self, host: &dyn Host) -> Result<()> {
        let Some(sorted) = self.in_memory() else { return Ok(()) };
        // A merge holds one block of each run.
        let block_bytes = (self.budget / 128).clamp(32 << 10, 2 << 20);
        let block_rows =
            (sorted.len() as u128 * block_bytes as u128 / self.waiting_bytes.max(1) as u128).max(1) as usize;
        let mut run = Vec::new();
        for first in (0..sorted.len()).step_by(block_rows) {
            let picks = sorted.picks(first, block_rows);
            run.push(self.file.append(&block::encode(&picks.gather(0..picks.width())?)?, picks.len(), host)?);
        }
        self.runs.push(run);
        (self.draining, self.waiting_bytes) = (None, 0);
        Ok(())
    }

    /// All records in order. Nothing may be pushed afterwards.
    pub fn sorted(&mut self) -> Result<Sorted> {
        let in_memory = self.in_memory();
        let on_disk: usize = self.runs.iter().flatten().map(|extent| extent.rows).sum();
        let total = on_disk + in_memory.as_ref().map_or(0, |sorted| sorted.len());
        let order = match in_memory {
            Some(sorted) if self.runs.is_empty() => Order::InMemory(sorted),
            in_memory => Order::Merged(Merge::new(self.file.reader()?, &self.runs, in_memory)?),
        };
        Ok(Sorted { order, given: 0, total })
    }

    /// Shows all records, in no order, as columns without the key and their length.
    pub fn visit(&mut self, mut each: impl FnMut(&[ArrayRef], usize)) -> Result<()> {
        let mut reader = self.file.reader()?;
        for extent in self.runs.iter().flatten() {
            let chunk = reader.read(extent)?;
            each(chunk.payload(), chunk.len());
        }
        self.in_memory().iter().flat_map(|sorted| sorted.chunks()).for_each(|chunk| each(chunk.payload(), chunk.len()));
        Ok(())
    }
}

enum Order {
    InMemory(Arc<InMemory>),
    Merged(Merge),
}

pub struct Sorted {
    order: Order,
    given: usize,
    total: usize,
}

impl Sorted {
    pub fn next(&mut self, wanted_rows: usize) -> Result<Option<Picks>> {
        if self.given == self.total {
            return Ok(None);
        }
        let picks = match &mut self.order {
            Order::InMemory(sorted) => sorted.picks(self.given, wanted_rows),
            Order::Merged(merge) => merge.next(wanted_rows)?,
        };
        self.given += picks.len();
        Ok(Some(picks))
    }

    pub fn progress(&self) -> f64 {
        self.given as f64 / self.total.max(1) as f64
    }
}
