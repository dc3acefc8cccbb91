//! Records with their sort keys, and sorting them in memory.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use flowloom_model::Result;
use flowloom_records::{Batch, arrays, arrow_error};

/// Below this many records, another thread costs more than it gives.
const PARALLEL_FROM: usize = 50_000;

/// Columns, the last of which holds keys whose bytes are in the wanted order.
#[derive(Clone)]
pub struct Chunk {
    columns: Vec<ArrayRef>,
    keys: BinaryArray,
}

impl Chunk {
    pub fn key_column(rows: arrow::row::Rows) -> Result<ArrayRef> {
        Ok(Arc::new(rows.try_into_binary().map_err(arrow_error)?))
    }

    /// With `enough`, only that many of the first in order are kept.
    pub fn new(mut batch: Batch, enough: Option<u64>) -> Self {
        if let Some(enough) = enough.filter(|enough| *enough < batch.len() as u64) {
            let keys = batch.array(batch.columns.len() - 1).as_binary::<i32>();
            let mut rows: Vec<u32> = (0..batch.len() as u32).collect();
            rows.select_nth_unstable_by_key(enough as usize, |row| (keys.value(*row as usize), *row));
            rows.truncate(enough as usize);
            rows.sort_unstable();
            batch = batch.select(rows.into());
        }
        Self::of(batch.columns.iter().map(|column| arrays::compact(column.array())).collect())
    }

    pub(super) fn of(columns: Vec<ArrayRef>) -> Self {
        Self { keys: columns[columns.len() - 1].as_binary().clone(), columns }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn key(&self, row: usize) -> &[u8] {
        self.keys.value(row)
    }

    pub(super) fn payload(&self) -> &[ArrayRef] {
        &self.columns[..self.columns.len() - 1]
    }

    /// What holding and sorting it takes.
    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(|column| arrays::bytes_shown(column)).sum::<usize>() + self.len() * size_of::<Entry>()
    }
}

/// Orders as its record does, as far as the first 16 bytes of the key can tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    prefix: [u64; 2],
    /// The chunk in the high half, and the row in the low one.
    place: u64,
}

impl Entry {
    fn at(self) -> (usize, usize) {
        ((self.place >> 32) as usize, self.place as u32 as usize)
    }
}

/// Sixteen bytes of a key, with zeros past its end. No key is the start of another, so that keeps the order.
pub(super) fn prefix(key: &[u8], from: usize) -> [u64; 2] {
    let rest = key.get(from..).unwrap_or_default();
    let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    let word = u128::from_be_bytes(bytes);
    [(word >> 64) as u64, word as u64]
}

pub struct InMemory {
    chunks: Arc<[Chunk]>,
    entries: Vec<Entry>,
}

impl InMemory {
    pub fn sort(chunks: Vec<Chunk>, threads: usize) -> Self {
        let mut entries = Vec::with_capacity(chunks.iter().map(Chunk::len).sum());
        for (number, chunk) in chunks.iter().enumerate() {
            let entry =
                |row: usize| Entry { prefix: prefix(chunk.key(row), 0), place: ((number as u64) << 32) | row as u64 };
            entries.extend((0..chunk.len()).map(entry));
        }
        sort_entries(&mut entries, threads);
        settle_ties(&mut entries, &chunks, threads);
        Self { chunks: chunks.into(), entries }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// Up to `count` records in order, from the one at `first`.
    pub fn picks(&self, first: usize, count: usize) -> Picks {
        Picks {
            chunks: self.chunks.clone(),
            rows: self.entries[first..].iter().take(count).map(|entry| entry.at()).collect(),
        }
    }
}

fn sort_entries(entries: &mut [Entry], threads: usize) {
    if threads < 2 || entries.len() < PARALLEL_FROM {
        return entries.sort_unstable();
    }
    let (low, _, high) = entries.select_nth_unstable(entries.len() / 2);
    std::thread::scope(|scope| {
        scope.spawn(|| sort_entries(low, threads / 2));
        sort_entries(high, threads - threads / 2);
    });
}

/// Sorts each stretch of equal prefixes by the next sixteen bytes of its keys, until the keys end.
fn settle_ties(entries: &mut [Entry], chunks: &[Chunk], threads: usize) {
    let key = |entry: &Entry| chunks[entry.at().0].key(entry.at().1);
    let mut waiting = vec![(entries, 16)];
    while let Some((entries, from)) = waiting.pop() {
        for tied in entries
            .chunk_by_mut(|a, b| a.prefix == b.prefix)
            .filter(|tied| tied.len() > 1 && key(&tied[0]).len() > from)
        {
            tied.iter_mut().for_each(|entry| entry.prefix = prefix(key(entry), from));
            sort_entries(tied, threads);
            waiting.push((tied, from + 16));
        }
    }
}

/// Records in order, which any thread can gather into columns.
pub struct Picks {
    pub(super) chunks: Arc<[Chunk]>,
    /// The chunk and the row of each.
    pub(super) rows: Vec<(usize, usize)>,
}

impl Picks {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn width(&self) -> usize {
        self.chunks[0].columns.len()
    }

    /// `keep` is asked once for each record, in order.
    pub fn retain(&mut self, mut keep: impl FnMut() -> bool) {
        self.rows.retain(|_| keep());
    }

    pub fn gather(&self, columns: Range<usize>) -> Result<Vec<ArrayRef>> {
        // The work for each column grows with the number of chunks, so a few records are taken from only theirs.
        let few = self.rows.len() < self.chunks.len() && !self.rows.is_empty();
        let (chunks, rows): (Vec<&Chunk>, Cow<'_, [_]>) = match few {
            true => (
                self.rows.iter().map(|(chunk, _)| &self.chunks[*chunk]).collect(),
                self.rows.iter().enumerate().map(|(index, (_, row))| (index, *row)).collect(),
            ),
            false => (self.chunks.iter().collect(), self.rows.as_slice().into()),
        };
        let column = |index: usize| {
            let parts: Vec<&dyn Array> = chunks.iter().map(|chunk| chunk.columns[index].as_ref()).collect();
            arrow::compute::interleave(&parts, &rows).map_err(arrow_error)
        };
        columns.map(column).collect()
    }
}
