//! Reads one shard, within its limits of five calls and 2 MiB a second.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Api, Refusal};
use crate::messages::Messages;
use crate::{Attempt, Trouble};

const MOST_RECORDS: usize = 10_000;
const BYTES_A_SECOND: f64 = (2 << 20) as f64;
const BUSY_PAUSE: Duration = Duration::from_millis(200);
/// It leaves some calls to the shard's other readers.
const IDLE_PAUSE: Duration = Duration::from_millis(500);
const THROTTLED_PAUSE: Duration = Duration::from_secs(1);
/// So many throttled calls in a row are waited out without a word.
const QUIET_THROTTLES: u32 = 8;
/// A reader that starts at the oldest records is at the edge of the retention for a while.
const GRACE_SECONDS: f64 = 600.0;

pub const DROPPED: &str =
    "its retention may have dropped records that were not read yet; restart the run to go on without them";

/// What a checkpoint keeps of a shard.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Place {
    /// The sequence number of the last record that was handed out.
    pub after: Option<String>,
    /// No record that is still to be read arrived before this time.
    pub through: f64,
    pub is_done: bool,
}

/// What all the shards of one reader have in common. Times are in seconds, by the server's clock.
pub struct Reading {
    pub stream: String,
    /// Where a shard starts that no record has been read of, unless that is at its oldest.
    pub since: Option<f64>,
    pub retention: f64,
    pub opened: (f64, Instant),
}

impl Reading {
    pub fn now(&self) -> f64 {
        self.opened.0 + self.opened.1.elapsed().as_secs_f64()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    data: String,
    sequence_number: String,
    approximate_arrival_timestamp: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Reply {
    records: Vec<Record>,
    next_shard_iterator: Option<String>,
    millis_behind_latest: Option<u64>,
}

pub struct Lane {
    pub id: String,
    pub place: Place,
    /// Whether it was listed as closed.
    pub is_closed: bool,
    /// Whether it has fetched all that was there when the reader was opened.
    has_caught_up: bool,
    /// How many in a row have had nothing, with nothing more to come.
    empty_replies: u64,
    iterator: Option<String>,
    records: VecDeque<Record>,
    /// Whether no record comes after those at hand.
    has_ended: bool,
    pub due: Instant,
    throttles: u32,
}

impl Lane {
    pub fn new(id: String, place: Place) -> Self {
        let (records, due) = (VecDeque::new(), Instant::now());
        Self {
            id,
            place,
            is_closed: false,
            has_caught_up: false,
            empty_replies: 0,
            iterator: None,
            records,
            has_ended: false,
            due,
            throttles: 0,
        }
    }

    pub fn at_hand(&self) -> usize {
        self.records.len()
    }

    /// A closed shard is about to end and have its children begun, unless the server keeps it going.
    pub fn is_caught_up(&self) -> bool {
        let lingers = self.empty_replies > 1;
        self.place.is_done || (self.has_caught_up && self.records.is_empty() && (!self.is_closed || lingers))
    }

    pub fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// No record is at hand.
    pub fn fetch(&mut self, api: &Api, reading: &Reading) -> Attempt<()> {
        let asked_at = reading.now();
        // Kinesis passes over dropped records in silence, so only the time can tell.
        if self.place.through < asked_at - reading.retention - if self.iterator.is_some() { GRACE_SECONDS } else { 0.0 }
        {
            return Err(Trouble::lasting(DROPPED));
        }
        let Reply { records, next_shard_iterator, millis_behind_latest } = match self.get_records(api, reading) {
            Ok(reply) => reply,
            Err(refusal) => return self.get_over(refusal),
        };
        let behind = millis_behind_latest.unwrap_or(u64::from(!records.is_empty()));
        let is_at_tip = behind == 0 && records.len() < MOST_RECORDS;
        let latest = records.last().and_then(|record| record.approximate_arrival_timestamp);
        self.has_caught_up |= is_at_tip || latest.is_some_and(|latest| latest > reading.opened.0);
        self.has_ended = next_shard_iterator.is_none();
        self.empty_replies = if is_at_tip && records.is_empty() { self.empty_replies + 1 } else { 0 };
        if records.is_empty() && !self.has_ended {
            self.place.through = asked_at - behind as f64 / 1000.0;
        }
        let bytes: usize = records.iter().map(|record| record.data.len() / 4 * 3).sum();
        let pause = if is_at_tip && records.is_empty() { IDLE_PAUSE } else { BUSY_PAUSE };
        self.due = Instant::now() + pause.max(Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND));
        self.place.is_done = self.has_ended && records.is_empty();
        (self.iterator, self.records, self.throttles) = (next_shard_iterator, records.into(), 0);
        Ok(())
    }

    fn get_records(&mut self, api: &Api, reading: &Reading) -> Result<Reply, Refusal> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Opened {
            shard_iterator: String,
        }
        if self.iterator.is_none() {
            let mut asked = match (&self.place.after, reading.since) {
                (Some(after), _) => {
                    json!({"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "StartingSequenceNumber": after})
                }
                (None, Some(since)) => json!({"ShardIteratorType": "AT_TIMESTAMP", "Timestamp": since}),
                (None, None) => json!({"ShardIteratorType": "TRIM_HORIZON"}),
            };
            (asked["StreamName"], asked["ShardId"]) = (reading.stream.clone().into(), self.id.clone().into());
            self.iterator = Some(api.call::<Opened>("GetShardIterator", &asked)?.shard_iterator);
        }
        api.call("GetRecords", &json!({"ShardIterator": self.iterator, "Limit": MOST_RECORDS}))
    }

    fn get_over(&mut self, refusal: Refusal) -> Attempt<()> {
        if refusal.kind == "ExpiredIteratorException" {
            (self.iterator, self.due) = (None, Instant::now() + BUSY_PAUSE);
            return Ok(());
        }
        if refusal.is_throttling() {
            self.throttles += 1;
            self.due = Instant::now() + THROTTLED_PAUSE * self.throttles.min(5);
            return if self.throttles <= QUIET_THROTTLES { Ok(()) } else { Err(refusal.trouble) };
        }
        Err(refusal.trouble)
    }

    /// The first records at hand, and their sequence numbers.
    pub fn take(&mut self, most: usize) -> Attempt<(Messages, Vec<String>)> {
        let (mut messages, mut numbers) = (Messages::default(), Vec::new());
        for record in self.records.drain(..most.min(self.records.len())) {
            let data = BASE64_STANDARD
                .decode(record.data)
                .map_err(|_| Trouble::lasting("a record's data is not in base64"))?;
            messages.push(&data);
            numbers.push(record.sequence_number);
            self.place.through = record.approximate_arrival_timestamp.unwrap_or(self.place.through);
        }
        self.place.after = numbers.last().cloned().or(self.place.after.take());
        self.place.is_done = self.has_ended && self.records.is_empty();
        Ok((messages, numbers))
    }
}
