//! Any set of key columns as one column of 16-byte words.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use flowloom_expr::sort_rows;
use foldhash::fast::RandomState;

/// No decimal and no view has this word.
const NULL: u128 = 1 << 127;

/// The first byte of a key that is written as its own bytes, and not as a word.
pub(super) const VIEWED: u8 = 1;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Equal words mean equal keys, except that a word may be a view of a key that is too long for it.
pub struct Keys {
    pub(super) words: ScalarBuffer<u128>,
    pub(super) views: Option<BinaryViewArray>,
    pub(super) hashes: Vec<u32>,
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

    /// Keys as [`super::KeySet::bytes`] gave them.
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

    /// Deals the rows out so that equal keys meet. It goes by the end of the hash that a [`super::KeySet`] needs least.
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
    pub(super) fn long(&self, row: usize) -> Option<&[u8]> {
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
