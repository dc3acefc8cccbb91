//! Counts what the two sides have in common, in memory that does not grow with their records.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::cells;
use super::pairs::{Record, RecordPair};
use super::spool::Found;
use super::view::{OfferMove, OfferWins, OutletComparison, Winners};

/// Offers that are made of each customer's own data can be countless. Past this many they are counted as one.
const MOST_MOVES: usize = 10_000;
const FURTHER_OFFERS: &str = "(other offers)";

pub struct Tally {
    found: OutletComparison,
    /// For each side, its own properties with their places among the cells.
    properties: [Vec<(usize, String)>; 2],
    /// For each cell, in how many records it has changed.
    changes: Vec<u64>,
    /// How many changed, added and removed records are kept, of each.
    kept: u64,
}

impl Tally {
    pub fn new(found: OutletComparison, properties: [Vec<(usize, String)>; 2], kept: usize) -> Self {
        Self { changes: vec![0; found.schema.properties.len()], found, properties, kept: kept as u64 }
    }

    pub fn take(&mut self, Found { sides, copies, .. }: Found<'_>) {
        let count = match sides {
            [Some(before), Some(after)] if before != after && self.note_changes(before, after, copies) => {
                &mut self.found.changed
            }
            [Some(_), Some(_)] => return self.found.same += copies,
            [None, _] => &mut self.found.added,
            [_, None] => &mut self.found.removed,
        };
        let shown = self.kept.saturating_sub(*count).min(copies);
        *count += copies;
        if shown > 0 {
            let record = |side: usize| Some(Record::new(cells::object(sides[side]?, &self.properties[side])));
            let pair = RecordPair::of(record(0).as_ref(), record(1).as_ref());
            self.found.records.extend(std::iter::repeat_n(pair, shown as usize));
        }
    }

    /// Gives whether there are any.
    fn note_changes(&mut self, before: &[u8], after: &[u8], copies: u64) -> bool {
        let pairs = cells::each(before).zip(cells::each(after)).zip(&mut self.changes);
        pairs.filter(|((old, new), _)| old != new).map(|(_, changes)| *changes += copies).count() > 0
    }

    pub fn finish(self) -> OutletComparison {
        let names = self.found.schema.properties.iter().map(|property| property.name.clone());
        let mut properties: Vec<_> = names.zip(self.changes).filter(|(_, count)| *count > 0).collect();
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
    pub fn take(&mut self, Found { sides, copies, .. }: Found<'_>) {
        let winner = |record: &[u8]| {
            let mut texts = cells::each(record).map(|cell| serde_json::from_slice(cell?).ok());
            [(); 2].map(|()| texts.next().flatten().unwrap_or_default())
        };
        let mut key = (sides[0].map(winner), sides[1].map(winner));
        if self.0.len() >= MOST_MOVES && !self.0.contains_key(&key) {
            let further = |_| [FURTHER_OFFERS.into(), String::new()];
            key = (key.0.map(further), key.1.map(further));
        }
        *self.0.entry(key).or_default() += copies;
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
