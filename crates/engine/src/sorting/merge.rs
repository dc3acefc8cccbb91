//! Merges sorted runs, holding one block of each.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use flowloom_model::Result;

use super::chunk::{Chunk, Picks};
use super::in_memory::InMemory;
use super::spill::{Extent, Reader};

const MEMORY_BLOCK_ROWS: usize = 8192;
/// Picks hold on to their blocks, so they end once this much has been read for them.
const PICKS_BYTES: usize = 16 << 20;

enum Blocks {
    OnDisk(std::vec::IntoIter<Extent>),
    InMemory { sorted: Arc<InMemory>, given: usize },
}

impl Blocks {
    fn next(&mut self, reader: &mut Reader) -> Result<Option<Chunk>> {
        match self {
            Self::OnDisk(extents) => extents.next().map(|extent| reader.read(&extent)).transpose(),
            Self::InMemory { sorted, given } => {
                let picks = sorted.picks(*given, MEMORY_BLOCK_ROWS);
                *given += picks.len();
                (picks.len() > 0).then(|| picks.gather(0..picks.width()).map(Chunk::of)).transpose()
            }
        }
    }
}

/// A run at its next record. The one that comes first is the greatest, as the heap needs.
struct Cursor {
    prefix: u128,
    run: usize,
    row: usize,
    chunk: Chunk,
    blocks: Blocks,
    /// Where the chunk is among those of the picks being made.
    picked_as: Option<usize>,
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_key = || other.chunk.key(other.row).cmp(self.chunk.key(self.row));
        other.prefix.cmp(&self.prefix).then_with(by_key).then(other.run.cmp(&self.run))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

pub struct Merge {
    reader: Reader,
    /// Boxed, so that the heap moves only pointers.
    cursors: BinaryHeap<Box<Cursor>>,
}

impl Merge {
    pub fn new(mut reader: Reader, runs: &[Vec<Extent>], in_memory: Option<Arc<InMemory>>) -> Result<Self> {
        let on_disk = runs.iter().map(|run| Blocks::OnDisk(run.clone().into_iter()));
        let mut cursors = BinaryHeap::new();
        for (run, mut blocks) in
            on_disk.chain(in_memory.map(|sorted| Blocks::InMemory { sorted, given: 0 })).enumerate()
        {
            if let Some(chunk) = blocks.next(&mut reader)? {
                cursors.push(Box::new(Cursor {
                    prefix: chunk.key_word(0, 0),
                    run,
                    row: 0,
                    chunk,
                    blocks,
                    picked_as: None,
                }));
            }
        }
        Ok(Self { reader, cursors })
    }

    pub fn next(&mut self, wanted_rows: usize) -> Result<Picks> {
        let mut cursors = std::mem::take(&mut self.cursors).into_vec();
        cursors.iter_mut().for_each(|cursor| cursor.picked_as = None);
        self.cursors = cursors.into();
        let (mut chunks, mut rows, mut bytes) = (Vec::new(), Vec::with_capacity(wanted_rows), 0);
        while let Some(mut first) = self.cursors.peek_mut().filter(|_| rows.len() < wanted_rows && bytes < PICKS_BYTES)
        {
            let cursor = &mut **first;
            let picked_as = *cursor.picked_as.get_or_insert_with(|| {
                chunks.push(cursor.chunk.clone());
                chunks.len() - 1
            });
            rows.push((picked_as, cursor.row));
            cursor.row += 1;
            if cursor.row == cursor.chunk.len() {
                let Some(chunk) = cursor.blocks.next(&mut self.reader)? else {
                    PeekMut::pop(first);
                    continue;
                };
                bytes += chunk.bytes();
                (cursor.chunk, cursor.row, cursor.picked_as) = (chunk, 0, None);
            }
            cursor.prefix = cursor.chunk.key_word(cursor.row, 0);
        }
        Ok(Picks { chunks: chunks.into(), rows })
    }
}
