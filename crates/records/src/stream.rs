//! Where records come from and where they go.

use arrow::array::ArrayRef;
use flowloom_model::{Error, Result};

use crate::{Batch, Turn};

/// Cuts its input into morsels. `next` runs under a lock, so it should leave the decoding to the morsel.
pub trait Source: Send {
    /// `wanted_rows` is a hint: a morsel may have more or fewer. A preview asks for few at first.
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>>;

    /// As `next`, where the morsel may leave some columns for later.
    fn next_postponing(&mut self, wanted_rows: usize, _postponed: &mut Postponed) -> Result<Option<Morsel>> {
        self.next(wanted_rows)
    }

    /// How much has been handed out, from 0 to 1, if that is known.
    fn progress(&self) -> Option<f64>;

    /// For a source that never ends. Its `next` gives nothing while it has caught up, and does not wait.
    fn as_stream(&mut self) -> Option<&mut dyn Stream> {
        None
    }
}

/// Columns that are decoded only if somebody reads them. None of them can fail a record.
#[derive(Default)]
pub struct Postponed {
    /// The columns that may be left out, rising.
    pub unread: Vec<usize>,
    /// Those that the morsel does leave out of what it decodes, rising.
    pub columns: Vec<(usize, LaterColumn)>,
}

pub type LaterColumn = Box<dyn FnOnce() -> Result<ArrayRef> + Send>;

impl Postponed {
    pub fn map_errors(&mut self, change: impl Fn(Error) -> Error + Clone + Send + 'static) {
        let changed = |(index, decode): (usize, LaterColumn)| {
            let change = change.clone();
            (index, Box::new(move || decode().map_err(change)) as LaterColumn)
        };
        self.columns = self.columns.drain(..).map(changed).collect();
    }
}

/// Reads failed records, as they were kept, into the source's columns.
pub type Rereader = Box<dyn Fn(&[String]) -> Decoded + Send + Sync>;

/// Positions count a stream's records from the first that it ever had or, where it has partitions, that the run read.
pub trait Stream {
    /// Gives the position of the next record. It refuses a position whose records are gone, and so does `next`.
    fn seek(&mut self, start: StreamStart) -> Result<u64>;

    /// How many records have arrived and are not handed out yet.
    fn lag(&mut self) -> Result<u64>;

    /// Returns when there may be new records, and after `longest` at the latest.
    fn wait(&mut self, longest: std::time::Duration) -> Result<()>;

    /// Asked when `next` has given nothing: false if that was only because a server has not answered yet.
    fn is_caught_up(&self) -> bool {
        true
    }

    /// Those of the latest morsel's records, where a record's position may differ when it is read again.
    fn take_identities(&mut self) -> Option<Vec<u64>> {
        None
    }

    /// For a stream in which a failed record can't be found again by its position.
    fn rereader(&self) -> Option<Rereader> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamStart {
    /// From the oldest record, for a reader that ends with what is there. Its `next` waits for those records.
    Present,
    Oldest,
    /// After all that is there.
    Newest,
    At(u64),
}

/// Consecutive records that one thread decodes. A continued run drops the morsels that it has done, undecoded.
pub struct Morsel {
    /// The exact number of records, failed ones included.
    pub rows: usize,
    /// The input file or stream partition, from 0.
    pub partition: u32,
    pub decode: Box<dyn FnOnce() -> Result<Decoded> + Send>,
}

impl Morsel {
    pub fn ready(rows: usize, decoded: Decoded) -> Self {
        Self { rows, partition: 0, decode: Box::new(move || Ok(decoded)) }
    }
}

#[derive(Debug, Default)]
pub struct Decoded {
    /// One array for each field of the schema. A failed record has a row too, with any values.
    pub columns: Vec<ArrayRef>,
    /// By rising index, at most one for a record.
    pub failures: Vec<ReadFailure>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ReadFailure {
    /// The record's row in its morsel.
    pub index: usize,
    /// Names the line, the column and the value.
    pub message: String,
    /// A JSON object with what was read, as it was written.
    pub record: String,
}

pub trait Sink: Send + Sync {
    /// Several threads call this at once. Encode first, and append within `turn`, so that records keep their order.
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()>;

    /// For a sink that can take back what it is given from now on, while nothing else writes and nothing commits.
    fn mark(&self) -> Option<usize> {
        None
    }

    fn roll_back(&self, _mark: usize) {}
}

/// Reads a keyed data set by keys. It sees the run's own earlier writes.
pub trait Lookup: Send + Sync {
    /// `keys` has one array for each of the first few keys, in their types; rows may repeat, and null ones are skipped.
    /// Gives each record that has one of those keys once; records that share them are in key order.
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch>;
}
