//! Fetches some partitions' messages. It joins no group and commits nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flowloom_model::SchemaRef;
use flowloom_records::mix;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{Complaints, briefly, close, consumer_config, create};
use super::settings::Settings;
use crate::messages::Messages;
use crate::{Arrivals, Attempt, Trouble};

/// The library wants a group's name even where it joins none.
const NO_GROUP: &str = "flowloom-reader";
const MOST_BYTES_AT_HAND: usize = 16 << 20;

/// What has been fetched of one partition and is not handed out yet.
#[derive(Default)]
pub struct Fetched {
    pub messages: Messages,
    offsets: Vec<i64>,
    /// Indexes of messages.
    tombstones: Vec<usize>,
}

impl Fetched {
    pub fn into_arrivals(self, schema: &SchemaRef, partition: i32) -> Arrivals {
        let Self { messages, offsets, tombstones } = self;
        let identities = offsets.iter().map(|offset| mix(partition as u64, *offset as u64)).collect();
        let place = move |index: usize| {
            let is_tombstone = tombstones.binary_search(&index).is_ok();
            let note =
                if is_tombstone { ", a tombstone (tombstones=skip in the connection passes over them)" } else { "" };
            format!("partition {partition}, offset {}{note}", offsets[index])
        };
        Arrivals { morsel: messages.into_morsel(schema, partition as u32, place), identities }
    }
}

struct Lane {
    fetched: Fetched,
    /// The offset after all that has been fetched.
    next: i64,
    /// Messages from this offset on are not wanted.
    until: i64,
    /// Whether it has been at its end.
    has_ended: bool,
}

pub struct Fetcher {
    consumer: Arc<BaseConsumer<Complaints>>,
    topic: String,
    skips_tombstones: bool,
    lanes: BTreeMap<i32, Lane>,
    /// What was met while waiting.
    trouble: Option<Trouble>,
}

impl Fetcher {
    /// `longest_fetch` is how long a broker may hold a request while it has no messages.
    pub fn new(settings: &Settings, topic: &str, longest_fetch: Duration) -> Attempt<Self> {
        let mut config = consumer_config(&settings.client, NO_GROUP);
        config.set("auto.offset.reset", "error").set("enable.partition.eof", "true");
        config.set("fetch.wait.max.ms", longest_fetch.as_millis().to_string()).set("fetch.queue.backoff.ms", "5");
        let (consumer, skips_tombstones) = (Arc::new(create(&config)?), settings.skips_tombstones);
        Ok(Self { consumer, topic: topic.into(), skips_tombstones, lanes: BTreeMap::new(), trouble: None })
    }

    pub fn add(&mut self, partition: i32, offsets: std::ops::Range<i64>) -> Attempt<()> {
        let mut added = TopicPartitionList::new();
        added.add_partition_offset(&self.topic, partition, Offset::Offset(offsets.start))?;
        self.consumer.incremental_assign(&added)?;
        let lane = Lane { fetched: Fetched::default(), next: offsets.start, until: offsets.end, has_ended: false };
        self.lanes.insert(partition, lane);
        Ok(())
    }

    pub fn clear(&mut self) -> Attempt<()> {
        self.lanes.clear();
        Ok(self.consumer.incremental_unassign(&self.consumer.assignment()?)?)
    }

    /// For each partition, the offset after all that has been handed out.
    pub fn handed_out(&self) -> impl Iterator<Item = (i32, i64)> {
        self.lanes
            .iter()
            .map(|(partition, lane)| (*partition, lane.fetched.offsets.first().copied().unwrap_or(lane.next)))
    }

    pub fn is_caught_up(&self) -> bool {
        self.trouble.is_none() && self.lanes.values().all(|lane| lane.has_ended && lane.fetched.messages.is_empty())
    }

    pub fn wait(&mut self, longest: Duration) {
        if self.trouble.is_none() {
            self.trouble = self.fetch_one(longest).err();
        }
    }

    /// One partition's messages, of those that have arrived.
    pub fn take(&mut self, wanted_rows: usize) -> Attempt<Option<(i32, Fetched)>> {
        self.trouble.take().map_or(Ok(()), Err)?;
        // It fetches more only once every partition has had its turn. One message may have come while waiting.
        let mut rows: usize = self.lanes.values().map(|lane| lane.fetched.messages.len()).sum();
        let (is_due, mut bytes) = (rows <= 1, 0);
        while is_due && rows < wanted_rows && bytes < MOST_BYTES_AT_HAND {
            let Some(size) = self.fetch_one(Duration::ZERO)? else { break };
            (rows, bytes) = (rows + 1, bytes + size);
        }
        let waiting = self.lanes.iter_mut().filter(|(_, lane)| !lane.fetched.messages.is_empty());
        let fewest = waiting.min_by_key(|(_, lane)| lane.fetched.messages.len());
        Ok(fewest.map(|(partition, lane)| (*partition, std::mem::take(&mut lane.fetched))))
    }

    /// Gives the size of the next message, if one comes in time.
    fn fetch_one(&mut self, mut timeout: Duration) -> Attempt<Option<usize>> {
        loop {
            match self.consumer.poll(std::mem::take(&mut timeout)) {
                None => return Ok(None),
                Some(Ok(message)) => {
                    let (offset, value) = (message.offset(), message.payload());
                    let Some(lane) = self.lanes.get_mut(&message.partition()).filter(|lane| offset >= lane.next) else {
                        continue;
                    };
                    lane.next = offset + 1;
                    lane.has_ended |= lane.next >= lane.until;
                    if offset >= lane.until {
                        return Ok(None);
                    }
                    match value {
                        None if self.skips_tombstones => continue,
                        None => lane.fetched.tombstones.push(lane.fetched.offsets.len()),
                        Some(_) => {}
                    }
                    lane.fetched.messages.push(value.unwrap_or_default());
                    lane.fetched.offsets.push(offset);
                    return Ok(Some(value.map_or(0, <[u8]>::len)));
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    // Transactions leave markers, which retention may drop without anything being lost.
                    let position =
                        self.consumer.position()?.find_partition(&self.topic, partition).map(|it| it.offset());
                    let Some(lane) = self.lanes.get_mut(&partition) else { continue };
                    lane.has_ended = true;
                    if let Some(Offset::Offset(offset)) = position {
                        lane.next = lane.next.max(offset);
                    }
                }
                Some(Err(error)) => refuse_lasting(error)?,
            }
        }
    }
}

/// The library gets over the others by itself.
fn refuse_lasting(error: KafkaError) -> Attempt<()> {
    match error.rdkafka_error_code() {
        Some(Code::AutoOffsetReset | Code::OffsetOutOfRange) => Err(Trouble::lasting(
            "its retention has dropped records that were not read yet, or it was made anew; restart the run to go on without them",
        )),
        Some(Code::GroupAuthorizationFailed) => Ok(()),
        _ => match error.into() {
            Trouble::Passing(_) => Ok(()),
            lasting => Err(lasting),
        },
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        let consumer = self.consumer.clone();
        briefly(move || close(&consumer));
    }
}
