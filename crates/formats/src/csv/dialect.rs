//! Finds records and cells in any delimited text. A quote opens a cell only at its start.

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Result, bail};
use memchr::memchr;

use crate::chunks::{Cut, Record, Window, count_line_ends};
use crate::grid::{Cell, Form};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Delimiter {
    /// An ASCII character.
    Byte(u8),
    /// Any run of spaces and tabs.
    Whitespace,
    /// A file of one column.
    None,
}

impl Delimiter {
    pub fn of_byte(byte: u8) -> Option<Self> {
        (byte.is_ascii() && !matches!(byte, 0 | b'"' | b'\r' | b'\n')).then_some(Self::Byte(byte))
    }

    pub fn set_in(settings: &FileSettings) -> Result<Option<Self>> {
        let Some(text) = settings.delimiter.as_deref() else { return Ok(None) };
        Ok(Some(match text.as_bytes() {
            b"whitespace" => Self::Whitespace,
            b"tab" | b"\\t" => Self::Byte(b'\t'),
            [byte] if let Some(delimiter) = Self::of_byte(*byte) => delimiter,
            _ => bail!("delimiter: {text:?} is neither one ASCII character other than a quote, nor \"whitespace\""),
        }))
    }

    /// The `delimiter` setting that means this.
    pub fn setting(self) -> String {
        match self {
            Self::Byte(byte) => char::from(byte).into(),
            Self::Whitespace => "whitespace".into(),
            Self::None => "\t".into(),
        }
    }

    #[inline]
    pub fn is(self, byte: u8) -> bool {
        match self {
            Self::Byte(delimiter) => byte == delimiter,
            Self::Whitespace => matches!(byte, b' ' | b'\t'),
            Self::None => false,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub delimiter: Delimiter,
    /// The header has a space after every delimiter, so one such space is no part of a cell.
    pub spaced: bool,
    pub skips_empty_rows: bool,
}

impl Dialect {
    pub fn new(delimiter: Delimiter, settings: &FileSettings) -> Self {
        Self { delimiter, spaced: false, skips_empty_rows: settings.skip_empty_rows == Some(true) }
    }

    pub fn is_spaced(self, header: &str) -> bool {
        let Delimiter::Byte(byte) = self.delimiter else { return false };
        let mut after_delimiters =
            header.split('"').step_by(2).flat_map(|part| part.split(char::from(byte)).skip(1)).peekable();
        byte != b' ' && after_delimiters.peek().is_some() && after_delimiters.all(|name| name.starts_with(' '))
    }

    /// A space that may stand between a delimiter and a quote.
    #[inline]
    fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && !self.delimiter.is(byte)
    }

    fn is_blank(self, record: &[u8]) -> bool {
        let separates = |byte| self.delimiter.is(byte) && self.delimiter != Delimiter::Whitespace;
        let is_space = |byte| matches!(byte, b' ' | b'\t') && !separates(byte);
        record.iter().all(|byte| is_space(*byte))
            || self.skips_empty_rows
                && record.split(|byte| separates(*byte)).all(|cell| matches!(cell.trim_ascii(), b"" | b"\"\""))
    }

    /// Up to `most` records. Blank lines are passed over.
    pub fn records(self, window: Window, most: usize) -> Cut {
        let mut cut = Cut::default();
        while cut.records.len() < most
            && let Some((end, next, lines)) = self.record_end(window, cut.used)
        {
            if !self.is_blank(&window.bytes[cut.used..end]) {
                cut.records.push(Record { range: cut.used..end, line: window.first_line + cut.lines });
            }
            (cut.used, cut.lines) = (next, cut.lines + lines);
        }
        cut
    }

    /// Where the record ends, where the next starts, and how many lines it has.
    fn record_end(self, window: Window, start: usize) -> Option<(usize, usize, u64)> {
        let bytes = window.bytes;
        let ((mut end, mut next), mut at, mut lines) = (window.line_end(start)?, start, 1);
        while let Some(quote) = find(b'"', &bytes[..end], at) {
            at = quote + 1;
            if !bytes[start..quote]
                .iter()
                .rfind(|byte| !self.is_padding(**byte))
                .is_none_or(|byte| self.delimiter.is(*byte))
            {
                continue;
            }
            let Some(close) = closing_quote(bytes, at) else { return window.at_end.then_some((end, next, lines)) };
            if close > end {
                let (later_end, later_next) = window.line_end(close)?;
                let follower = bytes[close + 1..later_end].iter().find(|byte| !self.is_padding(**byte));
                // This quote opens a cell on a later line. So ours was never closed, and fails its own line alone.
                if follower.is_some_and(|byte| !self.delimiter.is(*byte)) {
                    break;
                }
                lines += count_line_ends(&bytes[end..close]);
                (end, next) = (later_end, later_next);
            }
            at = close + 1;
        }
        Some((end, next, lines))
    }

    #[inline]
    pub fn split(self, record: &str, mut each: impl FnMut(Cell)) -> Result<(), &'static str> {
        let is_aligned = self.delimiter == Delimiter::Whitespace;
        let record = if is_aligned { record.trim_matches([' ', '\t']) } else { record };
        let bytes = record.as_bytes();
        let skip = |from: usize, skipped: &dyn Fn(u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| skipped(**byte)).count()
        };
        let mut at = 0;
        loop {
            let opening = skip(at, &|byte| self.is_padding(byte));
            if bytes.get(opening) == Some(&b'"') {
                let close = closing_quote(bytes, opening + 1).ok_or("a quote is never closed")?;
                let text = &record[opening + 1..close];
                if text.as_bytes().contains(&b'"') {
                    each(Cell { text: &text.replace("\"\"", "\""), form: Form::Quoted });
                } else {
                    each(Cell { text, form: Form::Quoted });
                }
                at = skip(close + 1, &|byte| self.is_padding(byte));
                if bytes.get(at).is_some_and(|byte| !self.delimiter.is(*byte)) {
                    return Err("there is text after a closing quote; a quote inside quotes must be doubled");
                }
            } else {
                let start = at + usize::from(self.spaced && at > 0 && opening > at);
                at = skip(opening, &|byte| !self.delimiter.is(byte));
                each(Cell { text: &record[start..at], form: Form::Bare });
            }
            if at == bytes.len() {
                return Ok(());
            }
            at = if is_aligned { skip(at, &|byte| self.delimiter.is(byte)) } else { at + 1 };
        }
    }
}

/// Most cells are too short for a vector search to pay.
#[inline]
fn find(needle: u8, bytes: &[u8], from: usize) -> Option<usize> {
    let (near, far) = bytes[from..].split_at(12.min(bytes.len() - from));
    let offset = near.iter().position(|byte| *byte == needle).or_else(|| Some(near.len() + memchr(needle, far)?));
    Some(from + offset?)
}

/// The first quote that isn't doubled.
#[inline]
fn closing_quote(bytes: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let quote = find(b'"', bytes, from)?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}
