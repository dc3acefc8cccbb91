//! Looks at what a file's footer and page headers claim, because the library allocates and recurses by it unchecked.

use std::io;

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescriptor;

const MAX_FOOTER_BYTES: usize = 256 << 20;
const MAX_PAGE_BYTES: u64 = 512 << 20;
const MAX_DICTIONARY_VALUES: u64 = 32 << 20;
/// A list takes two levels.
const MAX_SCHEMA_DEPTH: usize = 130;
const MAX_THRIFT_DEPTH: usize = 16;
const TOO_MANY_VALUES: &str = "a page claims more values than it can hold, so it is damaged";

fn refuse_if(is_past: bool, reason: impl FnOnce() -> String) -> io::Result<()> {
    if is_past { Err(io::Error::other(reason())) } else { Ok(()) }
}

pub fn check_footer_size(bytes: usize) -> io::Result<()> {
    refuse_if(bytes > MAX_FOOTER_BYTES, || format!("its footer is past the limit of {} MB", MAX_FOOTER_BYTES >> 20))
}

pub fn check_footer(footer: &[u8]) -> io::Result<()> {
    // The schema is a flat list, in which each element has its name and then any number of children.
    let (mut children_left, mut deepest) = (Vec::<u64>::new(), 0);
    each_number(footer, &mut |path, number| match path {
        [2, 4] => {
            while children_left.pop_if(|left| *left == 0).is_some() {}
            children_left.last_mut().into_iter().for_each(|left| *left -= 1);
        }
        [2, 5] => {
            children_left.push(number);
            deepest = deepest.max(children_left.len());
        }
        _ => {}
    });
    refuse_if(deepest > MAX_SCHEMA_DEPTH, || format!("it is nested deeper than the limit of {MAX_SCHEMA_DEPTH} levels"))
}

/// `header` may be cut short, or go on into the page. No page of data has more than `most_values`.
/// Gives the bytes that it claims to unpack to.
pub fn check_page(header: &[u8], most_values: u64) -> io::Result<u64> {
    let (mut bytes, mut values, mut dictionary_values) = (0, 0, 0);
    each_number(header, &mut |path, number| match path {
        [2] => bytes = number,
        [5 | 8, 1] => values = number,
        [7, 1] => dictionary_values = number,
        _ => {}
    });
    refuse_if(bytes > MAX_PAGE_BYTES, || {
        format!("a page unpacks to more than the limit of {} MB", MAX_PAGE_BYTES >> 20)
    })?;
    refuse_if(values > most_values || dictionary_values > bytes * 8, || TOO_MANY_VALUES.into())?;
    refuse_if(dictionary_values > MAX_DICTIONARY_VALUES, || {
        format!("a dictionary has more than the limit of {MAX_DICTIONARY_VALUES} values")
    })?;
    Ok(bytes)
}

pub fn check_unpacked(bytes: u64, claimed: u64) -> io::Result<()> {
    refuse_if(bytes != claimed, || "a page unpacks to another size than its header says, so it is damaged".into())
}

/// How many lists of lengths start a page's values in this encoding.
fn length_lists(encoding: Encoding) -> usize {
    match encoding {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => 0,
    }
}

/// Delta-encoded text counts its values once more, inside the packed page.
pub fn check_length_lists(page: &Page, column: &ColumnDescriptor) -> io::Result<()> {
    let (most, mut counted) = (u64::from(page.num_values()), 0);
    let mut reader = Thrift { bytes: page.buffer(), path: Vec::new(), visit: &mut |_, _| {} };
    let mut walk = || {
        match page {
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                reader.skip(u64::from(*def_levels_byte_len) + u64::from(*rep_levels_byte_len))?
            }
            _ => {
                for _ in [column.max_rep_level(), column.max_def_level()].iter().filter(|level| **level > 0) {
                    reader.skip(4 + u64::from(u32::from_le_bytes(*reader.bytes.first_chunk()?)))?;
                }
            }
        }
        for _ in 0..length_lists(page.encoding()) {
            let (block, parts, count) = (reader.varint()?, reader.varint()?, reader.varint()?);
            let (per_part, mut left) = (block.checked_div(parts)?, count.saturating_sub(1));
            counted = counted.max(count);
            // The first length stands alone. Each block has its least difference, and a width in bits for each part.
            reader.varint()?;
            while left > 0 {
                reader.varint()?;
                for width in reader.bytes.split_off(..usize::try_from(parts).ok()?)? {
                    reader.skip(if left > 0 { per_part.checked_mul(u64::from(*width))? / 8 } else { 0 })?;
                    left = left.saturating_sub(per_part);
                }
            }
        }
        Some(())
    };
    if length_lists(page.encoding()) > 0 {
        walk();
    }
    refuse_if(counted > most, || TOO_MANY_VALUES.into())
}

type Visit<'a> = dyn FnMut(&[i64], u64) + 'a;

/// Gives the size of each integer and text in a struct of Thrift's compact protocol, with the field ids that lead to
/// it. It stops where the bytes make no sense, and leaves those to the library.
fn each_number(bytes: &[u8], visit: &mut Visit<'_>) {
    Thrift { bytes, path: Vec::new(), visit }.value(STRUCT, 0);
}

const STRUCT: u8 = 12;

struct Thrift<'a> {
    bytes: &'a [u8],
    path: Vec<i64>,
    visit: &'a mut Visit<'a>,
}

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    fn skip(&mut self, count: u64) -> Option<()> {
        self.bytes.split_off(..usize::try_from(count).ok()?).map(drop)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_THRIFT_DEPTH => return None,
            // A boolean field is all in its kind.
            1 | 2 => {}
            3 => self.skip(1)?,
            4..=6 => {
                let zigzag = self.varint()?;
                (self.visit)(&self.path, zigzag >> 1);
            }
            7 => self.skip(8)?,
            8 => {
                let length = self.varint()?;
                (self.visit)(&self.path, length);
                self.skip(length)?;
            }
            9 | 10 => {
                let head = self.byte()?;
                let count = if head >> 4 == 15 { self.varint()? } else { (head >> 4).into() };
                // In a list, a boolean takes a byte.
                (0..count).try_for_each(|_| self.value((head & 15).max(3), depth + 1))?;
            }
            STRUCT => {
                let mut id = 0i64;
                while let head @ 1.. = self.byte()? {
                    id =
                        if head >> 4 == 0 { (self.varint()? >> 1) as i64 } else { id.checked_add((head >> 4).into())? };
                    self.path.push(id);
                    self.value(head & 15, depth + 1)?;
                    self.path.pop();
                }
            }
            _ => return None,
        }
        Some(())
    }
}
