//! Sorts by which a shape does on disk what it has no room for in memory.

use arrow::array::ArrayRef;
use flowloom_expr::sort_rows;
use flowloom_model::Result;
use flowloom_records::Batch;
use flowloom_records::host::Host;

use crate::exec::Setup;
use crate::sorting::{Chunk, Sorter};

/// How many rows go into such a sort, or come out of it, at a time.
pub const PIECE_ROWS: usize = 8192;

pub struct Room {
    /// What the shape may hold.
    pub bytes: usize,
    place: String,
    threads: usize,
}

impl Room {
    pub fn of(setup: &Setup<'_>) -> Self {
        Self { bytes: setup.memory_share(), place: setup.place(), threads: setup.options().thread_count() }
    }

    /// One of two that share the room. `saved` is what its checkpoint gave.
    pub fn sorter(&self, name: &str, saved: Option<&[u8]>, host: &dyn Host) -> Result<Sorter> {
        Sorter::new(&format!("{}\0{name}", self.place), saved, self.bytes / 2, self.threads, host)
    }
}

/// Rows that are to be in the rising order of one or more keys.
pub fn chunk(mut columns: Vec<ArrayRef>, keys: &[ArrayRef]) -> Result<Chunk> {
    columns.push(Chunk::key_column(sort_rows(&keys.iter().map(|key| (key.clone(), false)).collect::<Vec<_>>()))?);
    Ok(Chunk::new(Batch::from_arrays(columns, 0, keys[0].len()), None))
}
