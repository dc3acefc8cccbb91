//! Records that wait to go through a retry's loop again. They are in no morsel, so they hold up no other record.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result};
use flowloom_records::{Batch, Column, Ids};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::sorting::block;

/// With this many records waiting, no new input is read.
const FULL: usize = 100_000;
/// The longest sleep, which is also how long a stop may take to be noticed.
const LONGEST_REST: Duration = Duration::from_millis(10);
/// Its place among the operators' states in a checkpoint.
pub const PLACE: &str = "/waiting";

#[derive(Debug)]
pub struct Parked {
    /// Where the records enter again.
    pub station: usize,
    pub due: Instant,
    pub records: Batch,
}

#[derive(Default)]
pub struct Waiting(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// By when they are due, and then by when they came.
    parked: BTreeMap<(Instant, u64), Parked>,
    records: usize,
    arrivals: u64,
    returns: u64,
    returns_when_saved: u64,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    station: usize,
    wait: Duration,
    partition: u32,
    /// The key and the number of columns of all that the records carry.
    carried: Vec<(u64, usize)>,
    /// The properties, what is carried, and the ids.
    columns: Vec<u8>,
}

impl Waiting {
    pub fn park(&self, all: impl IntoIterator<Item = Parked>) {
        for parked in all {
            let queue = &mut *self.0.lock();
            queue.records += parked.records.len();
            queue.arrivals += 1;
            queue.parked.insert((parked.due, queue.arrivals), parked);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().records == 0
    }

    pub fn is_full(&self) -> bool {
        self.0.lock().records >= FULL
    }

    /// Rises whenever records go back.
    pub fn returns(&self) -> u64 {
        self.0.lock().returns
    }

    pub fn has_moved_since_saved(&self) -> bool {
        let queue = self.0.lock();
        queue.returns != queue.returns_when_saved
    }

    /// About `most` records that are due, in source order, with the station that they enter.
    pub fn take_due(&self, most: usize) -> Option<Result<(usize, Batch)>> {
        let (mut parts, mut taken, mut way) = (Vec::new(), 0, None);
        let queue = &mut *self.0.lock();
        while let Some(first) = queue.parked.first_entry().filter(|first| first.get().due <= Instant::now()) {
            let own_way = (first.get().station, first.get().records.partition);
            if taken >= most || *way.get_or_insert(own_way) != own_way {
                break;
            }
            let records = first.remove().records;
            taken += records.len();
            parts.push(records);
        }
        let (station, _) = way?;
        queue.records -= taken;
        queue.returns += 1;
        Some(Batch::concat(&parts).map(|records| (station, records.in_source_order())))
    }

    /// Sleeps until records are due, or for a moment.
    pub fn rest(&self) {
        let due = self.0.lock().parked.first_key_value().map(|((due, _), _)| *due);
        let wait = due.map_or(LONGEST_REST, |due| due.saturating_duration_since(Instant::now()));
        std::thread::sleep(wait.min(LONGEST_REST));
    }

    /// Nothing when no record waits.
    pub fn save(&self) -> Result<Option<Vec<u8>>> {
        let queue = &mut *self.0.lock();
        queue.returns_when_saved = queue.returns;
        let save = |Parked { station, due, records }: &Parked| {
            let carried = &records.ids.carried.0;
            let mut columns = records.arrays();
            columns.extend(carried.values().flatten().map(|column| column.array().clone()));
            columns.extend(records.ids.to_arrays());
            Ok(Saved {
                station: *station,
                wait: due.saturating_duration_since(Instant::now()),
                partition: records.partition,
                carried: carried.iter().map(|(key, columns)| (*key, columns.len())).collect(),
                columns: block::encode(&columns)?,
            })
        };
        let saved = queue.parked.values().map(save).collect::<Result<Vec<Saved>>>()?;
        (!saved.is_empty()).then(|| postcard::to_stdvec(&saved).map_err(Error::new)).transpose()
    }

    pub fn restore(&self, mut bytes: &[u8]) -> Result<()> {
        let mut position = 0;
        for Saved { station, wait, partition, carried, columns } in flowloom_records::saved::take::<Vec<_>>(&mut bytes)?
        {
            let mut columns = block::decode(&columns)?;
            let mut ids = Ids::split_off(&mut columns, position);
            let mut columns: Vec<Column> = columns.into_iter().map(Into::into).collect();
            for (key, count) in carried.into_iter().rev() {
                ids.carried.put(key, columns.split_off(columns.len() - count));
            }
            let len = ids.rows().len();
            position += len as u64;
            let mut records = Batch::new(columns, ids, len);
            records.partition = partition;
            self.park([Parked { station, due: Instant::now() + wait, records }]);
        }
        Ok(())
    }
}
