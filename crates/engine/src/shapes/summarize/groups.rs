//! The groups that are in memory, in order of first appearance.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use flowloom_model::Result;
use flowloom_records::{Batch, Ids, arrays, arrow_error};

use crate::matching::{KeySet, Keys};

/// Parts with fewer groups are joined, since each costs some memory of its own.
const SMALL_PART: usize = 1024;
/// What the table takes for a group, beside its key.
const SLOT_BYTES: usize = 24;

#[derive(Default)]
pub struct Groups {
    known: KeySet,
    firsts: Firsts,
    first_bytes: usize,
}

impl Groups {
    pub fn len(&self) -> usize {
        self.firsts.len
    }

    /// About how much memory they take. The table has each key once more.
    pub fn bytes(&self) -> usize {
        2 * self.first_bytes + self.len() * SLOT_BYTES
    }

    /// The group of each record. The first record of a group is kept, with all its columns and its id.
    pub fn number(&mut self, keys: &Keys, records: &Batch) -> Result<Vec<u32>> {
        let (numbers, new_rows) = self.known.insert(keys);
        if !new_rows.is_empty() {
            let firsts = records.select(new_rows.into());
            let mut columns: Vec<ArrayRef> = firsts.arrays().iter().map(arrays::compact).collect();
            let [rows, identities] = firsts.ids.to_arrays();
            let is_known_by_row = firsts.ids.rows() == firsts.ids.identities();
            columns.extend([rows.clone(), if is_known_by_row { rows } else { identities }]);
            self.first_bytes += columns.iter().map(|column| arrays::bytes_shown(column)).sum::<usize>();
            self.firsts.push(columns)?;
        }
        Ok(numbers)
    }

    pub fn firsts(&self) -> &Firsts {
        &self.firsts
    }

    /// Frees the table, after which no record may come.
    pub fn close(&mut self) {
        self.known = KeySet::default();
    }
}

/// The first record of each group.
#[derive(Clone, Default)]
pub struct Firsts {
    /// The number of a part's first group, and its columns, of which the last two are the ids.
    parts: Vec<(usize, Vec<ArrayRef>)>,
    len: usize,
}

impl Firsts {
    fn push(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let start = self.len;
        self.len += columns[0].len();
        self.parts.push((start, columns));
        while let [.., (earlier, _), (later, _)] = self.parts[..]
            && later - earlier <= SMALL_PART.min(2 * (self.len - later))
            && self.len - later <= SMALL_PART
        {
            let joined = self.columns(earlier..self.len)?.iter().map(arrays::compact).collect();
            self.parts.truncate(self.parts.len() - 2);
            self.parts.push((earlier, joined));
        }
        Ok(())
    }

    /// Of one or more groups, with their ids in two more columns.
    pub fn columns(&self, groups: Range<usize>) -> Result<Vec<ArrayRef>> {
        let reaching = |group: usize| self.parts.partition_point(|(start, _)| *start <= group);
        let parts = &self.parts[reaching(groups.start) - 1..reaching(groups.end - 1)];
        let column = |index: usize| {
            let piece = |(start, columns): &(usize, Vec<ArrayRef>)| {
                let (from, to) = (groups.start.saturating_sub(*start), columns[index].len().min(groups.end - start));
                columns[index].slice(from, to - from)
            };
            let pieces: Vec<ArrayRef> = parts.iter().map(piece).collect();
            arrow::compute::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>()).map_err(arrow_error)
        };
        (0..parts[0].1.len()).map(column).collect()
    }

    pub fn records(&self, groups: Range<usize>) -> Result<Batch> {
        self.columns(groups).map(identified)
    }
}

/// Records whose ids are in the last two columns.
pub fn identified(mut columns: Vec<ArrayRef>) -> Batch {
    let ids = Ids::split_off(&mut columns, 0);
    let len = ids.rows().len();
    Batch::new(columns.into_iter().map(Into::into).collect(), ids, len)
}
