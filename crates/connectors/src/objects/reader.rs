//! Reads a remote file in ranges, which start small for a preview and grow while it is read in order.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use flowloom_model::{Result, bail};

use super::{Entry, FileStore, Persist};

const FIRST_RANGE: u64 = 256 << 10;
const LARGEST_RANGE: u64 = 8 << 20;
/// Parquet is read at many places in turn, so several ranges are kept.
const KEPT_BYTES: usize = 64 << 20;

pub struct Reader {
    store: Arc<dyn FileStore>,
    persist: Arc<Persist<'static>>,
    file: Entry,
    position: u64,
    /// The one that was used last comes first.
    ranges: VecDeque<Range>,
}

struct Range {
    start: u64,
    bytes: Vec<u8>,
}

impl Range {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl Reader {
    pub fn new(store: Arc<dyn FileStore>, file: Entry, persist: Arc<Persist<'static>>) -> Self {
        Self { store, persist, file, position: 0, ranges: VecDeque::new() }
    }

    fn fetch(&mut self) -> Result<Range> {
        let start = self.position;
        let before = self.ranges.iter().find(|range| range.end() == start).map_or(0, |range| range.bytes.len() as u64);
        let next = self.ranges.iter().map(|range| range.start).filter(|next| *next > start).min();
        let length = (before * 2).clamp(FIRST_RANGE, LARGEST_RANGE).min(next.unwrap_or(self.file.size) - start);
        let mut bytes = Vec::new();
        (self.persist)(&mut || self.store.read(&self.file, start, length).map(|read| bytes = read))?;
        if bytes.len() as u64 != length {
            bail!("the server sent {} bytes in place of the {length} that were asked for", bytes.len());
        }
        let mut kept = 0;
        self.ranges.retain(|range| {
            kept += range.bytes.len();
            kept <= KEPT_BYTES
        });
        Ok(Range { start, bytes })
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.file.size {
            return Ok(0);
        }
        let known = self.ranges.iter().position(|range| (range.start..range.end()).contains(&self.position));
        let range = known.and_then(|index| self.ranges.remove(index)).map_or_else(|| self.fetch(), Ok);
        let range = range.map_err(io::Error::other)?;
        let count = (&range.bytes[(self.position - range.start) as usize..]).read(buffer)?;
        self.ranges.push_front(range);
        self.position += count as u64;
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
