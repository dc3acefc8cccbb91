//! A read by key sees the changes that are not saved yet.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{Array, ArrayRef};
use flowloom_model::{Result, bail};
use flowloom_records::Batch;
use flowloom_records::history::without_repeats;

use super::cells::key_writer;
use super::{Changes, Rows, Table, Writer};

impl Changes {
    /// The records that have one of these first few keys, as they will be once the changes are saved. `find` gives the
    /// stored ones for some rows of `keys`, which are distinct, not null and in key order.
    pub fn fetch(
        &mut self,
        table: &Table,
        keys: &[ArrayRef],
        writers: &[Writer],
        now: i64,
        find: impl FnOnce(Vec<u32>) -> Result<Rows>,
    ) -> Result<Batch> {
        if keys.is_empty() || keys.len() > table.layout.keys.len() {
            bail!("{} can't be read by {} keys", table.label, keys.len());
        }
        self.index(table, writers);
        let write_key = key_writer(keys);
        let mut wanted = BTreeMap::new();
        for row in (0..keys[0].len()).filter(|row| keys.iter().all(|key| key.is_valid(*row))) {
            let mut key = Vec::new();
            write_key(&mut key, row);
            wanted.insert(key, row as u32);
        }
        let (mut unsaved, mut to_find) = (Vec::new(), Vec::new());
        for (key, row) in &wanted {
            let before = unsaved.len();
            unsaved.extend(self.starting_with(key, table, now));
            if !unsaved.get(before).is_some_and(|change| change.replaces && change.key == key) {
                to_find.push(*row);
            }
        }
        let mut rows = if to_find.is_empty() { Rows::default() } else { find(to_find)? };
        let stored = rows.len;
        for cells in unsaved.iter().filter_map(|change| change.cells) {
            rows.bytes.extend_from_slice(cells);
            rows.len += 1;
        }
        let batch = table.decode_all(&rows)?;
        if table.is_history() && !unsaved.is_empty() {
            return Ok(without_repeats(&batch));
        }
        if unsaved.is_empty() || stored == 0 {
            return Ok(batch);
        }
        let replaced = unsaved.iter().filter(|change| change.replaces).map(|change| change.key).collect();
        Ok(winners(table, &batch, stored, &replaced))
    }
}

/// Of `stored` rows and the unsaved ones after them, the one that wins each key, in key order.
fn winners(table: &Table, batch: &Batch, stored: usize, replaced: &HashSet<&[u8]>) -> Batch {
    let write_key = key_writer(table.layout.keys.iter().map(|key| batch.array(*key)));
    let mut winners = BTreeMap::new();
    for row in 0..batch.len() {
        let mut key = Vec::new();
        write_key(&mut key, row);
        if row >= stored || !replaced.contains(&key[..]) {
            winners.entry(key).or_insert(row as u32);
        }
    }
    batch.select(winners.into_values().collect::<Vec<_>>().into())
}
