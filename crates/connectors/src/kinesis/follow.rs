//! Follows all of a stream's shards. One is begun when its parents have been read, which keeps each key's order.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flowloom_model::Result;
use flowloom_records::mix_text;
use serde::{Deserialize, Serialize};

use super::Stream;
use super::api::Api;
use super::shard::{DROPPED, Lane, Place, Reading};
use crate::messages::{Messages, SAMPLE_SIZE};
use crate::{Arrivals, Attempt, Beginning, Follower, Trouble};

const LIST_EVERY: Duration = Duration::from_secs(5);
/// How many shards are asked at once.
const MOST_CALLS: usize = 16;
const SAMPLE_WAIT: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
struct State {
    /// When the stream was created, in whole seconds.
    created: i64,
    since: Option<f64>,
    /// When the run started.
    began: f64,
    shards: BTreeMap<String, Place>,
}

struct Shards {
    reading: Reading,
    created: i64,
    began: f64,
    /// Whether it reads one shard after the other, and ends with what is there.
    ends: bool,
    /// Those that have been begun, by id.
    lanes: BTreeMap<String, Lane>,
    /// When they were listed, unless one has ended since.
    listed: Option<Instant>,
}

impl Shards {
    fn open(api: &Api, stream: &str, from: Beginning<'_>) -> Attempt<Self> {
        let summary = api.summary(stream)?.ok_or_else(|| Trouble::lasting("there is no such stream"))?;
        let (created, now) = (summary.stream_creation_timestamp as i64, summary.now);
        let state = match from {
            Beginning::Saved(state) => {
                serde_json::from_slice(state).map_err(|_| Trouble::lasting("the run's place in it is damaged"))?
            }
            _ => State {
                created,
                since: (from == Beginning::Newest).then_some(now),
                began: now,
                shards: BTreeMap::new(),
            },
        };
        if state.created != created {
            return Err(Trouble::lasting("it has been made anew since the run started; restart the run"));
        }
        let retention = f64::from(summary.retention_period_hours) * 3600.0;
        let reading = Reading { stream: stream.into(), since: state.since, retention, opened: (now, Instant::now()) };
        let lanes = state.shards.into_iter().map(|(id, place)| (id.clone(), Lane::new(id, place))).collect();
        Ok(Self { reading, created, began: state.began, ends: from == Beginning::Present, lanes, listed: None })
    }

    fn list(&mut self, api: &Api) -> Attempt<()> {
        let shards = api.shards(&self.reading.stream)?;
        let is_listed = |id: &String| shards.iter().any(|shard| shard.shard_id == *id);
        if self.lanes.iter().any(|(id, lane)| !lane.place.is_done && !is_listed(id)) {
            return Err(Trouble::lasting(DROPPED));
        }
        for shard in &shards {
            let is_read =
                |parent: &String| self.lanes.get(parent).map_or(!is_listed(parent), |lane| lane.place.is_done);
            if shard.parents().all(is_read) {
                // It was made after the last record of each of its parents.
                let through =
                    shard.parents().filter_map(|parent| Some(self.lanes.get(parent)?.place.through)).reduce(f64::max);
                let place = Place { after: None, through: through.unwrap_or(self.began), is_done: false };
                let id = &shard.shard_id;
                self.lanes.entry(id.clone()).or_insert_with(|| Lane::new(id.clone(), place)).is_closed =
                    shard.is_closed();
            }
        }
        self.lanes.retain(|id, _| is_listed(id));
        self.listed = Some(Instant::now());
        Ok(())
    }

    fn is_caught_up(&self) -> bool {
        self.listed.is_some() && self.lanes.values().all(Lane::is_caught_up)
    }

    /// Some records of one shard, with its id and their sequence numbers.
    fn take(&mut self, api: &Api, most: usize) -> Attempt<Option<(String, Messages, Vec<String>)>> {
        if self.lanes.values().all(|lane| lane.at_hand() == 0) {
            self.fetch(api)?;
        }
        let Some(lane) = self.lanes.values_mut().find(|lane| lane.at_hand() > 0) else { return Ok(None) };
        let (messages, numbers) = lane.take(most)?;
        self.listed.take_if(|_| lane.place.is_done);
        Ok(Some((lane.id.clone(), messages, numbers)))
    }

    fn fetch(&mut self, api: &Api) -> Attempt<()> {
        if self.listed.is_none_or(|listed| listed.elapsed() >= LIST_EVERY) {
            self.list(api)?;
        }
        let (reading, ends) = (&self.reading, self.ends);
        let open = self.lanes.values_mut().filter(|lane| !(lane.place.is_done || ends && lane.is_caught_up()));
        let mut due: Vec<&mut Lane> =
            open.take(if ends { 1 } else { usize::MAX }).filter(|lane| lane.is_due()).collect();
        due.sort_by_key(|lane| lane.due);
        due.truncate(MOST_CALLS);
        let fetched: Vec<Attempt<()>> = std::thread::scope(|scope| {
            let calls: Vec<_> = due.iter_mut().map(|lane| scope.spawn(|| lane.fetch(api, reading))).collect();
            calls.into_iter().map(|call| call.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        self.listed.take_if(|_| due.iter().any(|lane| lane.place.is_done));
        fetched.into_iter().collect()
    }
}

/// A stream's first records.
pub fn sample(api: &Api, stream: &str) -> Attempt<Messages> {
    let (mut shards, mut sample) = (Shards::open(api, stream, Beginning::Present)?, Messages::default());
    while sample.len() < SAMPLE_SIZE && !shards.is_caught_up() {
        match shards.take(api, SAMPLE_SIZE - sample.len())? {
            Some((_, messages, _)) => messages.iter().for_each(|message| sample.push(message)),
            None => std::thread::sleep(SAMPLE_WAIT),
        }
    }
    Ok(sample)
}

pub struct Reader(Arc<Stream>, Shards);

impl Reader {
    pub fn new(stream: Arc<Stream>, from: Beginning<'_>) -> Attempt<Self> {
        let shards = Shards::open(&stream.kinesis.api, &stream.name, from)?;
        Ok(Self(stream, shards))
    }
}

impl Follower for Reader {
    fn next(&mut self, wanted_rows: usize) -> Attempt<Option<Arrivals>> {
        let Some((shard, messages, numbers)) = self.1.take(&self.0.kinesis.api, wanted_rows)? else { return Ok(None) };
        let seed = mix_text(0, &shard);
        let identities = numbers.iter().map(|number| mix_text(seed, number)).collect();
        let partition = shard.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or(seed as u32);
        let place = move |index: usize| format!("{shard}, sequence number {}", numbers[index]);
        Ok(Some(Arrivals { morsel: messages.into_morsel(&self.0.schema, partition, place), identities }))
    }

    fn is_caught_up(&self) -> bool {
        self.1.is_caught_up()
    }

    /// Kinesis does not count the records that wait in a shard.
    fn lag(&self) -> u64 {
        self.1.lanes.values().map(|lane| lane.at_hand() as u64).sum()
    }

    fn state(&self) -> Result<Vec<u8>> {
        let Shards { created, began, reading, lanes, .. } = &self.1;
        let shards = lanes.iter().map(|(id, lane)| (id.clone(), lane.place.clone())).collect();
        Ok(serde_json::to_vec(&State { created: *created, since: reading.since, began: *began, shards })?)
    }
}
