//! Reads a remote file in ranges, which start small for a preview and grow while it is read in order.
//! Once most of what it fetches is read, it fetches several ranges ahead at a time.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use flowloom_model::{Result, bail};

use super::{Entry, FileStore, Persist};
use crate::Attempt;

const FIRST_RANGE: u64 = 256 << 10;
const LARGEST_RANGE: u64 = 8 << 20;
/// How far past the position it may fetch.
const AHEAD_BYTES: u64 = 3 * LARGEST_RANGE;
/// Parquet is read at many places in turn, so several ranges are kept.
const KEPT_BYTES: u64 = 64 << 20;

pub struct Reader {
    store: Arc<dyn FileStore>,
    persist: Arc<Persist<'static>>,
    file: Entry,
    position: u64,
    /// The one that was used last comes first.
    ranges: VecDeque<Range>,
    /// Twice what was read, less what was fetched. Fetching on a guess stays within it, so at most half is in vain.
    credit: i64,
}

struct Range {
    start: u64,
    length: u64,
    /// Empty until they are needed.
    bytes: Vec<u8>,
    coming: Option<JoinHandle<Attempt<Vec<u8>>>>,
}

impl Range {
    fn end(&self) -> u64 {
        self.start + self.length
    }
}

impl Reader {
    /// It begins to fetch the file's start.
    pub fn new(store: Arc<dyn FileStore>, file: Entry, persist: Arc<Persist<'static>>) -> Self {
        let mut reader = Self { store, persist, file, position: 0, ranges: VecDeque::new(), credit: 0 };
        if reader.file.size > 0 {
            reader.fetch_early(0);
        }
        reader
    }

    fn holding(&self, position: u64) -> Option<usize> {
        self.ranges.iter().position(|range| (range.start..range.end()).contains(&position))
    }

    /// It becomes the first of the ranges.
    fn add_range(&mut self, start: u64) -> &mut Range {
        let before = self.ranges.iter().find(|range| range.end() == start).map_or(0, |range| range.length);
        let next = self.ranges.iter().map(|range| range.start).filter(|next| *next > start).min();
        let wanted = (before * 2).max(self.credit.max(0) as u64).clamp(FIRST_RANGE, LARGEST_RANGE);
        let length = wanted.min(next.unwrap_or(self.file.size) - start);
        self.credit -= length as i64;
        let mut kept = 0;
        self.ranges.retain(|range| {
            kept += range.length;
            kept <= KEPT_BYTES
        });
        self.ranges.push_front(Range { start, length, bytes: Vec::new(), coming: None });
        &mut self.ranges[0]
    }

    /// It tries once. Whatever goes wrong is met again when the bytes are needed.
    fn fetch_early(&mut self, start: u64) {
        let (store, file) = (self.store.clone(), self.file.clone());
        let range = self.add_range(start);
        let length = range.length;
        range.coming = thread::Builder::new().spawn(move || store.read(&file, start, length)).ok();
    }

    fn fetch_ahead(&mut self) {
        let (mut start, limit) = (self.position, self.file.size.min(self.position + AHEAD_BYTES));
        while start < limit && self.credit >= LARGEST_RANGE as i64 {
            match self.holding(start) {
                Some(index) => start = self.ranges[index].end(),
                None => self.fetch_early(start),
            }
        }
    }

    /// Makes the range at the position the first, with its bytes.
    fn reach_position(&mut self) -> Result<&Range> {
        self.fetch_ahead();
        match self.holding(self.position).and_then(|index| self.ranges.remove(index)) {
            Some(range) => self.ranges.push_front(range),
            None => _ = self.add_range(self.position),
        }
        let Range { start, length, bytes, coming } = &mut self.ranges[0];
        if bytes.is_empty() {
            let mut read = coming.take().and_then(|coming| coming.join().ok()?.ok()).unwrap_or_default();
            if read.is_empty() {
                (self.persist)(&mut || self.store.read(&self.file, *start, *length).map(|given| read = given))?;
            }
            if read.len() as u64 != *length {
                bail!("the server sent {} bytes in place of the {length} that were asked for", read.len());
            }
            *bytes = read;
        }
        Ok(&self.ranges[0])
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position;
        if position >= self.file.size {
            return Ok(0);
        }
        let range = self.reach_position().map_err(io::Error::other)?;
        let count = (&range.bytes[(position - range.start) as usize..]).read(buffer)?;
        self.position += count as u64;
        self.credit += 2 * count as i64;
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::time::Duration;

    use parking_lot::Mutex;

    use super::*;
    use crate::Trouble;

    const SIZE: u64 = 40 << 20;

    /// Each block of 4 kB is filled with its number. Every fifth request fails.
    #[derive(Default)]
    struct Blocks(Mutex<Vec<u64>>);

    fn byte_at(position: u64) -> u8 {
        ((position >> 12) % 251) as u8
    }

    impl FileStore for Blocks {
        fn read(&self, _: &Entry, offset: u64, length: u64) -> Attempt<Vec<u8>> {
            let mut lengths = self.0.lock();
            let fails = lengths.len() % 5 == 4;
            lengths.push(if fails { 0 } else { length });
            let blocks = (offset..offset + length).step_by(4096).map(|start| [byte_at(start); 4096]);
            if fails { Err(Trouble::passing("busy")) } else { Ok(Vec::from_iter(blocks).concat()) }
        }

        fn about(&self) -> String {
            unreachable!()
        }

        fn identity(&self) -> String {
            unreachable!()
        }

        fn find(&self, _: &str) -> Attempt<Option<Entry>> {
            unreachable!()
        }

        fn check(&self, _: &str, _: bool) -> Attempt<()> {
            unreachable!()
        }

        fn list(&self, _: &str, _: &str, _: bool) -> Attempt<Option<Vec<Entry>>> {
            unreachable!()
        }

        fn publish(&self, _: &Path, _: &str, _: &Persist) -> Result<()> {
            unreachable!()
        }
    }

    /// Reads 64 kB at each place, and gives the lengths that were fetched.
    fn fetched(places: impl Iterator<Item = u64>) -> Vec<u64> {
        let (store, file) =
            (Arc::<Blocks>::default(), Entry { path: "a".into(), is_folder: false, size: SIZE, version: "1".into() });
        let persist: Arc<Persist> = Arc::new(|attempt| Trouble::wait_out(Duration::MAX, || false, attempt));
        let (mut reader, mut bytes) = (Reader::new(store.clone(), file, persist), vec![0; 64 << 10]);
        for place in places {
            reader.seek(SeekFrom::Start(place)).and_then(|_| reader.read_exact(&mut bytes)).unwrap();
            assert!((0..bytes.len()).step_by(4096).all(|at| bytes[at] == byte_at(place + at as u64)), "at {place}");
        }
        store.0.lock().iter().copied().filter(|length| *length > 0).collect()
    }

    #[test]
    fn a_whole_file_comes_once_in_few_requests_and_a_part_costs_little_more_than_itself() {
        let in_order = (0..SIZE).step_by(64 << 10);
        // As the four columns of each row group are.
        let in_turns = in_order.clone().map(|at| at >> 20 << 20 | (at >> 16 & 3) << 18 | (at >> 18 & 3) << 16);
        for lengths in [fetched(in_order), fetched(in_turns)] {
            assert_eq!(lengths.iter().sum::<u64>(), SIZE);
            assert!(lengths.len() < 20, "{lengths:?}");
        }
        assert_eq!(fetched((0..SIZE).step_by(8 << 20)), [FIRST_RANGE; 5]);
    }
}
