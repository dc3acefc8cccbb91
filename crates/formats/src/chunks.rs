//! Cuts text into chunks of whole records, and counts records and lines without decoding them.

use std::io::ErrorKind;
use std::ops::Range;

use flowloom_model::{Result, bail};

use crate::input::{SET_ENCODING, Text, TextCheck};

pub const MAX_RECORD_BYTES: usize = 32 << 20;
/// A chunk and the columns made from it stay in a core's cache.
const CHUNK_BYTES: Range<usize> = 4 << 10..384 << 10;
/// Spare bytes after a chunk, so that a block or a cell can be loaded in one piece wherever it starts.
pub const PADDING: usize = 64;

#[derive(Debug, Clone)]
pub struct Record {
    pub range: Range<usize>,
    pub line: u64,
}

/// The whole records at the start of some bytes.
#[derive(Default)]
pub struct Cut {
    pub used: usize,
    pub lines: u64,
    pub records: Vec<Record>,
    /// In place of `records`: each line is one, and none has a quote.
    pub plain: Option<LineEnd>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LineEnd {
    Lf,
    CrLf,
}

impl Cut {
    pub fn rows(&self) -> usize {
        if self.plain.is_some() { self.lines as usize } else { self.records.len() }
    }
}

/// What has been read and not yet cut.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub bytes: &'a [u8],
    pub at_end: bool,
    pub first_line: u64,
}

impl Window<'_> {
    /// The line that starts at `start` ends here, and the next starts there. `None` when more must be read first.
    pub fn line_end(&self, start: usize) -> Option<(usize, usize)> {
        match memchr::memchr2(b'\n', b'\r', &self.bytes[start..]).map(|offset| start + offset) {
            Some(end) if self.bytes[end..].starts_with(b"\r\n") => Some((end, end + 2)),
            Some(end) if self.bytes[end..] == *b"\r" && !self.at_end => None,
            Some(end) => Some((end, end + 1)),
            None => (self.at_end && start < self.bytes.len()).then_some((self.bytes.len(), self.bytes.len())),
        }
    }

    /// Up to `most` lines. Each that isn't blank is a record.
    pub fn lines(&self, most: u64) -> Cut {
        let mut cut = Cut::default();
        while cut.lines < most
            && let Some((end, next)) = self.line_end(cut.used)
        {
            if !self.bytes[cut.used..end].trim_ascii_start().is_empty() {
                cut.records.push(Record { range: cut.used..end, line: self.first_line + cut.lines });
            }
            (cut.used, cut.lines) = (next, cut.lines + 1);
        }
        cut
    }
}

/// LF, CRLF and CR each end one line.
pub fn count_line_ends(bytes: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|at| !bytes[*at..].starts_with(b"\r\n")).count() as u64
}

pub struct Chunk {
    /// `cut.used` bytes, then [`PADDING`].
    pub bytes: Vec<u8>,
    pub first_line: u64,
    pub cut: Cut,
    pub check: TextCheck,
}

pub struct Chunker {
    text: Text,
    held: Vec<u8>,
    ended: bool,
    line: u64,
    bytes_per_row: usize,
}

impl Chunker {
    pub fn new(text: Text) -> Self {
        Self { text, held: Vec::new(), ended: false, line: 1, bytes_per_row: 64 }
    }

    pub fn progress(&self) -> Option<f64> {
        self.text.progress.fraction()
    }

    /// UTF-16 without a byte order mark would pass for UTF-8 with a NUL after each letter.
    pub fn refuse_wide_text(&mut self) -> Result<()> {
        let start = self.peek(64)?.bytes;
        if start.iter().filter(|byte| **byte == 0).count() * 4 > start.len() {
            bail!("this is not UTF-8 text; {SET_ENCODING}, such as utf-16le");
        }
        Ok(())
    }

    /// The next `size` bytes, which stay to be cut.
    pub fn peek(&mut self, size: usize) -> Result<Window<'_>> {
        let mut filled = self.held.len();
        if filled < size && !self.ended {
            self.held.reserve_exact(size + PADDING - filled);
            self.held.resize(size, 0);
            while filled < size && !self.ended {
                match self.text.reader.read(&mut self.held[filled..]) {
                    Ok(count) => (filled, self.ended) = (filled + count, count == 0),
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Err(error) => {
                        self.held.truncate(filled);
                        bail!("it can't be read past line {}: {error}", self.line)
                    }
                }
            }
            self.held.truncate(filled);
        }
        Ok(Window { bytes: &self.held[..filled.min(size)], at_end: self.ended && filled < size, first_line: self.line })
    }

    /// Looks at more and more bytes until `look` gives an answer, as it must at the end.
    pub fn look<T>(&mut self, mut size: usize, mut look: impl FnMut(Window) -> Result<Option<T>>) -> Result<T> {
        loop {
            if let Some(found) = look(self.peek(size)?)? {
                return Ok(found);
            }
            if size >= MAX_RECORD_BYTES {
                let (line, limit) = (self.line, MAX_RECORD_BYTES >> 20);
                bail!(
                    "line {line}: the record is longer than the limit of {limit} MB, or a quote in it is never closed"
                );
            }
            size = (size * 4).min(MAX_RECORD_BYTES);
        }
    }

    /// The next chunk, which may have no records, or `None` at the end.
    pub fn take(&mut self, wanted_rows: usize, mut cut: impl FnMut(Window) -> Result<Cut>) -> Result<Option<Chunk>> {
        let size = wanted_rows.saturating_mul(self.bytes_per_row).clamp(CHUNK_BYTES.start, CHUNK_BYTES.end);
        let cut = self.look(size, |window| Ok(Some(cut(window)?).filter(|cut| cut.used > 0 || window.at_end)))?;
        if cut.used == 0 {
            return Ok(None);
        }
        let rest = self.held.split_off(cut.used);
        let mut bytes = std::mem::replace(&mut self.held, rest);
        bytes.resize(cut.used + PADDING, 0);
        let first_line = self.line;
        self.line += cut.lines;
        self.bytes_per_row = cut.used.checked_div(cut.rows()).unwrap_or(self.bytes_per_row);
        Ok(Some(Chunk { bytes, first_line, cut, check: self.text.check }))
    }

    /// The next chunk that has records.
    pub fn next(&mut self, wanted_rows: usize, mut cut: impl FnMut(Window) -> Result<Cut>) -> Result<Option<Chunk>> {
        loop {
            match self.take(wanted_rows, &mut cut)? {
                Some(chunk) if chunk.cut.rows() == 0 => {}
                other => return Ok(other),
            }
        }
    }

    /// Goes on to the start of `line`, or to the end.
    pub fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.line < line && self.take(0, |window| Ok(window.lines(line - window.first_line)))?.is_some() {}
        Ok(())
    }
}
