//! A hash table that numbers distinct keys.

use arrow::array::MAX_INLINE_VIEW_LEN;
use flowloom_expr::prefetch::{self, AHEAD};

use super::keys::{Keys, VIEWED};

/// What [`KeySet::find`] gives for a key that it doesn't have.
pub const ABSENT: u32 = u32::MAX;
/// Below this many keys, another thread costs more than it gives.
const PARALLEL_FROM: usize = 50_000;

/// Numbers distinct keys from 0, in order of first appearance.
#[derive(Default)]
pub struct KeySet {
    /// Open addressing. A slot has a key's hash in its high half and its number plus 1 in the low one; 0 is free.
    slots: Vec<u64>,
    /// For a long key: its length, and in the high half where it starts in `long_bytes`.
    words: Vec<u128>,
    long_bytes: Vec<u8>,
    has_views: bool,
}

/// How many rows room is made for at a time.
const STRIDE: usize = 64;

fn slots_for(keys: usize) -> usize {
    (keys * 2).next_power_of_two().max(16)
}

/// A fresh page that is read before it is written is mapped twice, and the second time stops all other threads.
fn write_first(zeros: &mut [u64]) {
    const SLOTS_IN_PAGE: usize = 4096 / size_of::<u64>();
    zeros.iter_mut().step_by(SLOTS_IN_PAGE).for_each(|slot| *slot = std::hint::black_box(0));
}

#[inline]
fn home_among(slots: usize, hash: u32) -> usize {
    ((u128::from(hash) * slots as u128) >> 32) as usize
}

#[inline]
fn slot_of(hash: u32, number: u32) -> u64 {
    (u64::from(hash) << 32) | u64::from(number + 1)
}

/// Fills the slots from `start` on, of `all`, by hashes alone. Gives the part and the row of each key that must wait,
/// because its hash has been met or its place lies past the end.
fn fill_by_hash(parts: &[Keys], slots: &mut [u64], start: usize, all: usize) -> Vec<(u32, u32)> {
    write_first(slots);
    let (mut waiting, mut own, mut earlier) = (Vec::new(), Vec::new(), 0);
    for (part, Keys { hashes, .. }) in (0..).zip(parts) {
        let home = |row: u32| home_among(all, hashes[row as usize]).wrapping_sub(start);
        own.resize(hashes.len(), 0);
        // Without a branch, which would be mispredicted half the time.
        let count = (0..hashes.len() as u32).fold(0, |count, row| {
            own[count] = row;
            count + usize::from(home(row) < slots.len())
        });
        for (index, &row) in own[..count].iter().enumerate() {
            own[..count].get(index + 2 * AHEAD).into_iter().for_each(|far| prefetch::value(&slots[home(*far)]));
            let hash = hashes[row as usize];
            match slots[home(row)..].iter_mut().find(|slot| **slot == 0 || (**slot >> 32) as u32 == hash) {
                Some(free @ 0) => *free = slot_of(hash, earlier + row),
                _ => waiting.push((part, row)),
            }
        }
        earlier += hashes.len() as u32;
    }
    waiting
}

impl KeySet {
    /// Numbers each key by its first row in all the parts, so that threads can share the work. Also gives each row
    /// that repeats a key, with that key's number.
    pub fn by_first_row(parts: &[Keys], threads: usize) -> (Self, Vec<(u32, u32)>) {
        let len: usize = parts.iter().map(Keys::len).sum();
        let (mut set, all) = (Self { words: Vec::with_capacity(len), ..Self::default() }, slots_for(len));
        let (mut slots, mut firsts) = (vec![0; all], Vec::new());
        let mut keep_words = || {
            for keys in parts {
                firsts.push(set.len() as u32);
                set.has_views |= keys.views.is_some();
                (0..keys.len()).for_each(|row| set.keep(keys, row));
            }
        };
        let waiting = if threads == 1 || len < PARALLEL_FROM {
            keep_words();
            fill_by_hash(parts, &mut slots, 0, all)
        } else {
            std::thread::scope(|scope| {
                let stretches = (0..).step_by(all.div_ceil(threads)).zip(slots.chunks_mut(all.div_ceil(threads)));
                let fillers: Vec<_> =
                    stretches.map(|(start, own)| scope.spawn(move || fill_by_hash(parts, own, start, all))).collect();
                keep_words();
                fillers.into_iter().flat_map(|filler| filler.join().expect("filling can't panic")).collect()
            })
        };
        set.slots = slots;
        let repeated = |(part, row): (u32, u32)| {
            let (keys, number) = (&parts[part as usize], firsts[part as usize] + row);
            let found = set.probe(keys, row as usize);
            found
                .map_err(|free| set.slots[free] = slot_of(keys.hashes[row as usize], number))
                .ok()
                .map(|first| (number, first))
        };
        let repeats = waiting.into_iter().filter_map(repeated).collect();
        (set, repeats)
    }

    #[inline(always)]
    fn keep(&mut self, keys: &Keys, row: usize) {
        let word = keys.long(row).map_or(keys.words[row], |bytes| {
            self.long_bytes.extend_from_slice(bytes);
            (((self.long_bytes.len() - bytes.len()) as u128) << 64) | bytes.len() as u128
        });
        self.words.push(word);
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// A key that is not null, as bytes that mean the same in another process.
    pub fn bytes(&self, number: u32) -> Box<[u8]> {
        let (word, tag) = (self.words[number as usize], [if self.has_views { VIEWED } else { 0 }]);
        let (length, inline) = (word as u32 as usize, word.to_le_bytes());
        let bytes = match self.has_views {
            false => &word.to_be_bytes()[..],
            true if word as u32 > MAX_INLINE_VIEW_LEN => &self.long_bytes[(word >> 64) as usize..][..length],
            true => &inline[size_of::<u32>()..][..length],
        };
        [&tag, bytes].concat().into()
    }

    /// Makes room for this many keys in all.
    fn reserve(&mut self, keys: usize) {
        let wanted = slots_for(keys);
        if wanted <= self.slots.len() {
            return;
        }
        self.words.reserve(keys.saturating_sub(self.words.len()));
        let before = std::mem::replace(&mut self.slots, vec![0; wanted]);
        write_first(&mut self.slots);
        for slot in before.into_iter().filter(|slot| *slot != 0) {
            let mut at = self.home((slot >> 32) as u32);
            while self.slots[at] != 0 {
                at = (at + 1) & (wanted - 1);
            }
            self.slots[at] = slot;
        }
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        home_among(self.slots.len(), hash)
    }

    #[inline(always)]
    fn is(&self, number: u32, keys: &Keys, row: usize) -> bool {
        let word = self.words[number as usize];
        match keys.long(row) {
            None => word == keys.words[row],
            Some(bytes) => {
                word as u32 as usize == bytes.len() && self.long_bytes[(word >> 64) as usize..].starts_with(bytes)
            }
        }
    }

    /// The key's number, or the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, keys: &Keys, row: usize) -> Result<u32, usize> {
        let hash = keys.hashes[row];
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                return Err(at);
            }
            if (slot >> 32) as u32 == hash && self.is(slot as u32 - 1, keys, row) {
                return Ok(slot as u32 - 1);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    /// Asks early for the slots and the words that the rows after `row` will most likely need.
    #[inline(always)]
    fn look_ahead(&self, hashes: &[u32], row: usize) {
        const FITS_CACHE: usize = 1 << 13;
        if let Some(far) = hashes.get(row + 2 * AHEAD).filter(|_| self.words.len() > FITS_CACHE) {
            prefetch::value(&self.slots[self.home(*far)]);
            let (hash, home) = (hashes[row + AHEAD], self.home(hashes[row + AHEAD]));
            let (first, second) = (self.slots[home], self.slots[(home + 1) & (self.slots.len() - 1)]);
            let likely = std::hint::select_unpredictable((first >> 32) as u32 == hash, first, second);
            prefetch::value(&self.words[(likely as u32).saturating_sub(1) as usize]);
        }
    }

    /// Each row's number, and the rows whose keys were new.
    pub fn insert(&mut self, keys: &Keys) -> (Vec<u32>, Vec<u32>) {
        let (mut numbers, mut new_rows) = (Vec::with_capacity(keys.len()), Vec::new());
        self.has_views |= keys.views.is_some();
        for hashes in keys.hashes.chunks(STRIDE) {
            self.reserve(self.len() + hashes.len());
            for hash in hashes {
                let row = numbers.len();
                self.look_ahead(&keys.hashes, row);
                numbers.push(self.probe(keys, row).unwrap_or_else(|free| {
                    let number = self.len() as u32;
                    self.keep(keys, row);
                    self.slots[free] = slot_of(*hash, number);
                    new_rows.push(row as u32);
                    number
                }));
            }
        }
        (numbers, new_rows)
    }

    /// Each row's number, or [`ABSENT`].
    pub fn find(&self, keys: &Keys) -> Vec<u32> {
        if self.slots.is_empty() {
            return vec![ABSENT; keys.len()];
        }
        let number = |row| {
            self.look_ahead(&keys.hashes, row);
            self.probe(keys, row).unwrap_or(ABSENT)
        };
        (0..keys.len()).map(number).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Float64Array, StringViewArray};

    use super::*;

    #[test]
    fn long_short_empty_and_null_texts_are_distinct_keys() {
        let long = |end: &str| Some(format!("a key that is longer than a word {end}"));
        let texts = [long("1"), Some(String::new()), None, long("2"), Some("a".into()), long("1"), None];
        let keys = |texts: &[Option<String>]| {
            Keys::new(&[Arc::new(StringViewArray::from_iter(texts.iter().cloned()))], texts.len())
        };
        let mut set = KeySet::default();
        assert_eq!(set.insert(&keys(&texts)), (vec![0, 1, 2, 3, 4, 0, 2], vec![0, 1, 2, 3, 4]));
        assert_eq!(set.find(&keys(&[long("2"), long("3")])), [3, ABSENT]);
    }

    #[test]
    fn threads_number_each_key_by_its_first_row() {
        let text =
            |row: u32| format!("{}{}", if row.is_multiple_of(5) { "longer than a word " } else { "" }, row % 55_000);
        let keys = |rows: std::ops::Range<u32>| {
            Keys::new(&[Arc::new(StringViewArray::from_iter_values(rows.clone().map(text)))], rows.len())
        };
        let parts = [keys(0..7), keys(7..7), keys(7..56_000), keys(56_000..60_000)];
        for threads in [1, 2, 31] {
            let (set, mut repeats) = KeySet::by_first_row(&parts, threads);
            repeats.sort_unstable();
            assert_eq!(repeats, Vec::from_iter((55_000..60_000).zip(0..)));
            assert_eq!(set.find(&keys(0..60_000)), Vec::from_iter((0..55_000).chain(0..5000)));
        }
    }

    #[test]
    fn numbers_survive_growth() {
        let values = (0..100_000).map(|value| f64::from(value % 40_000)).chain([-0.0]);
        let (numbers, _) =
            KeySet::default().insert(&Keys::new(&[Arc::new(Float64Array::from_iter_values(values))], 100_001));
        assert_eq!(numbers, (0..100_000).map(|value| value % 40_000).chain([0]).collect::<Vec<u32>>());
    }
}
