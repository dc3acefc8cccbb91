//! What an expression reads at run time, and where its failures go.

use std::collections::BTreeMap;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use flowloom_records::Batch;

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    /// Microseconds since 1970.
    pub now: i64,
    pub seed: u64,
}

/// Each batch has the length of `record`, or one row that stands for all.
#[derive(Debug, Clone, Copy)]
pub struct Frame<'a> {
    pub record: &'a Batch,
    pub primary: Option<&'a Batch>,
    pub secondary: Option<&'a Batch>,
    pub parameters: &'a Batch,
    pub clock: Clock,
}

impl<'a> Frame<'a> {
    pub fn new(record: &'a Batch, parameters: &'a Batch, clock: Clock) -> Self {
        Self { record, primary: None, secondary: None, parameters, clock }
    }
}

/// The rows of a batch that failed, each with its first reason. A failed row's values mean nothing.
#[derive(Debug, Clone)]
pub struct Failures {
    rows: usize,
    reasons: BTreeMap<usize, String>,
}

impl Failures {
    pub fn new(len: usize) -> Self {
        Self { rows: len, reasons: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.reasons.is_empty()
    }

    pub fn fail(&mut self, row: usize, message: impl Into<String>) {
        self.reasons.entry(row).or_insert_with(|| message.into());
    }

    pub fn survivors(&self) -> BooleanBuffer {
        let mut survivors = BooleanBufferBuilder::new(self.rows);
        survivors.append_n(self.rows, true);
        self.reasons.keys().for_each(|row| survivors.set_bit(*row, false));
        survivors.finish()
    }

    pub fn reason(&self, row: usize) -> Option<&str> {
        self.reasons.get(&row).map(String::as_str)
    }

    /// By rising row.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &str)> {
        self.reasons.iter().map(|(row, reason)| (*row, reason.as_str()))
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }
}
