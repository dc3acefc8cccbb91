//! What a run has written to one table since its last checkpoint.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound;

use flowloom_model::data_set::SaveMode;
use flowloom_records::Batch;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::Table;
use super::cells::{self, cell_writer, key_writer};

/// The size of the cell that says when a store's record was saved.
const SAVED_CELL: usize = 9;
const INDEX_ENTRY_BYTES: usize = 100;

/// A destination that writes to a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Writer {
    pub place: String,
    pub save: SaveMode,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Change {
    /// The start of the key, which settles most comparisons.
    prefix: [u64; 2],
    part: u32,
    start: usize,
    key_len: u32,
    cells_len: u32,
    position: u64,
    pub source_row: u64,
    pub writer: u32,
}

impl Change {
    fn key<'a>(&self, parts: &'a [Vec<u8>]) -> &'a [u8] {
        &parts[self.part as usize][self.start..][..self.key_len as usize]
    }

    fn compare(&self, other: &Change, parts: &[Vec<u8>]) -> Ordering {
        self.prefix.cmp(&other.prefix).then_with(|| self.key(parts).cmp(other.key(parts)))
    }
}

#[derive(Default)]
pub struct Changes {
    /// One for each batch, with the key and then the cells of each change.
    parts: Vec<Vec<u8>>,
    bytes: usize,
    is_shuffled: bool,
    pub(super) list: Vec<Change>,
    /// Each key's winning change (none after a delete), and whether it replaces what is stored. Only lookups need it.
    by_key: BTreeMap<Vec<u8>, (Option<usize>, bool)>,
    indexed: usize,
}

impl Changes {
    /// The changes that saving a batch makes. `writer` is an index into the table's writers.
    pub fn of(table: &Table, batch: &Batch, writer: usize, now: i64) -> Self {
        let write_key = key_writer(table.layout.keys.iter().map(|key| batch.array(*key)));
        let write_cells: Vec<_> =
            (0..table.layout.width()).map(|index| cell_writer(batch.array(index), table.is_ordered(index))).collect();
        let mut bytes = Vec::with_capacity(batch.len() * 12 * (write_cells.len() + 1));
        let change = |(row, (position, source_row)): (usize, (&u64, &u64))| {
            let start = bytes.len();
            write_key(&mut bytes, row);
            let key_len = bytes.len() - start;
            let mut prefix = [0; 16];
            prefix[..key_len.min(16)].copy_from_slice(&bytes[start..][..key_len.min(16)]);
            let prefix = u128::from_be_bytes(prefix);
            write_cells.iter().for_each(|write| write(&mut bytes, row));
            if table.is_stamped() {
                cells::push(&mut bytes, ValueRef::Integer(now));
            }
            Change {
                prefix: [(prefix >> 64) as u64, prefix as u64],
                part: 0,
                start,
                key_len: key_len as u32,
                cells_len: (bytes.len() - start - key_len) as u32,
                position: *position,
                source_row: *source_row,
                writer: writer as u32,
            }
        };
        let list: Vec<Change> =
            batch.ids.outer_positions().iter().zip(batch.ids.rows()).enumerate().map(change).collect();
        let (bytes, parts) = (bytes.capacity(), vec![bytes]);
        let is_shuffled = !list.is_sorted_by(|a, b| a.compare(b, &parts).is_le());
        Self { parts, bytes, is_shuffled, list, ..Self::default() }
    }

    pub fn append(&mut self, later: Changes) {
        let seam = self.list.last().zip(later.list.first());
        self.is_shuffled |= later.is_shuffled || seam.is_some_and(|(a, b)| a.key(&self.parts) > b.key(&later.parts));
        let first = self.parts.len() as u32;
        self.list.extend(later.list.iter().map(|change| Change { part: first + change.part, ..*change }));
        self.parts.extend(later.parts);
        self.bytes += later.bytes;
    }

    pub fn clear(&mut self) {
        self.list.clear();
        *self = Self { list: std::mem::take(&mut self.list), ..Self::default() };
    }

    /// Takes back the changes after the first `len`.
    pub fn truncate(&mut self, len: usize) {
        self.list.truncate(len);
        if self.indexed > len {
            self.by_key.clear();
            self.indexed = 0;
        }
        if len == 0 {
            self.clear();
        }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Whether they came out of key order. Only then does saving more at once make saving faster.
    pub fn is_shuffled(&self) -> bool {
        self.is_shuffled
    }

    /// About how much memory they take.
    pub fn size(&self) -> usize {
        self.bytes + self.list.len() * size_of::<Change>() + self.by_key.len() * INDEX_ENTRY_BYTES
    }

    /// Puts what several destinations wrote side by side back in the order of the source.
    pub fn sort_by_position(&mut self) {
        self.list.sort_by_key(|change| (change.position, change.writer));
        self.is_shuffled = true;
    }

    /// Rows go into a B-tree much faster in key order. Those of one key keep their order.
    pub(super) fn sort_by_key(&mut self) {
        if self.is_shuffled {
            self.list.sort_by(|a, b| a.compare(b, &self.parts));
        }
    }

    pub(super) fn cells(&self, change: &Change) -> &[u8] {
        &self.parts[change.part as usize][change.start + change.key_len as usize..][..change.cells_len as usize]
    }

    /// Brings the index by key up to date.
    pub(super) fn index(&mut self, table: &Table, writers: &[Writer]) {
        for (number, change) in self.list.iter().enumerate().skip(self.indexed) {
            let mut key = change.key(&self.parts).to_vec();
            if table.is_history() {
                // Its records share their key, so their order tells them apart.
                key.extend(number.to_be_bytes());
            }
            match writers[change.writer as usize].save {
                SaveMode::Upsert => _ = self.by_key.insert(key, (Some(number), true)),
                SaveMode::Delete => _ = self.by_key.insert(key, (None, true)),
                SaveMode::Insert => _ = self.by_key.entry(key).or_insert((None, false)).0.get_or_insert(number),
            }
        }
        self.indexed = self.list.len();
    }

    /// The winning change of each key that starts so.
    pub(super) fn starting_with<'a>(
        &'a self,
        prefix: &'a [u8],
        table: &'a Table,
        now: i64,
    ) -> impl Iterator<Item = Unsaved<'a>> {
        let from = self.by_key.range::<[u8], _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(prefix)).map(move |(key, (number, replaces))| {
            let Some(number) = number else { return Unsaved { key, cells: None, replaces: true } };
            let all = self.cells(&self.list[*number]);
            let (cells, saved) = all.split_at(all.len() - if table.is_stamped() { SAVED_CELL } else { 0 });
            let saved = cells::Cells(saved).next().and_then(|saved| saved.as_i64().ok());
            let is_gone = saved.zip(table.expired_until(now)).is_some_and(|(saved, until)| saved <= until);
            Unsaved { key, cells: (!is_gone).then_some(cells), replaces: *replaces }
        })
    }
}

/// A record that a lookup finds among the changes.
pub(super) struct Unsaved<'a> {
    pub key: &'a [u8],
    /// None when it is deleted, or has expired already.
    pub cells: Option<&'a [u8]>,
    pub replaces: bool,
}
