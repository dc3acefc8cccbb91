//! Where a run is in each partition, and how that is squared with where its consumer group is.
//!
//! A run that starts while no other one is going begins a new *era* of the group, in which earlier offsets don't count.
//! That is how a fresh start reads what `read` says, and how a run that is continued alone keeps to its own checkpoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Attempt;

/// Eras start from the day, so that they still rise after a broker has forgotten the group.
const ERAS_A_DAY: u64 = 1_000_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Positions {
    pub era: Option<u64>,
    partitions: BTreeMap<i32, Place>,
}

/// A partition that is added later is read from its very start.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Place {
    next: i64,
    /// The group's offset, as far as this run knows.
    shared: Option<i64>,
}

impl Place {
    fn is_ahead(self) -> bool {
        self.shared.is_some_and(|shared| shared != self.next)
    }
}

/// A group's offset, with what the run that committed it wrote beside it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mark {
    #[serde(skip)]
    pub offset: i64,
    pub era: u64,
    pub run: String,
}

pub type Marks = BTreeMap<i32, Mark>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Own(u64),
    /// That of other runs which are going.
    Joined(u64),
}

impl Positions {
    pub fn next(&self, partition: i32) -> i64 {
        self.partitions.get(&partition).map_or(0, |place| place.next)
    }

    pub fn advance(&mut self, offsets: impl IntoIterator<Item = (i32, i64)>) {
        offsets.into_iter().for_each(|(partition, next)| self.partitions.entry(partition).or_default().next = next);
    }

    pub fn is_ahead(&self) -> bool {
        self.partitions.values().any(|place| place.is_ahead())
    }

    /// Notes that the group has been told how far the run is.
    pub fn shared(&mut self) {
        self.partitions.values_mut().filter(|place| place.is_ahead()).for_each(|place| place.shared = Some(place.next));
    }

    /// `others` gives the other runs that are in the group now, and `day` counts from 1970.
    pub fn era_among(&self, marks: &Marks, day: u64, others: impl FnOnce() -> Attempt<Vec<String>>) -> Attempt<Era> {
        let latest = marks.values().map(|mark| mark.era).max();
        let Some(latest) = latest.filter(|_| latest > self.era) else {
            return Ok(Era::Own(self.era.unwrap_or(day * ERAS_A_DAY)));
        };
        let others = others()?;
        Ok(match marks.values().any(|mark| mark.era == latest && others.contains(&mark.run)) {
            true => Era::Joined(latest),
            false => Era::Own(latest.saturating_add(1).max(day * ERAS_A_DAY)),
        })
    }

    /// Takes up the partitions that the group has given the run. With `has_rows`, what the run is ahead by has made rows
    /// that are not written yet. It says whether they still may be: otherwise their records are read again, by any run.
    pub fn take_up(&mut self, era: u64, marks: &Marks, owned: &[i32], has_rows: bool) -> bool {
        let is_same_era = self.era.replace(era) == Some(era);
        let offset = |partition: &i32| marks.get(partition).filter(|mark| mark.era == era).map(|mark| mark.offset);
        let is_untouched = |(partition, place): (&i32, &Place)| {
            !place.is_ahead()
                || (owned.contains(partition) && offset(partition).is_none_or(|it| Some(it) == place.shared))
        };
        let keeps_rows = has_rows && self.partitions.iter().all(is_untouched);
        owned.iter().chain(marks.keys()).for_each(|partition| _ = self.partitions.entry(*partition).or_default());
        for (partition, place) in &mut self.partitions {
            let keeps_lead = owned.contains(partition)
                && if has_rows { keeps_rows } else { is_same_era || offset(partition).is_none() };
            let lead = (keeps_lead && place.is_ahead()).then_some(place.next);
            place.shared = offset(partition).or(place.shared).or(owned.contains(partition).then_some(place.next));
            place.next = place.shared.max(lead).unwrap_or(place.next);
        }
        keeps_rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(era: u64, offsets: [i64; 2]) -> Marks {
        (0..).zip(offsets.map(|offset| Mark { offset, era, run: "other".into() })).collect()
    }

    /// In era 5 the group was at 10 and 20, and the run has read on to 15 and 25.
    fn ahead() -> Positions {
        let mut positions = Positions::default();
        positions.take_up(5, &marks(5, [10, 20]), &[0, 1], false);
        positions.advance([(0, 15), (1, 25)]);
        positions
    }

    fn after(mut positions: Positions, era: u64, marks: &Marks, owned: &[i32], has_rows: bool) -> (bool, [i64; 2]) {
        (positions.take_up(era, marks, owned, has_rows), [0, 1].map(|partition| positions.next(partition)))
    }

    #[test]
    fn unwritten_rows_are_kept_only_where_nobody_else_has_read_or_will_read_their_records() {
        assert_eq!(after(ahead(), 5, &marks(5, [10, 20]), &[0, 1], true), (true, [15, 25]));
        assert_eq!(after(ahead(), 5, &Marks::new(), &[0, 1], true), (true, [15, 25]));
        assert_eq!(after(ahead(), 5, &marks(5, [10, 22]), &[0, 1], true), (false, [10, 22]));
        assert_eq!(after(ahead(), 5, &marks(5, [10, 20]), &[0], true), (false, [10, 20]));
    }

    #[test]
    fn a_continued_run_repeats_neither_its_own_work_nor_that_of_one_that_took_over() {
        assert_eq!(after(ahead(), 5, &marks(5, [10, 90]), &[0, 1], false), (false, [15, 90]));
    }

    #[test]
    fn offsets_of_another_era_count_only_while_its_runs_are_going() {
        let (later, mut fresh) = (marks(6, [70, 80]), Positions::default());
        fresh.advance([(0, 3), (1, 99)]);
        assert_eq!(fresh.era_among(&later, 0, || Ok(vec!["other".into()])), Ok(Era::Joined(6)));
        assert_eq!(after(fresh.clone(), 6, &later, &[1], false), (false, [70, 80]));
        assert_eq!(fresh.era_among(&later, 0, || Ok(vec!["also fresh".into()])), Ok(Era::Own(7)));
        assert_eq!(after(fresh, 7, &later, &[0, 1], false), (false, [3, 99]));
        assert_eq!(ahead().era_among(&later, 0, || Ok(Vec::new())), Ok(Era::Own(7)));
        assert_eq!(after(ahead(), 7, &later, &[0, 1], false), (false, [15, 25]));
    }
}
