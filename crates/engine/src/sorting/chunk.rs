//! Records with their sort keys.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use flowloom_model::Result;
use flowloom_records::{Batch, arrays, arrow_error};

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

    pub(super) fn key_lengths(&self) -> impl Iterator<Item = usize> {
        self.keys.offsets().lengths()
    }

    /// Sixteen bytes of a key, with zeros past its end. No key is the start of another, so that keeps the order.
    #[inline]
    pub(super) fn key_word(&self, row: usize, from: usize) -> u128 {
        let (offsets, all) = (self.keys.value_offsets(), self.keys.value_data());
        let (start, end) = (offsets[row] as usize + from, offsets[row + 1] as usize);
        let byte = |at: usize| all.get(start + at).copied().unwrap_or(0);
        let bytes =
            all.get(start..).and_then(<[u8]>::first_chunk).copied().unwrap_or_else(|| std::array::from_fn(byte));
        let kept_bits = 8 * end.saturating_sub(start).min(bytes.len()) as u32;
        u128::from_be_bytes(bytes) & !u128::MAX.unbounded_shr(kept_bits)
    }

    pub(super) fn payload(&self) -> &[ArrayRef] {
        &self.columns[..self.columns.len() - 1]
    }

    /// What holding and sorting it takes.
    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(|column| arrays::bytes_shown(column)).sum::<usize>() + self.len() * size_of::<u128>()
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
