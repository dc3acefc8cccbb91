//! Holds both sides of a comparison on disk, and gives them back with the records that belong together side by side.

use std::mem;
use std::sync::atomic::Ordering;

use flowloom_model::{Error, Result};
use rusqlite::{Connection, params};

use super::pairs::{Record, RecordPair, pair_up};
use crate::exec::Control;

/// The most unequal records of one key that are weighed against each other at a time.
const MOST_WAITING: usize = 200;
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub struct Spool(Connection);

/// What the records that belong together have in common.
pub struct Key<'a> {
    pub outlet: usize,
    pub row: u64,
    pub values: &'a [u8],
}

pub enum Found<'a> {
    /// The very same text on both sides.
    Equal(&'a str),
    Pair(RecordPair),
}

fn disk_error(error: rusqlite::Error) -> Error {
    Error::new(error).within("can't keep the records that are compared")
}

impl Spool {
    /// SQLite keeps a database without a name in a file that only it can see, and sorts on disk.
    pub fn new(control: &Control) -> Result<Self> {
        let mut connection = Connection::open("").map_err(disk_error)?;
        let stopped = control.stop_flag();
        let set_up = "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; PRAGMA cache_size = -16000;
            CREATE TABLE records (outlet, row, key, text, side); BEGIN";
        connection.execute_batch(set_up).map_err(disk_error)?;
        connection
            .progress_handler(STEPS_BETWEEN_CHECKS, Some(move || stopped.load(Ordering::Relaxed)))
            .map_err(disk_error)?;
        Ok(Self(connection))
    }

    pub fn push(&mut self, side: usize, key: &Key<'_>, text: &str) -> Result<()> {
        let mut insert = self.0.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?)").map_err(disk_error)?;
        insert.execute(params![key.outlet, key.row, key.values, text, side]).map(drop).map_err(disk_error)
    }

    /// `take` gets each finding with its outlet, and `advanced` now and then the share that is done.
    pub fn compare(self, mut advanced: impl FnMut(f64), mut take: impl FnMut(usize, Found<'_>)) -> Result<()> {
        let total = self.0.last_insert_rowid() as f64;
        let query = "SELECT outlet, row, key, text, side FROM records ORDER BY outlet, row, key, text";
        let mut query = self.0.prepare(query).map_err(disk_error)?;
        let mut rows = query.query([]).map_err(disk_error)?;
        let (mut group, mut waiting) = ((0, 0, Vec::new()), [Vec::new(), Vec::new()]);
        for count in 0_u64.. {
            let Some(row) = rows.next().map_err(disk_error)? else { break };
            let read = row.try_into().map_err(disk_error)?;
            let (outlet, source_row, values, text, side): (usize, u64, Vec<u8>, String, usize) = read;
            let key = (outlet, source_row, values);
            // Copies of one record are next to each other, and must stay until those of the other side have come.
            let is_full = waiting.iter().map(Vec::len).sum::<usize>() >= MOST_WAITING;
            let is_copy = waiting.iter().any(|texts: &Vec<(String, u64)>| texts.last().is_some_and(|it| it.0 == text));
            if key != group || (is_full && !is_copy) {
                settle(mem::take(&mut waiting), |pair| take(group.0, Found::Pair(pair)));
                group = key;
            }
            match &mut waiting {
                all if all[1 - side].last().is_some_and(|(other, _)| *other == text) => {
                    let others = &mut all[1 - side];
                    others.last_mut().into_iter().for_each(|(_, copies)| *copies -= 1);
                    others.pop_if(|(_, copies)| *copies == 0);
                    take(outlet, Found::Equal(&text));
                }
                all => match all[side].last_mut().filter(|(own, _)| *own == text) {
                    Some((_, copies)) => *copies += 1,
                    None => all[side].push((text, 1)),
                },
            }
            if count % 4096 == 0 {
                advanced(count as f64 / total);
            }
        }
        settle(waiting, |pair| take(group.0, Found::Pair(pair)));
        Ok(())
    }
}

/// Pairs the records of one key, each of which comes with the number of its copies.
fn settle(mut waiting: [Vec<(String, u64)>; 2], mut take: impl FnMut(RecordPair)) {
    while waiting.iter().any(|side| !side.is_empty()) {
        let [before, after] = waiting.each_ref().map(|side| side.iter().map(|it| Record::new(it.0.clone())));
        let (before, after): (Vec<Record>, Vec<Record>) = (before.collect(), after.collect());
        let has_both_sides = !before.is_empty() && !after.is_empty();
        for (old, new) in pair_up(&before, &after, true) {
            // One that is left over may still find a copy of another.
            if has_both_sides && (old.is_none() || new.is_none()) {
                continue;
            }
            let ends = [(0, old), (1, new)].map(|(side, index)| Some((side, index?)));
            let copies = ends.iter().flatten().map(|(side, index)| waiting[*side][*index].1).min().unwrap_or(0);
            ends.iter().flatten().for_each(|(side, index)| waiting[*side][*index].1 -= copies);
            let pair = RecordPair::of(old.map(|old| &before[old]), new.map(|new| &after[new]));
            std::iter::repeat_n(pair, copies as usize).for_each(&mut take);
        }
        waiting.iter_mut().for_each(|side| side.retain(|(_, copies)| *copies > 0));
    }
}
