//! Finds out which record of one result has become which of another.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use ts_rs::TS;

/// Past this many possible pairs, records that differ are paired in their order.
const MOST_WEIGHED: usize = 40_000;

pub struct Record {
    /// A JSON object.
    pub text: String,
    /// The JSON of each property that is set.
    pub cells: IndexMap<String, String>,
}

impl Record {
    pub fn new(text: String) -> Self {
        let raw: IndexMap<String, &RawValue> = serde_json::from_str(&text).unwrap_or_default();
        let set = raw.into_iter().filter(|(_, value)| !matches!(value.get(), "null" | "[]"));
        Self { cells: set.map(|(name, value)| (name, value.get().into())).collect(), text }
    }

    fn signature(&self) -> Vec<(&String, &String)> {
        let mut cells: Vec<_> = self.cells.iter().collect();
        cells.sort_unstable();
        cells
    }

    fn shared_with(&self, other: &Self) -> usize {
        self.cells.iter().filter(|(name, value)| other.cells.get(*name) == Some(value)).count()
    }

    /// Whether the two are more likely one record that has changed than two.
    fn resembles(&self, other: &Self) -> bool {
        self.cells.first() == other.cells.first()
            || self.shared_with(other) * 2 >= self.cells.len().max(other.cells.len())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Shift {
    Same,
    Changed,
    Added,
    Removed,
}

/// One record on both sides, each as the text of a JSON object.
#[derive(Debug, Clone, Serialize, TS)]
pub struct RecordPair {
    pub shift: Shift,
    pub before: Option<String>,
    pub after: Option<String>,
    /// The properties that differ.
    pub changed: Vec<String>,
}

impl RecordPair {
    pub fn of(before: Option<&Record>, after: Option<&Record>) -> Self {
        let mut changed = Vec::new();
        let shift = match (before, after) {
            (Some(before), Some(after)) => {
                let gone = before.cells.keys().filter(|name| !after.cells.contains_key(*name));
                let other = after.cells.iter().filter(|(name, value)| before.cells.get(*name) != Some(value));
                changed.extend(other.map(|(name, _)| name).chain(gone).cloned());
                if changed.is_empty() { Shift::Same } else { Shift::Changed }
            }
            (None, _) => Shift::Added,
            (_, None) => Shift::Removed,
        };
        let text = |record: Option<&Record>| record.map(|record| record.text.clone());
        Self { shift, before: text(before), after: text(after), changed }
    }

    /// One line. `lost` and `gained` say what a record on one side only is.
    pub fn describe(&self, lost: &str, gained: &str) -> String {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            let word = if self.shift == Shift::Added { gained } else { lost };
            return format!("{word}: {}", self.before.as_deref().or(self.after.as_deref()).unwrap_or_default());
        };
        let (before, after) = (Record::new(before.clone()), Record::new(after.clone()));
        let value = |record: &Record, name: &String| record.cells.get(name).cloned().unwrap_or_else(|| "null".into());
        let change = |name: &String| format!("{name} {} → {}", value(&before, name), value(&after, name));
        // A strategy's result is known by its customer and its offer, which are not its first properties.
        let of_result = ["SubjectID", "Name"].iter().map_while(|name| after.cells.get_key_value(*name));
        let kept = of_result.chain(&after.cells).filter(|(name, _)| !self.changed.contains(name));
        let kept = kept.collect::<IndexMap<_, _>>().into_iter().take(2);
        let who: Vec<String> = kept.map(|(name, value)| format!(" {name}={value}")).collect();
        format!("changed{}: {}", who.concat(), self.changed.iter().map(change).collect::<Vec<_>>().join(", "))
    }
}

/// The indexes of each pair, in the order of `after`. Where the records `are_related`, as many as can be are paired.
pub fn pair_up(before: &[Record], after: &[Record], are_related: bool) -> Vec<(Option<usize>, Option<usize>)> {
    let mut partners = if are_related && (before.len(), after.len()) == (1, 1) {
        vec![Some(0)]
    } else {
        equal_partners(before, after)
    };
    let mut is_taken = vec![false; after.len()];
    partners.iter().flatten().for_each(|partner| is_taken[*partner] = true);
    let lonely: Vec<usize> = (0..before.len()).filter(|index| partners[*index].is_none()).collect();
    let free: Vec<usize> = (0..after.len()).filter(|index| !is_taken[*index]).collect();
    let mut candidates: Vec<(usize, usize)> = match lonely.len() * free.len() <= MOST_WEIGHED {
        true => lonely.iter().flat_map(|old| free.iter().map(|new| (*old, *new))).collect(),
        false => lonely.into_iter().zip(free).collect(),
    };
    candidates.sort_by_cached_key(|(old, new)| Reverse(before[*old].shared_with(&after[*new])));
    for (old, new) in candidates {
        if partners[old].is_none() && !is_taken[new] && (are_related || before[old].resembles(&after[new])) {
            (partners[old], is_taken[new]) = (Some(new), true);
        }
    }
    // A record that is gone stays behind the one that came before it.
    let mut latest = None;
    let mut placed = |(old, partner): (usize, Option<usize>)| {
        latest = partner.or(latest);
        (latest, (Some(old), partner))
    };
    let mut pairs: Vec<_> = partners.into_iter().enumerate().map(&mut placed).collect();
    pairs.extend((0..after.len()).filter(|new| !is_taken[*new]).map(|new| (Some(new), (None, Some(new)))));
    pairs.sort_by_key(|(place, _)| *place);
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

fn equal_partners(before: &[Record], after: &[Record]) -> Vec<Option<usize>> {
    let mut equals: HashMap<_, VecDeque<usize>> = HashMap::new();
    after.iter().enumerate().for_each(|(index, record)| equals.entry(record.signature()).or_default().push_back(index));
    before.iter().map(|record| equals.get_mut(&record.signature())?.pop_front()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(texts: &[&str]) -> Vec<Record> {
        texts.iter().map(|text| Record::new((*text).into())).collect()
    }

    #[test]
    fn a_lost_record_does_not_shift_the_others() {
        let before = records(&[r#"{"ID":1,"A":"x"}"#, r#"{"ID":2,"A":"y"}"#, r#"{"ID":3,"A":"z","B":null}"#]);
        let after = records(&[r#"{"A":"z","ID":3}"#, r#"{"ID":2,"A":"Y"}"#, r#"{"ID":4,"A":"w"}"#]);
        let pairs = pair_up(&before, &after, false);
        assert_eq!(pairs, [(Some(0), None), (Some(2), Some(0)), (Some(1), Some(1)), (None, Some(2))]);
        let changed = RecordPair::of(before.get(1), after.get(1));
        assert_eq!(changed.describe("", ""), r#"changed ID=2: A "y" → "Y""#);
        let results = [1, 2].map(|rank| Record::new(format!(r#"{{"Issue":1,"Name":2,"SubjectID":3,"Rank":{rank}}}"#)));
        let reranked = RecordPair::of(results.first(), results.last());
        assert_eq!(reranked.describe("", ""), "changed SubjectID=3 Name=2: Rank 1 → 2");
    }
}
