//! Any set of key columns as one column of 16-byte words, and a hash table that numbers the distinct ones.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use flowloom_expr::prefetch::{self, AHEAD};
use flowloom_expr::sort_rows;
use foldhash::fast::RandomState;

/// No decimal and no view has this word.
const NULL: u128 = 1 << 127;
/// What [`KeySet::find`] gives for a key that it doesn't have.
pub const ABSENT: u32 = u32::MAX;

/// The first byte of a key that is written as its own bytes, and not as a word.
const VIEWED: u8 = 1;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Equal words mean equal keys, except that a word may be a view of a key that is too long for it.
pub struct Keys {
    words: ScalarBuffer<u128>,
    views: Option<BinaryViewArray>,
    hashes: Vec<u32>,
}

impl Keys {
    /// Null is a key like any other. Without columns, all keys are equal.
    pub fn new(columns: &[ArrayRef], len: usize) -> Self {
        let (mut words, views) = match columns {
            [] => (vec![0; len].into(), None),
            [column] => single(column).unwrap_or_else(|| encoded(columns)),
            _ => encoded(columns),
        };
        if let [column] = columns
            && let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0)
        {
            words = words.iter().zip(nulls).map(|(word, valid)| if valid { *word } else { NULL }).collect();
        }
        Self::hashed((words, views), len)
    }

    /// Keys as [`KeySet::bytes`] gave them.
    pub fn from_bytes<'k>(keys: impl Iterator<Item = &'k [u8]>) -> Self {
        let (mut words, mut viewed) = (Vec::new(), Vec::new());
        for key in keys {
            match key.split_first() {
                Some((&VIEWED, bytes)) => viewed.push(bytes),
                _ => words.push(key.last_chunk().copied().map_or(NULL, u128::from_be_bytes)),
            }
        }
        let len = words.len() + viewed.len();
        Self::hashed(if viewed.is_empty() { (words.into(), None) } else { viewing(viewed) }, len)
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        let picked = |views: &BinaryViewArray| {
            flowloom_records::arrays::take(views, &rows.to_vec().into()).as_binary_view().clone()
        };
        let views = self.views.as_ref().map(picked);
        Self {
            words: rows.iter().map(|row| self.words[*row as usize]).collect(),
            hashes: rows.iter().map(|row| self.hashes[*row as usize]).collect(),
            views,
        }
    }

    /// Deals the rows out so that equal keys meet. It goes by the end of the hash that a [`KeySet`] needs least.
    pub fn shares(&self, count: usize) -> Vec<Vec<u32>> {
        let mut shares = vec![Vec::new(); count];
        for (row, hash) in self.hashes.iter().enumerate() {
            shares[((hash & 0xff) as usize * count) >> 8].push(row as u32);
        }
        shares
    }

    fn hashed((words, views): Words, len: usize) -> Self {
        let mut keys = Self { words, views, hashes: Vec::new() };
        let hasher = &*HASHER;
        let hash =
            |row| keys.long(row).map_or_else(|| hasher.hash_one(keys.words[row]), |bytes| hasher.hash_one(bytes));
        keys.hashes = (0..len).map(|row| (hash(row) >> 32) as u32).collect();
        keys
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// The bytes of a key that doesn't fit its word.
    #[inline]
    fn long(&self, row: usize) -> Option<&[u8]> {
        self.views.as_ref().filter(|_| self.words[row] as u32 > MAX_INLINE_VIEW_LEN).map(|views| views.value(row))
    }
}

type Words = (ScalarBuffer<u128>, Option<BinaryViewArray>);

fn single(column: &ArrayRef) -> Option<Words> {
    let widened = |values: &[i64]| values.iter().map(|value| u128::from(*value as u64)).collect();
    let words = match column.data_type() {
        DataType::Utf8View => {
            let views = column.as_string_view().clone().to_binary_view();
            return Some((views.views().clone(), Some(views)));
        }
        DataType::Int64 => widened(column.as_primitive::<Int64Type>().values()),
        DataType::Timestamp(..) => widened(column.as_primitive::<TimestampMicrosecondType>().values()),
        DataType::Date32 => {
            column.as_primitive::<Date32Type>().values().iter().map(|day| u128::from(*day as u32)).collect()
        }
        DataType::Decimal128(..) => column.as_primitive::<Decimal128Type>().values().inner().clone().into(),
        // Adding zero makes -0.0 and 0.0 one key.
        DataType::Float64 => column
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .map(|value| u128::from((value + 0.0).to_bits()))
            .collect(),
        DataType::Boolean => column.as_boolean().values().iter().map(u128::from).collect(),
        _ => return None,
    };
    Some((words, None))
}

fn encoded(columns: &[ArrayRef]) -> Words {
    let rows = sort_rows(&columns.iter().map(|column| (column.clone(), false)).collect::<Vec<_>>());
    viewing(rows.iter().map(|row| row.data()))
}

fn viewing<'k>(keys: impl IntoIterator<Item = &'k [u8]>) -> Words {
    let views = BinaryViewArray::from_iter_values(keys);
    (views.views().clone(), Some(views))
}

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

impl KeySet {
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
    pub fn reserve(&mut self, keys: usize) {
        let wanted = (keys * 2).next_power_of_two().max(16);
        if wanted <= self.slots.len() {
            return;
        }
        self.words.reserve(keys.saturating_sub(self.words.len()));
        for slot in std::mem::replace(&mut self.slots, vec![0; wanted]).into_iter().filter(|slot| *slot != 0) {
            let mut at = self.home((slot >> 32) as u32);
            while self.slots[at] != 0 {
                at = (at + 1) & (wanted - 1);
            }
            self.slots[at] = slot;
        }
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 32) as usize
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
                    let word = keys.long(row).map_or(keys.words[row], |bytes| {
                        self.long_bytes.extend_from_slice(bytes);
                        (((self.long_bytes.len() - bytes.len()) as u128) << 64) | bytes.len() as u128
                    });
                    self.words.push(word);
                    self.slots[free] = (u64::from(*hash) << 32) | self.words.len() as u64;
                    new_rows.push(row as u32);
                    self.words.len() as u32 - 1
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
    fn numbers_survive_growth() {
        let values = (0..100_000).map(|value| f64::from(value % 40_000)).chain([-0.0]);
        let (numbers, _) =
            KeySet::default().insert(&Keys::new(&[Arc::new(Float64Array::from_iter_values(values))], 100_001));
        assert_eq!(numbers, (0..100_000).map(|value| value % 40_000).chain([0]).collect::<Vec<u32>>());
    }
}
