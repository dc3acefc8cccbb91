//! What the systems share that know a record by one text, and have no transactions.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use arrow::array::{Array, ArrayRef};
use flowloom_model::Result;
use flowloom_records::scalar_write;
use flowloom_store::target::{Cells, Parcel, ParcelRow, Receipt, Rows, Table, key_writer};
use parking_lot::Mutex;

use crate::{Attempt, Trouble};

/// A scan that the server can't put in key order is sorted here, up to this many rows.
pub const MOST_SORTED_ROWS: usize = 100_000;
/// Bytes that are not text, and so fit no type.
pub const MISFIT: &[u8] = &[0xff];
const SEPARATOR: char = '|';
const PAGE_ROWS: usize = 2000;
const ROWS_A_REQUEST: usize = 2000;
const BYTES_A_REQUEST: usize = 4 << 20;
const PAUSE_WHEN_BUSY: Duration = Duration::from_millis(100);

/// The plain text of each key, for each row. A row with a null key has none.
pub fn key_parts(keys: &[ArrayRef]) -> Vec<Option<Vec<String>>> {
    let writers: Vec<_> = keys.iter().map(|key| scalar_write::writer(key)).collect();
    let part = |row: usize, (key, write): (&ArrayRef, &scalar_write::ValueWriter)| {
        let mut text = Vec::new();
        key.is_valid(row).then(|| write(&mut text, row))?;
        // The two zeros are one key.
        let sign = usize::from(key.data_type().is_floating() && text == b"-0.0");
        Some(String::from_utf8_lossy(&text[sign..]).into_owned())
    };
    let rows = 0..keys.first().map_or(0, |key| key.len());
    rows.map(|row| keys.iter().zip(&writers).map(|key| part(row, key)).collect()).collect()
}

pub fn keys_of(table: &Table, column: impl Fn(usize) -> ArrayRef) -> Vec<Option<Vec<String>>> {
    key_parts(&Vec::from_iter(table.layout.keys.iter().map(|key| column(*key))))
}

/// One text for a record's `count` keys. For only the first few, it is how those texts start.
pub fn joined(parts: &[String], count: usize) -> String {
    if count == 1 {
        return parts.concat();
    }
    let escaped = parts.iter().map(|part| part.replace('\\', r"\\").replace(SEPARATOR, r"\|"));
    Vec::from_iter(escaped.chain((parts.len() < count).then(String::new))).join("|")
}

/// There are none where the text doesn't hold `count` keys.
pub fn parted(text: &str, count: usize) -> Option<Vec<String>> {
    if count == 1 {
        return Some(vec![text.into()]);
    }
    let (mut parts, mut characters) = (vec![String::new()], text.chars());
    while let Some(character) = characters.next() {
        match character {
            SEPARATOR => parts.push(String::new()),
            '\\' => parts.last_mut()?.push(characters.next()?),
            plain => parts.last_mut()?.push(plain),
        }
    }
    (parts.len() == count).then_some(parts)
}

/// Each row's packed cells.
pub fn each_row<'a>(table: &Table, rows: &'a Rows) -> Vec<&'a [u8]> {
    let mut cells = Cells(&rows.bytes);
    let next = |_| {
        let start = cells.0;
        cells.nth(table.layout.width() - 1);
        &start[..start.len() - cells.0.len()]
    };
    (0..rows.len).map(next).collect()
}

pub fn packed(rows: &[&[u8]]) -> Rows {
    Rows { bytes: rows.concat(), len: rows.len() }
}

pub fn in_key_order<'a>(table: &Table, rows: &'a Rows) -> Vec<&'a [u8]> {
    let (columns, each) = (table.decode(rows).columns, each_row(table, rows));
    let write = key_writer(table.layout.keys.iter().map(|key| &columns[*key]));
    let mut order = Vec::from_iter(0..rows.len);
    order.sort_by_cached_key(|row| {
        let mut key = Vec::new();
        write(&mut key, *row);
        key
    });
    order.into_iter().map(|row| each[row]).collect()
}

/// Holds back a scan's rows to put them in key order, unless there turn out to be too many.
pub struct Ordering<'a> {
    pub table: &'a Table,
    /// There are none once rows are passed straight on.
    pub held: Option<Rows>,
    pub take: &'a mut dyn FnMut(Rows) -> Result<ControlFlow<()>>,
}

impl Ordering<'_> {
    pub fn add(&mut self, mut rows: Rows) -> Result<ControlFlow<()>> {
        let Some(mut held) = self.held.take() else {
            return if rows.len == 0 { Ok(ControlFlow::Continue(())) } else { (self.take)(rows) };
        };
        held.bytes.append(&mut rows.bytes);
        held.len += rows.len;
        if held.len > MOST_SORTED_ROWS {
            return self.pass_on(&each_row(self.table, &held));
        }
        self.held = Some(held);
        Ok(ControlFlow::Continue(()))
    }

    pub fn finish(mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |held| self.pass_on(&in_key_order(self.table, &held)).map(drop))
    }

    fn pass_on(&mut self, rows: &[&[u8]]) -> Result<ControlFlow<()>> {
        for page in rows.chunks(PAGE_ROWS) {
            if (self.take)(packed(page))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// What became of one row that was sent.
#[derive(Clone)]
pub enum Fate {
    Saved,
    Skipped,
    Refused(String),
    /// The server is busy, for this reason.
    Later(String),
}

pub enum Sent {
    /// For each row.
    Fates(Vec<Fate>),
    /// The server took none, for a reason that may lie with only one of them.
    Rejected(String),
}

/// How far the latest parcel has got, so that an attempt that is repeated neither sends nor counts a row twice.
#[derive(Default)]
pub struct Delivery(Mutex<Option<Unfinished>>);

struct Unfinished {
    token: String,
    left: VecDeque<usize>,
    receipt: Receipt,
}

impl Delivery {
    /// `send` is given some rows, and the number of each in the parcel.
    pub fn deliver(
        &self,
        parcel: &Parcel,
        payload: &[u8],
        send: impl Fn(&[ParcelRow], &[usize]) -> Attempt<Sent>,
    ) -> Attempt<Receipt> {
        let rows: Vec<ParcelRow> = parcel.rows(payload).collect();
        let earlier = self.0.lock().take().filter(|earlier| !parcel.token.is_empty() && earlier.token == parcel.token);
        let fresh = || Unfinished {
            token: parcel.token.clone(),
            left: (0..rows.len()).collect(),
            receipt: parcel.empty_receipt(),
        };
        let mut state = earlier.unwrap_or_else(fresh);
        let sent = state.send_all(parcel, &rows, send);
        match sent {
            Ok(()) => Ok(state.receipt),
            Err(trouble) => {
                *self.0.lock() = Some(state);
                Err(trouble)
            }
        }
    }
}

impl Unfinished {
    fn send_all(
        &mut self,
        parcel: &Parcel,
        rows: &[ParcelRow],
        send: impl Fn(&[ParcelRow], &[usize]) -> Attempt<Sent>,
    ) -> Attempt<()> {
        let mut most = ROWS_A_REQUEST;
        while !self.left.is_empty() {
            let mut bytes = 0;
            let fits = |number: &usize| {
                let before = bytes;
                bytes += rows[*number].cells.len();
                before == 0 || bytes <= BYTES_A_REQUEST
            };
            let numbers: Vec<usize> = self.left.iter().copied().take(most).take_while(fits).collect();
            let fates = match send(&Vec::from_iter(numbers.iter().map(|number| rows[*number])), &numbers)? {
                Sent::Fates(fates) if fates.len() == numbers.len() => fates,
                Sent::Fates(_) => return Err(Trouble::lasting("the server did not answer for every record")),
                Sent::Rejected(reason) if numbers.len() == 1 => vec![Fate::Refused(reason)],
                Sent::Rejected(_) => {
                    most = numbers.len() / 2;
                    continue;
                }
            };
            most = ROWS_A_REQUEST.min(most + most.div_ceil(4));
            self.left.drain(..numbers.len());
            let mut later = Vec::new();
            for (&number, fate) in numbers.iter().zip(fates) {
                match fate {
                    Fate::Saved => {}
                    Fate::Skipped => self.receipt.skipped[rows[number].writer] += 1,
                    Fate::Refused(reason) => self.receipt.refused.push(parcel.refusal(rows[number], reason)),
                    Fate::Later(reason) => later.push((number, reason)),
                }
            }
            later.iter().rev().for_each(|(number, _)| self.left.push_front(*number));
            match later.first() {
                Some((_, reason)) if later.len() == numbers.len() => return Err(Trouble::passing(reason)),
                Some(_) => std::thread::sleep(PAUSE_WHEN_BUSY),
                None => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_keys_come_apart_and_start_with_their_first_few() {
        let texts = ["", "a", "|", r"\", r"a\|", "a|b"].map(String::from);
        for first in &texts {
            for keys in texts.iter().map(|second| vec![first.clone(), second.clone()]) {
                let text = joined(&keys, 2);
                assert_eq!(parted(&text, 2), Some(keys));
                for other in &texts {
                    assert_eq!(text.starts_with(&joined(std::slice::from_ref(other), 2)), other == first);
                }
            }
        }
    }
}
