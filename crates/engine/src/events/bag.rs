//! The events that one key holds at a join or an absent: in order, and found by the values that `on` compares.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::row::Rows;
use flowloom_expr::{prefetch, sort_rows};
use flowloom_model::Result;
use flowloom_records::saved;
use serde::{Deserialize, Serialize};

use crate::matching::complete_keys;

/// Up to this many events are searched one by one.
const FEW: usize = 24;

/// Where an event stands in its bag: by `order`, and then by arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub order: i64,
    pub arrival: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Held {
    pub place: Place,
    /// The compared values, and then the packed event.
    bytes: Box<[u8]>,
    /// There is none where a compared value is null, which matches nothing.
    on_len: Option<u32>,
}

impl Held {
    pub fn on(&self) -> Option<&[u8]> {
        Some(&self.bytes[..self.on_len? as usize])
    }

    pub fn event(&self) -> &[u8] {
        &self.bytes[self.on_len.unwrap_or(0) as usize..]
    }
}

/// The values that `on` compares, for each event of a batch.
pub struct Compared(Option<(Rows, BooleanBuffer)>);

impl Compared {
    pub fn new(columns: &[ArrayRef]) -> Self {
        let rows = || sort_rows(&columns.iter().map(|column| (column.clone(), false)).collect::<Vec<_>>());
        Self(columns.first().map(|first| (rows(), complete_keys(columns, first.len()))))
    }

    pub fn at(&self, row: usize) -> Option<&[u8]> {
        self.0.as_ref().map_or(Some(&[]), |(rows, complete)| complete.value(row).then(|| rows.row(row).data()))
    }
}

#[derive(Default)]
pub struct Bag {
    /// In order. It is empty while there is an index.
    few: Vec<Held>,
    many: Option<Box<Indexed>>,
}

#[derive(Default)]
struct Indexed {
    events: BTreeMap<Place, Held>,
    by_hash: BTreeSet<(u64, Place)>,
    hasher: foldhash::fast::RandomState,
}

fn places(orders: RangeInclusive<i64>) -> (Place, Place) {
    (Place { order: *orders.start(), arrival: 0 }, Place { order: *orders.end(), arrival: u64::MAX })
}

impl Indexed {
    fn insert(&mut self, held: Held) {
        self.by_hash.extend(held.on().map(|on| (self.hasher.hash_one(on), held.place)));
        self.events.insert(held.place, held);
    }

    fn remove(&mut self, place: Place) -> Option<Held> {
        let held = self.events.remove(&place)?;
        if let Some(on) = held.on() {
            self.by_hash.remove(&(self.hasher.hash_one(on), place));
        }
        Some(held)
    }
}

impl Bag {
    pub fn first(&self) -> Option<&Held> {
        self.many.as_ref().map_or(self.few.first(), |many| many.events.values().next())
    }

    /// Asks early for its list of events or, once that has come, for the events themselves.
    #[inline]
    pub fn prefetch(&self, events: bool) {
        match events {
            true => self.few.iter().for_each(|held| prefetch::slice(&held.bytes)),
            false => prefetch::slice(&self.few),
        }
    }

    pub fn get(&self, place: Place) -> Option<&Held> {
        match &self.many {
            Some(many) => many.events.get(&place),
            None => self.few.iter().rfind(|held| held.place == place),
        }
    }

    pub fn insert(&mut self, place: Place, on: Option<&[u8]>, event: &[u8]) {
        let bytes = [on.unwrap_or_default(), event].concat().into();
        self.put(Held { place, bytes, on_len: on.map(|on| on.len() as u32) });
    }

    fn put(&mut self, held: Held) {
        if self.many.is_none() && self.few.len() < FEW {
            self.few.reserve_exact(usize::from(self.few.is_empty()));
            return self.few.insert(self.few.partition_point(|other| other.place < held.place), held);
        }
        let many = self.many.get_or_insert_default();
        std::mem::take(&mut self.few).into_iter().chain([held]).for_each(|held| many.insert(held));
    }

    /// Visits, in order, the events whose compared values are these.
    pub fn each_match<'b>(&'b self, on: Option<&[u8]>, visit: impl FnMut(&'b Held)) {
        let (Some(wanted), (first, last)) = (on, places(i64::MIN..=i64::MAX)) else { return };
        let matches = |held: &&Held| held.on() == on;
        let Some(many) = &self.many else { return self.few.iter().filter(matches).for_each(visit) };
        let hash = many.hasher.hash_one(wanted);
        let candidates = many.by_hash.range((hash, first)..=(hash, last)).map(|(_, place)| &many.events[place]);
        candidates.filter(matches).for_each(visit);
    }

    pub fn remove(&mut self, place: Place) -> Option<Held> {
        let Some(many) = &mut self.many else {
            return self.few.iter().position(|held| held.place == place).map(|index| self.few.remove(index));
        };
        let held = many.remove(place);
        self.many.take_if(|many| many.events.is_empty());
        held
    }

    /// Hands over, in order, the events with these orders.
    #[inline]
    pub fn take(&mut self, orders: RangeInclusive<i64>, mut taken: impl FnMut(Held)) {
        if self.many.is_none() {
            return self.few.extract_if(.., |held| orders.contains(&held.place.order)).for_each(taken);
        }
        let (first, last) = places(orders);
        while let Some(place) = self.many.as_ref().and_then(|many| Some(*many.events.range(first..=last).next()?.0)) {
            self.remove(place).into_iter().for_each(&mut taken);
        }
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        let indexed = self.many.iter().flat_map(|many| many.events.values());
        saved::put(out, &self.few.iter().chain(indexed).collect::<Vec<_>>());
    }

    pub fn load(bytes: &mut &[u8]) -> Result<Self> {
        let mut bag = Self::default();
        saved::take::<Vec<Held>>(bytes)?.into_iter().for_each(|held| bag.put(held));
        Ok(bag)
    }
}
