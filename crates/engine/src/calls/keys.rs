//! Idempotency keys. A record carries its key for each shape, so that a retry and a checkpoint keep it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{AsArray, UInt64Array};
use arrow::datatypes::UInt64Type;
use flowloom_records::{Batch, Column, mix, mix_text};

use crate::exec::Setup;

/// Under this key a record carries how often it has been retried.
pub const ROUNDS: u64 = u64::MAX;

/// What the records carry as one number each.
pub fn carried_numbers(batch: &Batch, key: u64) -> Vec<Option<u64>> {
    match batch.ids.carried.get(key) {
        Some([numbers]) => numbers.array().as_primitive::<UInt64Type>().iter().collect(),
        _ => vec![None; batch.len()],
    }
}

pub fn carry_numbers(batch: &mut Batch, key: u64, numbers: impl IntoIterator<Item = u64>) {
    batch.ids.carried.put(key, vec![Column::Ready(Arc::new(UInt64Array::from_iter_values(numbers)))]);
}

pub struct Keys {
    run: u64,
    place: u64,
}

impl Keys {
    pub fn new(setup: &Setup<'_>) -> Self {
        Self { run: setup.options().nonce, place: mix_text(1, &setup.place()) }
    }

    pub fn of(&self, batch: &Batch) -> Vec<u64> {
        // Paths that were united can bring one record twice, and those are two calls.
        let mut copies: HashMap<u64, u64> = HashMap::new();
        let mut first_key = |identity: u64, rounds: Option<u64>| {
            let copy = copies.entry(identity).and_modify(|copy| *copy += 1).or_default();
            mix(mix(mix(self.place, identity), *copy), rounds.unwrap_or(0))
        };
        let known = carried_numbers(batch, self.place).into_iter().zip(carried_numbers(batch, ROUNDS));
        let key =
            |((key, rounds), identity): ((Option<u64>, _), &u64)| key.unwrap_or_else(|| first_key(*identity, rounds));
        known.zip(batch.ids.identities()).map(key).collect()
    }

    pub fn header(&self, key: u64) -> (String, String) {
        ("Idempotency-Key".into(), format!("{:016x}{key:016x}", self.run))
    }

    /// The key of the call that follows a reply.
    pub fn next(key: u64) -> u64 {
        mix(key, 1)
    }

    pub fn carry(&self, batch: &mut Batch, keys: Vec<u64>) {
        carry_numbers(batch, self.place, keys);
    }
}
