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

use super::packing::ROOM_KEPT;
use crate::matching::complete_keys;

/// Events of up to this many bytes in all lie in one piece of memory, and are searched one by one.
const FEW_BYTES: usize = 1536;
/// An entry begins with its place and two lengths.
const HEAD: usize = 24;
const NO_ON: u32 = u32::MAX;

/// Where an event stands in its bag: by `order`, and then by arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub order: i64,
    pub arrival: u64,
}

#[derive(Clone, Copy, Serialize)]
pub struct Held<'b> {
    pub place: Place,
    /// The compared values, and then the packed event.
    bytes: &'b [u8],
    /// There is none where a compared value is null, which matches nothing.
    on_len: Option<u32>,
}

impl<'b> Held<'b> {
    pub fn on(self) -> Option<&'b [u8]> {
        Some(&self.bytes[..self.on_len? as usize])
    }

    pub fn event(self) -> &'b [u8] {
        &self.bytes[self.on_len.unwrap_or(0) as usize..]
    }

    fn size(self) -> usize {
        HEAD + self.bytes.len()
    }

    /// The first of some entries.
    #[inline]
    fn read(entries: &'b [u8]) -> Option<Self> {
        let (order, rest) = entries.split_first_chunk()?;
        let (arrival, rest) = rest.split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let (on_len, rest) = rest.split_first_chunk()?;
        Some(Self {
            place: Place { order: i64::from_ne_bytes(*order), arrival: u64::from_ne_bytes(*arrival) },
            bytes: &rest[..u32::from_ne_bytes(*len) as usize],
            on_len: Some(u32::from_ne_bytes(*on_len)).filter(|len| *len != NO_ON),
        })
    }
}

#[inline]
fn append(entries: &mut Vec<u8>, place: Place, on: Option<&[u8]>, event: &[u8]) {
    let len = on.map_or(0, <[u8]>::len) + event.len();
    entries.reserve(HEAD + len);
    entries.extend_from_slice(&place.order.to_ne_bytes());
    entries.extend_from_slice(&place.arrival.to_ne_bytes());
    entries.extend_from_slice(&(len as u32).to_ne_bytes());
    entries.extend_from_slice(&on.map_or(NO_ON, |on| on.len() as u32).to_ne_bytes());
    on.into_iter().filter(|on| !on.is_empty()).for_each(|on| entries.extend_from_slice(on));
    entries.extend_from_slice(event);
}

#[inline]
fn each_of(mut entries: &[u8]) -> impl Iterator<Item = Held<'_>> {
    std::iter::from_fn(move || Held::read(entries).inspect(|held| entries = &entries[held.size()..]))
}

/// The size of the entries at the start that are `wanted`.
#[inline]
fn leading(entries: &[u8], wanted: impl Fn(Place) -> bool) -> usize {
    each_of(entries).take_while(|held| wanted(held.place)).map(Held::size).sum()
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
    /// Entries in order. It is empty while there is an index.
    few: Vec<u8>,
    many: Option<Box<Indexed>>,
}

#[derive(Default)]
struct Indexed {
    entries: BTreeMap<Place, Box<[u8]>>,
    by_hash: BTreeSet<(u64, Place)>,
    hasher: foldhash::fast::RandomState,
}

fn places(orders: RangeInclusive<i64>) -> RangeInclusive<Place> {
    Place { order: *orders.start(), arrival: 0 }..=Place { order: *orders.end(), arrival: u64::MAX }
}

impl Indexed {
    fn insert(&mut self, place: Place, on: Option<&[u8]>, event: &[u8]) {
        let mut entry = Vec::new();
        append(&mut entry, place, on, event);
        self.by_hash.extend(on.map(|on| (self.hasher.hash_one(on), place)));
        self.entries.insert(place, entry.into());
    }

    fn get(&self, place: Place) -> Option<Held<'_>> {
        Held::read(self.entries.get(&place)?)
    }

    fn take(&mut self, places: RangeInclusive<Place>, mut taken: impl FnMut(Held<'_>)) {
        for (place, entry) in self.entries.extract_if(places, |_, _| true) {
            let Some(held) = Held::read(&entry) else { continue };
            if let Some(on) = held.on() {
                self.by_hash.remove(&(self.hasher.hash_one(on), place));
            }
            taken(held);
        }
    }
}

impl Bag {
    fn all(&self) -> impl Iterator<Item = Held<'_>> {
        let indexed = self.many.iter().flat_map(|many| many.entries.values());
        each_of(&self.few).chain(indexed.filter_map(|entry| Held::read(entry)))
    }

    pub fn first(&self) -> Option<Held<'_>> {
        self.all().next()
    }

    /// Asks early for its events, and for the room after them.
    #[inline]
    pub fn prefetch(&self) {
        self.few.iter().step_by(prefetch::LINE).for_each(prefetch::value);
        prefetch::room(&self.few);
    }

    #[inline]
    pub fn get(&self, place: Place) -> Option<Held<'_>> {
        match &self.many {
            Some(many) => many.get(place),
            None => each_of(&self.few).find(|held| held.place == place),
        }
    }

    #[inline]
    pub fn insert(&mut self, place: Place, on: Option<&[u8]>, event: &[u8]) {
        if self.many.is_none() && self.few.len() + event.len() <= FEW_BYTES {
            let (start, end) = (leading(&self.few, |other| other < place), self.few.len());
            append(&mut self.few, place, on, event);
            if start < end {
                self.few[start..].rotate_left(end - start);
            }
            return;
        }
        let many = self.many.get_or_insert_default();
        each_of(&std::mem::take(&mut self.few)).for_each(|held| many.insert(held.place, held.on(), held.event()));
        many.insert(place, on, event);
    }

    /// Visits, in order, the events whose compared values are these.
    #[inline]
    pub fn each_match<'b>(&'b self, on: Option<&[u8]>, visit: impl FnMut(Held<'b>)) {
        let Some(wanted) = on else { return };
        // Comparing even empty slices is a call.
        let matches = |held: &Held<'_>| held.on().is_some_and(|own| wanted.is_empty() || own == wanted);
        let Some(many) = &self.many else { return each_of(&self.few).filter(matches).for_each(visit) };
        let (hash, (first, last)) = (many.hasher.hash_one(wanted), places(i64::MIN..=i64::MAX).into_inner());
        let candidates = many.by_hash.range((hash, first)..=(hash, last)).filter_map(|(_, place)| many.get(*place));
        candidates.filter(matches).for_each(visit);
    }

    /// Hands over, in order, the events with these orders.
    #[inline]
    pub fn take(&mut self, orders: RangeInclusive<i64>, taken: impl FnMut(Held<'_>)) {
        self.take_at(places(orders), taken);
    }

    #[inline]
    pub fn take_at(&mut self, places: RangeInclusive<Place>, taken: impl FnMut(Held<'_>)) {
        if let Some(many) = &mut self.many {
            many.take(places, taken);
            self.many.take_if(|many| many.entries.is_empty());
            return;
        }
        let start = leading(&self.few, |place| place < *places.start());
        let end = start + leading(&self.few[start..], |place| place <= *places.end());
        if start < end {
            each_of(&self.few[start..end]).for_each(taken);
            self.few.drain(start..end);
            if self.few.is_empty() && self.few.capacity() > ROOM_KEPT {
                self.few = Vec::new();
            }
        }
    }

    /// For a key that has fallen quiet.
    pub fn give_back_room(&mut self) {
        self.few.shrink_to_fit();
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        saved::put(out, &self.all().collect::<Vec<_>>());
    }

    pub fn load(bytes: &mut &[u8]) -> Result<Self> {
        let mut bag = Self::default();
        for (place, bytes, on_len) in saved::take::<Vec<(Place, Vec<u8>, Option<u32>)>>(bytes)? {
            let held = Held { place, bytes: &bytes, on_len };
            bag.insert(place, held.on(), held.event());
        }
        Ok(bag)
    }
}
