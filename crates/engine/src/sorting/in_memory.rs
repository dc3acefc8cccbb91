//! Sorts chunks in memory, by numbers that are made of only those bytes in which their keys differ.

use std::sync::Arc;

use super::chunk::{Chunk, Picks};

/// Below this many records, another thread costs more than it gives.
const PARALLEL_FROM: usize = 50_000;
/// How far into the keys it looks for bytes that are the same in all.
const BYTES_SCANNED: usize = 64;

/// From the highest bits down: some bytes of a record's key, its chunk and its row.
type Entry = u128;

#[derive(Clone, Copy)]
struct Layout {
    row_bits: u32,
    place_bits: u32,
}

impl Layout {
    fn of(chunks: &[Chunk]) -> Self {
        let bits = |count: usize| usize::BITS - count.leading_zeros();
        let row_bits = bits(chunks.iter().map(Chunk::len).max().unwrap_or(0));
        Self { row_bits, place_bits: row_bits + bits(chunks.len()) }
    }

    fn key_bytes(self) -> usize {
        (Entry::BITS - self.place_bits) as usize / 8
    }

    /// A key has zeros past its end. No key is the start of another, so that keeps the order.
    #[inline]
    fn entry(self, key: &[u8], positions: &[usize], (chunk, row): (usize, usize)) -> Entry {
        let bytes = positions.iter().fold(0, |bytes, at| bytes << 8 | Entry::from(key.get(*at).copied().unwrap_or(0)));
        bytes << self.place_bits | Entry::from((chunk as u64) << self.row_bits | row as u64)
    }

    #[inline]
    fn bytes(self, entry: Entry) -> Entry {
        entry >> self.place_bits
    }

    /// The chunk and the row.
    #[inline]
    fn place(self, entry: Entry) -> (usize, usize) {
        let place = entry as u64 & (u64::MAX >> (u64::BITS - self.place_bits));
        ((place >> self.row_bits) as usize, (place & ((1 << self.row_bits) - 1)) as usize)
    }
}

pub struct InMemory {
    chunks: Arc<[Chunk]>,
    entries: Vec<Entry>,
    layout: Layout,
}

impl InMemory {
    /// There is at least one chunk, and none is empty.
    pub fn sort(chunks: Vec<Chunk>, threads: usize) -> Self {
        let (layout, mut entries) = (Layout::of(&chunks), vec![0; chunks.iter().map(Chunk::len).sum()]);
        let sorting = Sorting::new(&chunks, layout);
        sorting.fill(&mut entries, 0, threads);
        sort_entries(&mut entries, threads);
        if !sorting.positions(1).is_empty() {
            sorting.settle_all_ties(&mut entries, threads);
        }
        Self { chunks: chunks.into(), entries, layout }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    /// Up to `count` records in order, from the one at `first`.
    pub fn picks(&self, first: usize, count: usize) -> Picks {
        let rows = self.entries[first..].iter().take(count).map(|entry| self.layout.place(*entry)).collect();
        Picks { chunks: self.chunks.clone(), rows }
    }
}

fn is_shared(entries: &[Entry], threads: usize) -> bool {
    threads > 1 && entries.len() >= PARALLEL_FROM
}

/// Gives each of two jobs its share of the threads.
fn both(threads: usize, first: impl FnOnce(usize) + Send, second: impl FnOnce(usize)) {
    std::thread::scope(|scope| {
        scope.spawn(|| first(threads / 2));
        second(threads - threads / 2);
    });
}

fn sort_entries(entries: &mut [Entry], threads: usize) {
    if !is_shared(entries, threads) {
        return entries.sort_unstable();
    }
    let (low, _, high) = entries.select_nth_unstable(entries.len() / 2);
    both(threads, |threads| sort_entries(low, threads), |threads| sort_entries(high, threads));
}

struct Sorting<'c> {
    chunks: &'c [Chunk],
    layout: Layout,
    /// The positions before `scanned` at which keys differ. All later ones are taken to.
    differing: Vec<usize>,
    scanned: usize,
    longest: usize,
}

impl<'c> Sorting<'c> {
    fn new(chunks: &'c [Chunk], layout: Layout) -> Self {
        let lengths = chunks.iter().flat_map(Chunk::key_lengths);
        let (scanned, longest) = lengths.fold((BYTES_SCANNED, 0), |(least, most), len| (len.min(least), len.max(most)));
        let differences = |from: usize| {
            let first = chunks[0].key_word(0, from);
            let words = chunks.iter().flat_map(|chunk| (0..chunk.len()).map(move |row| chunk.key_word(row, from)));
            words.fold(0, |differences, word| differences | (word ^ first)).to_be_bytes()
        };
        let differences = (0..scanned).step_by(size_of::<u128>()).flat_map(differences);
        let differing = (0..scanned).zip(differences).filter(|(_, bits)| *bits != 0).map(|(at, _)| at).collect();
        Self { chunks, layout, differing, scanned, longest }
    }

    /// The bytes of the keys that a pass sorts by.
    fn positions(&self, pass: usize) -> Vec<usize> {
        let (all, count) = (self.differing.iter().copied().chain(self.scanned..self.longest), self.layout.key_bytes());
        all.skip(pass * count).take(count).collect()
    }

    /// Makes the entries of the first pass, for as many chunks from `first` on as there is room for.
    fn fill(&self, mut entries: &mut [Entry], first: usize, threads: usize) {
        let (mut middle, mut count) = (first, 0);
        while is_shared(entries, threads) && count + self.chunks[middle].len() <= entries.len() / 2 {
            (middle, count) = (middle + 1, count + self.chunks[middle].len());
        }
        if count > 0 {
            let (low, high) = entries.split_at_mut(count);
            return both(threads, |threads| self.fill(low, first, threads), |threads| self.fill(high, middle, threads));
        }
        let positions = self.positions(0);
        for (number, chunk) in self.chunks.iter().enumerate().skip(first) {
            let Some(own) = entries.split_off_mut(..chunk.len()) else { break };
            for (row, entry) in own.iter_mut().enumerate() {
                *entry = self.layout.entry(chunk.key(row), &positions, (number, row));
            }
        }
    }

    fn settle_all_ties(&self, mut entries: &mut [Entry], threads: usize) {
        if is_shared(entries, threads) {
            let (bytes, middle) = (|entry: &Entry| self.layout.bytes(*entry), entries[entries.len() / 2]);
            let (low, rest) = entries.split_at_mut(entries.partition_point(|entry| bytes(entry) < bytes(&middle)));
            let (tied, high) = rest.split_at_mut(rest.partition_point(|entry| bytes(entry) == bytes(&middle)));
            both(threads, |threads| self.settle_all_ties(low, threads), |threads| self.settle_all_ties(high, threads));
            entries = tied;
        }
        self.settle_ties(entries, threads);
    }

    /// Sorts each stretch of entries with equal bytes by the next bytes of its keys, until the keys end.
    fn settle_ties(&self, entries: &mut [Entry], threads: usize) {
        let (layout, mut waiting, mut passes) = (self.layout, vec![(entries, 1)], Vec::new());
        let key = |(chunk, row): (usize, usize)| self.chunks[chunk].key(row);
        while let Some((entries, pass)) = waiting.pop() {
            passes.extend((passes.len()..=pass).map(|pass| self.positions(pass)));
            let Some(next) = passes[pass].first() else { continue };
            let stretches = entries.chunk_by_mut(|a, b| layout.bytes(*a) == layout.bytes(*b));
            for tied in stretches.filter(|tied| tied.len() > 1 && key(layout.place(tied[0])).len() > *next) {
                for entry in tied.iter_mut() {
                    let place = layout.place(*entry);
                    *entry = layout.entry(key(place), &passes[pass], place);
                }
                sort_entries(tied, threads);
                waiting.push((tied, pass + 1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array, StringViewArray};
    use flowloom_expr::sort_rows;
    use flowloom_records::mix;

    use super::*;

    #[test]
    fn keys_of_any_length_with_any_bytes_in_common_sort_as_a_stable_sort_does() {
        for (seed, rows, stem) in [(1, 1, 0), (2, 700, 0), (3, 700, 40), (4, 700, 200), (5, PARALLEL_FROM * 2, 9)] {
            let record = |row: usize| {
                let draw = |salt: u64, most: u64| mix(mix(seed, salt), row as u64) % most;
                let text = format!("{}{}{}", "s".repeat(stem), draw(0, 3), "t".repeat(draw(1, 4) as usize * 7));
                (Some(text).filter(|_| seed % 2 == 1 || draw(2, 9) > 0), (draw(3, 50) << 20) as i64 - 9)
            };
            let records: Vec<_> = (0..rows).map(record).collect();
            let chunk = |records: &[(Option<String>, i64)]| {
                let texts: ArrayRef = Arc::new(StringViewArray::from_iter(records.iter().map(|it| it.0.as_deref())));
                let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(records.iter().map(|it| it.1)));
                Chunk::of(vec![Chunk::key_column(sort_rows(&[(texts, false), (numbers, true)])).unwrap()])
            };
            let chunks: Vec<Chunk> = records.chunks(256).map(chunk).collect();
            let mut expected: Vec<_> = (0..rows).map(|row| (row / 256, row % 256)).collect();
            expected.sort_by_key(|(chunk, row)| chunks[*chunk].key(*row));
            assert_eq!(InMemory::sort(chunks, 3).picks(0, rows).rows, expected, "seed {seed}");
        }
    }
}
