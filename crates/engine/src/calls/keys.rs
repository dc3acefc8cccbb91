//! Idempotency keys. A record carries its key for each shape, so that a retry and a checkpoint keep it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryArray, UInt64Array};
use arrow::datatypes::UInt64Type;
use flowloom_records::{Batch, Carried, Column, mix, mix_text};

use crate::exec::Setup;

/// The key that a shape in a called rule uses next for a record, by the key that it used first.
struct Standing {
    first: u64,
    next: u64,
}

impl Standing {
    fn bytes(&self) -> impl Iterator<Item = u8> {
        [self.first, self.next].into_iter().flat_map(u64::to_le_bytes)
    }

    /// The latest counts.
    fn find(bytes: &[u8], first: u64) -> Option<u64> {
        let pairs = bytes.as_chunks::<8>().0.as_chunks::<2>().0;
        pairs.iter().rfind(|[own, _]| *own == first.to_le_bytes()).map(|[_, next]| u64::from_le_bytes(*next))
    }
}

thread_local! {
    /// By the key of their call. A callee's records don't come back, but it runs wholly on its caller's thread.
    static LEFT_BY_CALLEES: RefCell<HashMap<u64, Vec<Standing>>> = RefCell::default();
}

fn carried_numbers(batch: &Batch, key: u64) -> Vec<Option<u64>> {
    match batch.ids.carried.get(key) {
        Some([numbers]) => numbers.array().as_primitive::<UInt64Type>().iter().collect(),
        _ => vec![None; batch.len()],
    }
}

fn carry_numbers(batch: &mut Batch, key: u64, numbers: Vec<u64>) {
    batch.ids.carried.put(key, vec![Column::Ready(Arc::new(UInt64Array::from(numbers)))]);
}

fn standings(batch: &Batch, row: usize) -> &[u8] {
    let column = batch
        .ids
        .carried
        .get(Carried::STANDINGS)
        .and_then(<[_]>::first)
        .map(|column| column.array().as_binary::<i32>());
    column.filter(|column| column.is_valid(row)).map_or(&[], |column| column.value(row))
}

fn leave(call: Option<u64>, standings: impl IntoIterator<Item = Standing>) {
    if let Some(call) = call {
        LEFT_BY_CALLEES.with_borrow_mut(|left| left.entry(call).or_default().extend(standings));
    }
}

pub struct Keys {
    run: u64,
    place: u64,
}

impl Keys {
    pub fn new(setup: &Setup<'_>) -> Self {
        Self { run: setup.options().nonce, place: mix_text(1, &setup.place()) }
    }

    /// The formula is fixed, since a run that an earlier release stopped must go on with the same keys.
    fn firsts(&self, batch: &Batch) -> Vec<u64> {
        let first = |(identity, call): (&u64, Option<u64>)| mix(mix(mix(self.place, *identity), 0), call.unwrap_or(0));
        batch.ids.identities().iter().zip(carried_numbers(batch, Carried::CALL)).map(first).collect()
    }

    pub fn of(&self, batch: &Batch) -> Vec<u64> {
        let key = |(row, (known, first)): (usize, (Option<u64>, u64))| {
            known.or_else(|| Standing::find(standings(batch, row), first)).unwrap_or(first)
        };
        carried_numbers(batch, self.place).into_iter().zip(self.firsts(batch)).enumerate().map(key).collect()
    }

    pub fn header(&self, key: u64) -> (String, String) {
        ("Idempotency-Key".into(), format!("{:016x}{key:016x}", self.run))
    }

    /// The key of the call that follows a reply.
    pub fn next(key: u64) -> u64 {
        mix(key, 1)
    }

    pub fn carry(&self, batch: &mut Batch, keys: Vec<u64>) {
        if batch.ids.carried.get(Carried::CALL).is_some() {
            for ((call, first), next) in
                carried_numbers(batch, Carried::CALL).into_iter().zip(self.firsts(batch)).zip(&keys)
            {
                leave(call, [Standing { first, next: *next }]);
            }
        }
        carry_numbers(batch, self.place, keys);
    }

    /// Calls a rule with `records`, one for each of `batch`, which then remembers where the keys inside that rule stand.
    pub fn around_call<T>(&self, batch: &mut Batch, mut records: Batch, call: impl FnOnce(Batch) -> T) -> T {
        let keys = self.of(batch);
        carry_numbers(&mut records, Carried::CALL, keys.clone());
        let result = call(records);
        let remembered = |(row, (key, outer)): (usize, (&u64, Option<u64>))| {
            let left = LEFT_BY_CALLEES.with_borrow_mut(|left| left.remove(key)).unwrap_or_default();
            let bytes: Vec<u8> =
                standings(batch, row).iter().copied().chain(left.iter().flat_map(Standing::bytes)).collect();
            leave(outer, left);
            bytes
        };
        let all = BinaryArray::from_iter_values(
            keys.iter().zip(carried_numbers(batch, Carried::CALL)).enumerate().map(remembered),
        );
        batch.ids.carried.put(Carried::STANDINGS, vec![Column::Ready(Arc::new(all))]);
        carry_numbers(batch, self.place, keys);
        result
    }
}
