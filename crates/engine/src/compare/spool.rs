//! Sorts both sides of a comparison together, and gives them back with the records that belong together side by side.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{AsArray, BinaryArray};
use arrow::buffer::OffsetBuffer;
use flowloom_model::{Result, bail};
use flowloom_records::Batch;
use flowloom_records::host::Host;

use super::cells;
use crate::sorting::{Chunk, Sorter};

/// The most unequal records of one key that are weighed against each other at a time.
const MOST_WAITING: usize = 200;
const MEMORY_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 1 << 20;
/// An entry starts with its outlet and its row.
const HEAD_BYTES: usize = size_of::<u32>() + size_of::<u64>();
/// Its key's cells follow, then this byte, its own cells and its side.
const KEY_END: u8 = 0;

pub struct Spool<'a> {
    sorter: Sorter,
    /// Its work folder takes what outgrows memory.
    host: &'a dyn Host,
    /// The entries that the sorter has not got yet.
    bytes: Vec<u8>,
    lengths: Vec<usize>,
    longest: usize,
}

/// One record's cells before and after, and how many such records there are.
pub struct Found<'a> {
    pub outlet: usize,
    pub sides: [Option<&'a [u8]>; 2],
    pub copies: u64,
}

impl<'a> Spool<'a> {
    pub fn new(host: &'a dyn Host, threads: usize) -> Result<Self> {
        let sorter = Sorter::new("/compare", None, MEMORY_BYTES, threads, host)?;
        Ok(Self { sorter, host, bytes: Vec::new(), lengths: Vec::new(), longest: 1 })
    }

    /// The records that belong together have the same outlet, row and key.
    pub fn push(
        &mut self,
        side: usize,
        (outlet, row): (usize, u64),
        write_key: impl FnOnce(&mut Vec<u8>),
        write_cells: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        let start = self.bytes.len();
        self.bytes.extend((outlet as u32).to_be_bytes());
        self.bytes.extend(row.to_be_bytes());
        write_key(&mut self.bytes);
        self.bytes.push(KEY_END);
        write_cells(&mut self.bytes);
        self.bytes.push(side as u8);
        self.lengths.push(self.bytes.len() - start);
        self.longest = self.longest.max(self.bytes.len() - start);
        if self.bytes.len() >= CHUNK_BYTES { self.hand_over() } else { Ok(()) }
    }

    fn hand_over(&mut self) -> Result<()> {
        if i32::try_from(self.bytes.len()).is_err() {
            bail!("a record is too large to be compared");
        }
        let (count, bytes) = (self.lengths.len(), self.bytes.as_slice().into());
        let entries = BinaryArray::new(OffsetBuffer::from_lengths(self.lengths.drain(..)), bytes, None);
        self.bytes.clear();
        self.sorter.push(Chunk::new(Batch::from_arrays(vec![Arc::new(entries)], 0, count), None), self.host)
    }

    /// `advanced` gets the share that is done now and then, and may refuse to go on.
    pub fn compare(mut self, advanced: impl Fn(f64) -> Result<()>, mut take: impl FnMut(Found<'_>)) -> Result<()> {
        self.hand_over()?;
        let (mut sorted, mut group) = (self.sorter.sorted()?, Group::default());
        while let Some(picks) = sorted.next(CHUNK_BYTES.div_ceil(self.longest))? {
            picks.gather(0..1)?[0].as_binary::<i32>().iter().flatten().for_each(|entry| group.add(entry, &mut take));
            advanced(sorted.progress())?;
        }
        group.settle(&mut take);
        Ok(())
    }
}

/// The records of one key that have no partner yet.
#[derive(Default)]
struct Group {
    outlet: usize,
    /// How their entries start.
    start: Vec<u8>,
    /// For each side, cells with the number of their copies.
    waiting: [Vec<(Vec<u8>, u64)>; 2],
}

impl Group {
    fn add(&mut self, entry: &[u8], take: &mut impl FnMut(Found<'_>)) {
        let key_bytes = entry[HEAD_BYTES..].iter().take_while(|byte| **byte != KEY_END).count();
        let (start, rest) = entry.split_at(HEAD_BYTES + key_bytes + 1);
        let (cells, side) = (&rest[..rest.len() - 1], usize::from(rest[rest.len() - 1]));
        if start != self.start {
            self.settle(take);
            start.clone_into(&mut self.start);
            self.outlet = start.first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes) as usize);
        }
        // Copies of one record are next to each other, and must stay until those of the other side have come.
        let is_copy = self.waiting.each_ref().map(|side| side.last().is_some_and(|(other, _)| other == cells));
        let met = if is_copy[1 - side] { 1 - side } else { side };
        match self.waiting[met].last_mut().filter(|_| is_copy[met]) {
            Some((_, copies)) if met == side => *copies += 1,
            Some((_, copies)) => {
                *copies -= 1;
                self.waiting[met].pop_if(|(_, copies)| *copies == 0);
                take(Found { outlet: self.outlet, sides: [Some(cells); 2], copies: 1 });
            }
            None => {
                if self.waiting.iter().map(Vec::len).sum::<usize>() >= MOST_WAITING {
                    self.settle(take);
                }
                self.waiting[side].push((cells.into(), 1));
            }
        }
    }

    /// Pairs as many as it can, first those that have the most values in common.
    fn settle(&mut self, take: &mut impl FnMut(Found<'_>)) {
        let (outlet, [before, after]) = (self.outlet, &mut self.waiting);
        let mut pairs: Vec<_> = (0..before.len()).flat_map(|old| (0..after.len()).map(move |new| (old, new))).collect();
        if pairs.len() > 1 {
            let [old_cells, new_cells] = [&*before, &*after]
                .map(|side| Vec::from_iter(side.iter().map(|it| Vec::from_iter(cells::each(&it.0)))));
            let equal = |old: usize, new: usize| old_cells[old].iter().zip(&new_cells[new]).filter(|(a, b)| a == b);
            pairs.sort_by_cached_key(|(old, new)| {
                let (all, set) = equal(*old, *new).fold((0, 0), |(all, set), (a, _)| (all + 1, set + a.iter().len()));
                Reverse((all == old_cells[*old].len(), set))
            });
        }
        for (old, new) in pairs {
            let copies = before[old].1.min(after[new].1);
            if copies > 0 {
                (before[old].1, after[new].1) = (before[old].1 - copies, after[new].1 - copies);
                take(Found { outlet, sides: [Some(&before[old].0), Some(&after[new].0)], copies });
            }
        }
        for (cells, copies) in before.drain(..).filter(|(_, copies)| *copies > 0) {
            take(Found { outlet, sides: [Some(&cells), None], copies });
        }
        for (cells, copies) in after.drain(..).filter(|(_, copies)| *copies > 0) {
            take(Found { outlet, sides: [None, Some(&cells)], copies });
        }
    }
}
