//! The rank of each sorted record within its group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::datatypes::UInt64Type;
use flowloom_model::{Result, bail};
use flowloom_records::arrays;
use flowloom_records::host::Host;

use super::room::{PIECE_ROWS, Room, chunk};
use crate::matching::{KeySet, Keys};
use crate::sorting::{Sorted, Sorter};

/// What counting takes for a group, beside its key.
const GROUP_BYTES: usize = 48;

#[derive(Clone, Copy, Default)]
pub struct Rank {
    /// From 1.
    pub number: u64,
    /// The records of the group, if they have been counted.
    pub of: u64,
}

pub enum Ranks {
    /// With the latest rank in each group.
    Counted(KeySet, Vec<Rank>),
    /// Worked out on disk, with the two numbers of each record in order.
    Listed(Sorted),
}

/// What counting takes if each of these records is a group of its own.
pub fn most_bytes(per: &[ArrayRef], len: usize) -> usize {
    per.iter().map(|values| arrays::bytes_shown(values)).sum::<usize>() + len * GROUP_BYTES
}

fn numbers(column: &ArrayRef) -> &[u64] {
    column.as_primitive::<UInt64Type>().values()
}

impl Ranks {
    /// For when the groups fit in memory, and their sizes don't matter.
    pub fn uncounted() -> Self {
        Self::Counted(KeySet::default(), Vec::new())
    }

    /// Counts the records of each group first. `per` are the sorter's columns that tell the group.
    pub fn counted(sorter: &mut Sorter, per: Range<usize>, room: &Room, host: &dyn Host) -> Result<Self> {
        let (mut known, mut latest, mut bytes) = (KeySet::default(), Vec::<Rank>::new(), 0);
        let fits = |bytes: usize| bytes <= room.bytes || per.is_empty();
        sorter.visit(|columns, len| {
            if fits(bytes) {
                let (groups, new_rows) = known.insert(&Keys::new(&columns[per.clone()], len));
                bytes += most_bytes(&columns[per.clone()], len) / len.max(1) * new_rows.len();
                latest.resize(known.len(), Rank::default());
                groups.into_iter().for_each(|group| latest[group as usize].of += 1);
            }
        })?;
        if fits(bytes) {
            return Ok(Self::Counted(known, latest));
        }
        drop((known, latest));
        listed(sorter.sorted()?, per, room, host).map(Self::Listed)
    }

    /// Of the next records in order.
    pub fn next(&mut self, per: &[ArrayRef], len: usize) -> Result<Vec<Rank>> {
        let mut ranks = Vec::with_capacity(len);
        match self {
            Self::Counted(known, latest) => {
                let (groups, _) = known.insert(&Keys::new(per, len));
                latest.resize(known.len(), Rank::default());
                ranks.extend(groups.into_iter().map(|group| {
                    latest[group as usize].number += 1;
                    latest[group as usize]
                }));
            }
            Self::Listed(listed) => {
                while ranks.len() < len {
                    let Some(picks) = listed.next(len - ranks.len())? else { bail!("a work file is cut short") };
                    let columns = picks.gather(0..2)?;
                    let pairs = numbers(&columns[0]).iter().zip(numbers(&columns[1]));
                    ranks.extend(pairs.map(|(number, of)| Rank { number: *number, of: *of }));
                }
            }
        }
        Ok(ranks)
    }
}

/// Sorts the records' places by group, where they can be counted, and their ranks back by place.
fn listed(mut records: Sorted, per: Range<usize>, room: &Room, host: &dyn Host) -> Result<Sorted> {
    let column = |values: Vec<u64>| Arc::new(UInt64Array::from(values)) as ArrayRef;
    let (mut by_group, mut by_place) = (room.sorter("groups", None, host)?, room.sorter("ranks", None, host)?);
    let mut places = 0..0;
    while let Some(picks) = records.next(PIECE_ROWS)? {
        places = places.end..places.end + picks.len() as u64;
        by_group.push(chunk(vec![column(places.clone().collect())], &picks.gather(per.clone())?)?, host)?;
    }
    // The scout is a group ahead, and tells its size.
    let (mut members, mut scout) = (Members::of(by_group.sorted()?), Members::of(by_group.sorted()?));
    scout.next()?;
    let (mut rank, mut piece) = (Rank::default(), Vec::new());
    for left in (0..places.end).rev() {
        let Some((place, is_first)) = members.next()? else { bail!("a work file is cut short") };
        if is_first {
            rank = Rank { number: 0, of: 1 };
            while let Some((_, false)) = scout.next()? {
                rank.of += 1;
            }
        }
        rank.number += 1;
        piece.push([rank.number, rank.of, place]);
        if piece.len() == PIECE_ROWS || left == 0 {
            let [number, of, place] = [0, 1, 2].map(|index| column(piece.iter().map(|row| row[index]).collect()));
            by_place.push(chunk(vec![number, of], &[place])?, host)?;
            piece.clear();
        }
    }
    by_place.sorted()
}

/// Reads places that are sorted by group.
struct Members {
    sorted: Sorted,
    piece: std::vec::IntoIter<(u64, bool)>,
    /// The latest group. No key is empty.
    key: Vec<u8>,
}

impl Members {
    fn of(sorted: Sorted) -> Self {
        Self { sorted, piece: Vec::new().into_iter(), key: Vec::new() }
    }

    /// The next place, and whether it is the first of its group.
    fn next(&mut self) -> Result<Option<(u64, bool)>> {
        if self.piece.as_slice().is_empty()
            && let Some(picks) = self.sorted.next(PIECE_ROWS)?
        {
            let columns = picks.gather(0..2)?;
            let member = |(place, key): (&u64, &[u8])| {
                let is_first = self.key != key;
                key.clone_into(&mut self.key);
                (*place, is_first)
            };
            let members = numbers(&columns[0]).iter().zip(columns[1].as_binary::<i32>().iter().flatten());
            self.piece = members.map(member).collect::<Vec<_>>().into_iter();
        }
        Ok(self.piece.next())
    }
}
