//! The fast path for chunks without quotes or blank lines: 64 bytes become one mask, and no cell is copied.

use flowloom_records::wide::with_wide_instructions;

use super::{Delimiter, Dialect};
use crate::chunks::{Chunk, Cut, LineEnd, Window};
use crate::grid::Grid;

type Block = [u8; 64];

/// A bit for each byte that equals `wanted`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn mask(block: &Block, wanted: u8) -> u64 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_set1_epi8};
    block.as_chunks::<16>().0.iter().enumerate().fold(0, |mask, (index, part)| {
        // SAFETY: every x86-64 processor has SSE2, and the load is of these 16 bytes.
        let bits = unsafe {
            _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(part.as_ptr().cast()), _mm_set1_epi8(wanted as i8)))
        };
        mask | u64::from(bits as u16) << (16 * index)
    })
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn mask(block: &Block, wanted: u8) -> u64 {
    let flags = block.map(|byte| u8::from(byte == wanted));
    flags.as_chunks::<8>().0.iter().enumerate().fold(0, |mask, (index, part)| {
        // The product gathers the low bit of each byte in the top byte.
        mask | (u64::from_le_bytes(*part).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * index)
    })
}

/// All whole lines, if each is one record and they all end alike.
pub fn cut(window: Window, dialect: Dialect) -> Option<Cut> {
    let (Delimiter::Byte(delimiter), false) = (dialect.delimiter, dialect.spaced) else { return None };
    let starts_empty_row = if dialect.skips_empty_rows { delimiter } else { b' ' };
    let may_start_blank = |byte: u8| (byte <= b' ') | (byte == starts_empty_row);
    let bytes = &window.bytes[..=memchr::memrchr(b'\n', window.bytes)?];
    if may_start_blank(bytes[0]) {
        return None;
    }
    const IRREGULAR: u8 = 1;
    const RETURN: u8 = 2;
    let flags = |(&byte, &next): (&u8, &u8)| {
        let may_be_blank = (byte == b'\n') & may_start_blank(next);
        let is_lone_return = (byte == b'\r') & (next != b'\n');
        let irregular = may_be_blank | is_lone_return | (byte == b'"');
        (if irregular { IRREGULAR } else { 0 }) | if byte == b'\r' { RETURN } else { 0 }
    };
    let seen = with_wide_instructions(
        #[inline(always)]
        || bytes.iter().zip(&bytes[1..]).fold(0, |seen, pair| seen | flags(pair)),
    );
    if seen & IRREGULAR != 0 {
        return None;
    }
    let lines = memchr::memchr_iter(b'\n', bytes).count();
    let returns = if seen & RETURN == 0 { 0 } else { memchr::memchr_iter(b'\r', bytes).count() };
    let line_end = if returns == 0 { LineEnd::Lf } else { LineEnd::CrLf };
    let cut = Cut { used: bytes.len(), lines: lines as u64, records: Vec::new(), plain: Some(line_end) };
    (returns == 0 || returns == lines).then_some(cut)
}

/// Gives the chunk back unless it is plain, valid text with `width` cells in every row.
pub fn split(chunk: Chunk, dialect: Dialect, width: usize) -> Result<Grid, Chunk> {
    let (Some(line_end), Delimiter::Byte(delimiter)) = (chunk.cut.plain, dialect.delimiter) else { return Err(chunk) };
    let (bytes, rows) = (&chunk.bytes, chunk.cut.rows());
    // A CR ends the last cell, and its LF ends an empty one that nobody reads.
    let stride = width + usize::from(line_end == LineEnd::CrLf);
    let blocks = &bytes.as_chunks().0[..chunk.cut.used.div_ceil(64)];
    let starts = with_wide_instructions(
        #[inline(always)]
        || match line_end {
            LineEnd::Lf => cell_starts(blocks, rows * stride, [delimiter, b'\n']),
            LineEnd::CrLf => cell_starts(blocks, rows * stride, [delimiter, b'\n', b'\r']),
        },
    );
    let ends_lines = |starts: &Vec<u32>| (1..=rows).all(|row| bytes[starts[row * stride] as usize - 1] == b'\n');
    match starts.filter(ends_lines).filter(|_| chunk.check.text(bytes).is_some()) {
        // SAFETY: the text has just been checked, and delimiters and line ends are ASCII.
        Some(starts) => Ok(unsafe { Grid::in_place(chunk.bytes, starts, stride, chunk.first_line) }),
        None => Err(chunk),
    }
}

/// 0, then the position after each of `ends`, if there are exactly `cells` of them.
#[inline(always)]
fn cell_starts<const N: usize>(blocks: &[Block], cells: usize, ends: [u8; N]) -> Option<Vec<u32>> {
    let (mut starts, mut count) = (vec![0; cells + 1 + 64], 1);
    for (index, block) in blocks.iter().enumerate() {
        let mut found = ends.iter().fold(0, |found, end| found | mask(block, *end));
        let room: &mut [u32; 64] = starts.get_mut(count..)?.first_chunk_mut()?;
        let (total, base) = (found.count_ones() as usize, index as u32 * 64 + 1);
        // Writing 16 at a time, needed or not, is faster than a loop whose length can't be predicted.
        for group in room.as_chunks_mut::<16>().0.iter_mut().take(total.div_ceil(16)) {
            for start in group {
                *start = base + found.trailing_zeros();
                found &= found.wrapping_sub(1);
            }
        }
        count += total;
    }
    starts.truncate(cells + 1);
    (count == cells + 1).then_some(starts)
}
