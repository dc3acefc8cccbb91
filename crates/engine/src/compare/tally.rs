//! Counts what the two sides have in common, in memory that does not grow with their records.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::OFFER;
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

/// An offer's name and group. A customer may have none.
type Winner = Option<[String; 2]>;

/// How many customers go from each winner to each other.
#[derive(Default)]
pub struct Moves(IndexMap<(Winner, Winner), u64>);

impl Moves {
    /// Each record has only the winner's name and group.
    pub fn take(&mut self, found: Found<'_>) {
        let name = |text: &str| {
            let cells = Record::new(text.into()).cells;
            Some(OFFER.map(|part| cells.get(part).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()))
        };
        let mut key = match found {
            Found::Equal(text) => (name(text), name(text)),
            Found::Pair(pair) => (pair.before.as_deref().and_then(name), pair.after.as_deref().and_then(name)),
        };
        if self.0.len() >= MOST_MOVES && !self.0.contains_key(&key) {
            let further = |_| [FURTHER_OFFERS.into(), String::new()];
            key = (key.0.map(further), key.1.map(further));
        }
        *self.0.entry(key).or_default() += 1;
    }

    pub fn finish(mut self, customers: u64) -> Winners {
        let with_none = customers.saturating_sub(self.0.values().sum());
        self.0.extend((with_none > 0).then_some(((None, None), with_none)));
        let mut wins: IndexMap<&Winner, (u64, u64)> = IndexMap::new();
        for ((from, to), customers) in &self.0 {
            wins.entry(from).or_default().0 += customers;
            wins.entry(to).or_default().1 += customers;
        }
        let mut namesakes: HashMap<&String, usize> = HashMap::new();
        wins.keys().copied().flatten().for_each(|[name, _]| *namesakes.entry(name).or_default() += 1);
        let label = |winner: &Winner| {
            winner.as_ref().map(|[name, group]| match namesakes[name] > 1 && !group.is_empty() {
                true => format!("{group} › {name}"),
                false => name.clone(),
            })
        };
        let wins = wins.into_iter().map(|(offer, (before, after))| OfferWins { offer: label(offer), before, after });
        let mut offers: Vec<OfferWins> = wins.collect();
        offers.sort_by_key(|wins| (wins.offer.is_none(), Reverse(wins.before.max(wins.after))));
        let moved = self.0.iter().filter(|((from, to), _)| from != to);
        let mut moves: Vec<OfferMove> =
            moved.map(|((from, to), &customers)| OfferMove { from: label(from), to: label(to), customers }).collect();
        moves.sort_by_key(|moved| Reverse(moved.customers));
        Winners { offers, moves }
    }
}
