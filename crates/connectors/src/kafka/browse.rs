//! Reads what a topic has now, one partition after the other, so that a preview is the same each time.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flowloom_model::Result;
use rdkafka::Offset;

use super::Cluster;
use super::fetcher::{Fetched, Fetcher};
use super::positions::Positions;
use super::topic::Topic;
use crate::messages::{Messages, SAMPLE_SIZE};
use crate::web::CONNECT_TIMEOUT;
use crate::{Arrivals, Attempt, Follower, Trouble};

/// The next partition waits for the last request for the one before.
const LONGEST_FETCH: Duration = Duration::from_millis(5);

struct Pass {
    fetcher: Fetcher,
    /// The partitions that are not begun, the last one first.
    left: Vec<(i32, Range<i64>)>,
    /// Since when nothing has come.
    waiting_since: Option<Instant>,
}

impl Pass {
    fn new(cluster: &Cluster, topic: &str) -> Attempt<Self> {
        let (starts, ends) = (cluster.edges(topic, Offset::Beginning)?, cluster.edges(topic, Offset::End)?);
        let partitions = (0..).zip(starts.into_iter().zip(ends).map(|(start, end)| start..end));
        let mut left: Vec<_> = partitions.filter(|(_, offsets)| !offsets.is_empty()).collect();
        left.reverse();
        Ok(Self { fetcher: Fetcher::new(&cluster.settings, topic, LONGEST_FETCH)?, left, waiting_since: None })
    }

    fn take(&mut self, wanted_rows: usize) -> Attempt<Option<(i32, Fetched)>> {
        if self.fetcher.is_caught_up()
            && let Some((partition, offsets)) = self.left.pop()
        {
            self.fetcher.clear()?;
            self.fetcher.add(partition, offsets)?;
            self.waiting_since = None;
        }
        let taken = self.fetcher.take(wanted_rows)?;
        self.waiting_since = taken.is_none().then(|| self.waiting_since.unwrap_or_else(Instant::now));
        match self.waiting_since {
            Some(since) if since.elapsed() > CONNECT_TIMEOUT * 3 => Err(Trouble::passing("no reply came in time")),
            _ => Ok(taken),
        }
    }

    fn has_ended(&self) -> bool {
        self.left.is_empty() && self.fetcher.is_caught_up()
    }

    fn wait(&mut self, longest: Duration) {
        if !self.fetcher.is_caught_up() {
            self.fetcher.wait(longest);
        }
    }
}

/// A topic's first messages.
pub fn sample(cluster: &Cluster, topic: &str) -> Attempt<Messages> {
    let (mut pass, mut sample) = (Pass::new(cluster, topic)?, Messages::default());
    while sample.len() < SAMPLE_SIZE && !pass.has_ended() {
        match pass.take(SAMPLE_SIZE - sample.len())? {
            Some((_, fetched)) => fetched.messages.iter().for_each(|message| sample.push(message)),
            None => pass.wait(LONGEST_FETCH),
        }
    }
    Ok(sample)
}

pub struct Browser(Arc<Topic>, Pass);

impl Browser {
    pub fn new(topic: Arc<Topic>) -> Attempt<Self> {
        let pass = Pass::new(&topic.cluster, &topic.name)?;
        Ok(Self(topic, pass))
    }
}

impl Follower for Browser {
    fn next(&mut self, wanted_rows: usize) -> Attempt<Option<Arrivals>> {
        Ok(self.1.take(wanted_rows)?.map(|(partition, fetched)| fetched.into_arrivals(&self.0.schema, partition)))
    }

    fn is_caught_up(&self) -> bool {
        self.1.has_ended()
    }

    fn lag(&self) -> u64 {
        0
    }

    fn wait(&mut self, longest: Duration) {
        self.1.wait(longest);
    }

    /// It is never continued.
    fn state(&self) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Positions::default())?)
    }
}
