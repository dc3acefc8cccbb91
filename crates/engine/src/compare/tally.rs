//! Counts what the two sides have in common, in memory that does not grow with their records.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::pairs::{Record, Shift};
use super::spool::Found;
use super::view::{OfferMove, OfferWins, OutletComparison, Winners};

/// Offers that are made of each customer's own data can be countless. Past this many they are counted as one.
const MOST_MOVES: usize = 10_000;
const FURTHER_OFFERS: &str = "(other offers)";

pub struct Tally {
    found: OutletComparison,
    properties: IndexMap<String, u64>,
    /// How many changed, added and removed records are kept, of each.
    kept: u64,
}

impl Tally {
    pub fn new(found: OutletComparison, kept: usize) -> Self {
        Self { found, properties: IndexMap::new(), kept: kept as u64 }
    }

    pub fn take(&mut self, found: Found<'_>) {
        let Found::Pair(pair) = found else { return self.found.same += 1 };
        let count = match pair.shift {
            Shift::Same => return self.found.same += 1,
            Shift::Changed => &mut self.found.changed,
            Shift::Added => &mut self.found.added,
            Shift::Removed => &mut self.found.removed,
        };
        *count += 1;
        pair.changed.iter().for_each(|name| *self.properties.entry(name.clone()).or_default() += 1);
        if *count <= self.kept {
            self.found.records.push(pair);
        }
    }

    pub fn finish(self) -> OutletComparison {
        let mut properties = Vec::from_iter(self.properties);
        properties.sort_by_key(|(_, count)| Reverse(*count));
        OutletComparison { properties, ..self.found }
    }
}

/// How many customers go from each winner to each other.
#[derive(Default)]
pub struct Moves(IndexMap<(Option<String>, Option<String>), u64>);

impl Moves {
    /// Each record has only the winner's name.
    pub fn take(&mut self, found: Found<'_>) {
        let name = |text: &str| {
            let name = Record::new(text.into()).cells.pop().and_then(|(_, name)| serde_json::from_str(&name).ok());
            Some(name.unwrap_or_default())
        };
        let mut key = match found {
            Found::Equal(text) => (name(text), name(text)),
            Found::Pair(pair) => (pair.before.as_deref().and_then(name), pair.after.as_deref().and_then(name)),
        };
        if self.0.len() >= MOST_MOVES && !self.0.contains_key(&key) {
            key = (key.0.map(|_| FURTHER_OFFERS.into()), key.1.map(|_| FURTHER_OFFERS.into()));
        }
        *self.0.entry(key).or_default() += 1;
    }

    pub fn finish(mut self, customers: u64) -> Winners {
        let with_none = customers.saturating_sub(self.0.values().sum());
        self.0.extend((with_none > 0).then_some(((None, None), with_none)));
        let mut wins: IndexMap<&Option<String>, (u64, u64)> = IndexMap::new();
        for ((from, to), customers) in &self.0 {
            wins.entry(from).or_default().0 += customers;
            wins.entry(to).or_default().1 += customers;
        }
        let wins = wins.into_iter().map(|(offer, (before, after))| OfferWins { offer: offer.clone(), before, after });
        let mut offers: Vec<OfferWins> = wins.collect();
        offers.sort_by_key(|wins| (wins.offer.is_none(), Reverse(wins.before.max(wins.after))));
        let moved = self.0.into_iter().filter(|((from, to), _)| from != to);
        let mut moves: Vec<OfferMove> =
            moved.map(|((from, to), customers)| OfferMove { from, to, customers }).collect();
        moves.sort_by_key(|moved| Reverse(moved.customers));
        Winners { offers, moves }
    }
}
