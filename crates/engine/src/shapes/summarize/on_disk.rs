//! A summary that has outgrown memory. Its groups so far, and all later records, go into a stable sort by key. Each
//! group then takes in its records in their order, as in memory, and a second sort gives the groups theirs.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeBinaryArray, StringViewArray, UInt64Array, new_null_array};
use flowloom_expr::{Accumulators, Failures};
use flowloom_model::{Error, Result};
use flowloom_records::host::Host;
use flowloom_records::stream::{Morsel, Source};
use flowloom_records::{Batch, arrays};

use super::groups::{Groups, identified};
use super::results::Results;
use crate::matching::Keys;
use crate::shapes::sort::{PIECE_ROWS, Room, chunk};
use crate::sorting::{Sorted, Sorter};

/// The most that the saved groups of one chunk take, unless a single one does.
const SAVED_BYTES: usize = 1 << 20;

/// A row of the sort is a saved group or a record. It has the keys, its number of arrival and its id, and then the saved
/// accumulators and the arguments, of which one or the other is null.
pub struct OnDisk {
    by_key: Sorter,
    arrivals: u64,
}

impl OnDisk {
    /// `arguments` tell their types.
    pub fn of(
        groups: &Groups,
        accumulators: Accumulators,
        arguments: &[ArrayRef],
        room: &Room,
        host: &dyn Host,
    ) -> Result<Self> {
        let mut on_disk = Self { by_key: room.sorter("keys", None, host)?, arrivals: 0 };
        let (accumulators, mut saved, mut bytes) = (accumulators.settled(), Vec::new(), 0);
        for group in 0..groups.len() {
            saved.push(accumulators.save(group).map_err(Error::new)?);
            bytes += saved[saved.len() - 1].len();
            if saved.len() == PIECE_ROWS || bytes > SAVED_BYTES || group + 1 == groups.len() {
                let firsts = groups.firsts().records(group + 1 - saved.len()..group + 1)?;
                let none: Vec<_> = arguments.iter().map(|like| new_null_array(like.data_type(), saved.len())).collect();
                on_disk.push(&firsts, LargeBinaryArray::from_iter_values(saved.drain(..)), &none, host)?;
                bytes = 0;
            }
        }
        Ok(on_disk)
    }

    pub fn restore(state: &[u8], room: &Room, host: &dyn Host) -> Result<Self> {
        let (by_key, arrivals) = postcard::from_bytes(state).map_err(Error::new)?;
        Ok(Self { by_key: room.sorter("keys", Some(by_key), host)?, arrivals })
    }

    pub fn checkpoint(&mut self, host: &dyn Host) -> Result<Vec<u8>> {
        postcard::to_stdvec(&(self.by_key.checkpoint(host)?, self.arrivals)).map_err(Error::new)
    }

    /// The records have only their keys.
    pub fn add(&mut self, records: &Batch, arguments: &[ArrayRef], host: &dyn Host) -> Result<()> {
        self.push(records, LargeBinaryArray::new_null(records.len()), arguments, host)
    }

    fn push(&mut self, keys: &Batch, saved: LargeBinaryArray, arguments: &[ArrayRef], host: &dyn Host) -> Result<()> {
        let arrivals = self.arrivals..self.arrivals + keys.len() as u64;
        self.arrivals = arrivals.end;
        let mut columns = keys.arrays();
        columns.push(Arc::new(UInt64Array::from_iter_values(arrivals)));
        columns.extend(keys.ids.to_arrays());
        columns.push(Arc::new(saved));
        columns.extend_from_slice(arguments);
        self.by_key.push(chunk(columns, &keys.arrays())?, host)
    }

    pub fn drain(&mut self, results: Arc<Results>, room: &Room, host: &dyn Host) -> Result<Box<dyn Source>> {
        let (mut by_key, mut by_arrival) = (self.by_key.sorted()?, room.sorter("groups", None, host)?);
        let (mut open, totals) = (Open::new(&results), &results.totals);
        let saved_at = totals.keys.len() + 3;
        while let Some(picks) = by_key.next(PIECE_ROWS)? {
            let firsts = identified(picks.gather(0..saved_at)?);
            let rest = picks.gather(saved_at..saved_at + 1 + totals.aggregates.argument_count())?;
            open.take_in(&firsts, rest[0].as_binary(), &rest[1..])?;
            // More may come of the last group.
            if let last @ 1.. = open.groups.len() - 1 {
                open.finish(0..last, &mut by_arrival, host)?;
                open = open.keeping(last)?;
            }
        }
        open.finish(0..open.groups.len(), &mut by_arrival, host)?;
        Ok(Box::new(Finished { sorted: by_arrival.sorted()?, results, given: 0 }))
    }
}

/// The groups that are taking in their records. Each has its number of arrival after its keys.
struct Open<'a> {
    results: &'a Results,
    groups: Groups,
    accumulators: Accumulators,
}

impl<'a> Open<'a> {
    fn new(results: &'a Results) -> Self {
        Self { results, groups: Groups::default(), accumulators: results.totals.aggregates.start().settled() }
    }

    fn number(&mut self, rows: &Batch) -> Result<Vec<u32>> {
        self.groups.number(&Keys::new(&rows.arrays()[..self.results.totals.keys.len()], rows.len()), rows)
    }

    /// A saved group comes before its records.
    fn take_in(&mut self, rows: &Batch, saved: &LargeBinaryArray, arguments: &[ArrayRef]) -> Result<()> {
        let (mut records, mut groups) = (Vec::new(), Vec::new());
        for ((group, saved), row) in self.number(rows)?.into_iter().zip(saved).zip(0u32..) {
            match saved {
                Some(saved) => self.accumulators.load(group as usize, saved).map_err(Error::new)?,
                None => {
                    records.push(row);
                    groups.push(group);
                }
            }
        }
        let records = records.into();
        let arguments: Vec<ArrayRef> = arguments.iter().map(|values| arrays::take(values, &records)).collect();
        self.accumulators.update(&arguments, &groups, self.groups.len());
        Ok(())
    }

    fn keeping(self, group: usize) -> Result<Self> {
        let mut kept = Self::new(self.results);
        kept.number(&self.groups.firsts().records(group..group + 1)?)?;
        self.accumulators.save(group).and_then(|saved| kept.accumulators.load(0, &saved)).map_err(Error::new)?;
        Ok(kept)
    }

    /// The sorter gets each group's record, its id and the reason for which it failed.
    fn finish(&self, groups: Range<usize>, by_arrival: &mut Sorter, host: &dyn Host) -> Result<()> {
        let mut keys = self.groups.firsts().records(groups.clone())?;
        let arrivals = keys.arrays().split_off(self.results.totals.keys.len());
        keys.columns.pop();
        let (output, failures) = self.results.finish(&keys, &self.accumulators, groups);
        let reasons: StringViewArray = (0..output.len()).map(|row| failures.reason(row)).collect();
        let mut columns = output.arrays();
        columns.extend(output.ids.to_arrays());
        columns.push(Arc::new(reasons));
        by_arrival.push(chunk(columns, &arrivals)?, host)
    }
}

struct Finished {
    sorted: Sorted,
    results: Arc<Results>,
    given: u64,
}

impl Source for Finished {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let Some(picks) = self.sorted.next(wanted_rows)? else { return Ok(None) };
        let (results, first, rows) = (self.results.clone(), self.given, picks.len());
        self.given += rows as u64;
        let decode = move || {
            let reasons_at = results.totals.keys.len() + results.totals.aggregates.fields().len() + 2;
            let mut failures = Failures::new(rows);
            for (row, reason) in picks.gather(reasons_at..reasons_at + 1)?[0].as_string_view().iter().enumerate() {
                reason.into_iter().for_each(|reason| failures.fail(row, reason));
            }
            Ok(results.give(&identified(picks.gather(0..reasons_at)?), &failures, first))
        };
        Ok(Some(Morsel { rows, partition: 0, decode: Box::new(decode) }))
    }

    fn progress(&self) -> Option<f64> {
        Some(self.sorted.progress())
    }
}
