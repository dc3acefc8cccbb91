//! Polls on a thread of its own, so that a slow or throttled site never holds up a checkpoint or a stop.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::Duration;

use flowloom_model::{Error, Result};
use flowloom_records::saved;
use serde::{Deserialize, Serialize};

use super::Reader;
use super::client::{Client, Site};
use super::post::{Mapping, Post};
use crate::{Arrivals, Attempt, Beginning, Follower, Trouble};

const PAUSES_AFTER_TROUBLE: RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(15);
/// How long a start waits to learn where the new posts begin.
const STARTING_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// What is there has yet to be passed over.
    pub skips: bool,
    /// For a timeline: the id of the latest post.
    pub latest: Option<String>,
    /// For a feed: the identities of its posts, the oldest first.
    pub seen: Vec<u64>,
    /// Posts from before this moment were there at a start that passed them over.
    pub floor: Option<i64>,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    pub ttl_minutes: u32,
}

pub struct Round {
    /// The oldest first.
    pub posts: VecDeque<Post>,
    pub after: Position,
    /// Once it has caught up: how long to rest. That grows while nothing is new.
    pub pauses: Option<RangeInclusive<Duration>>,
}

pub struct Following {
    mapping: Arc<Mapping>,
    rounds: Receiver<Attempt<Round>>,
    round: Option<Round>,
    /// It stands until a poll succeeds.
    trouble: Option<Trouble>,
    position: Position,
    is_caught_up: bool,
    _running: Sender<()>,
}

impl Following {
    pub fn start(site: Arc<Site>, mapping: Arc<Mapping>, from: Beginning<'_>) -> Result<Self> {
        let position = match from {
            Beginning::Saved(mut state) => saved::take(&mut state)?,
            fresh => Position { skips: fresh == Beginning::Newest, ..Position::default() },
        };
        let ((client, _running), (sender, rounds)) =
            (Client::new(site, from != Beginning::Present), mpsc::sync_channel(0));
        let start = position.clone();
        std::thread::Builder::new().spawn(move || poll(client, start, &sender))?;
        let mut following =
            Self { mapping, rounds, round: None, trouble: None, position, is_caught_up: false, _running };
        if following.position.skips {
            following.wait(STARTING_WAIT);
        }
        Ok(following)
    }

    fn end_a_finished_round(&mut self) {
        if let Some(round) = self.round.take_if(|round| round.posts.is_empty()) {
            (self.position, self.is_caught_up) = (round.after, round.pauses.is_some());
        }
    }
}

/// It ends when nobody listens any more.
fn poll(mut client: Client, mut position: Position, rounds: &SyncSender<Attempt<Round>>) -> Option<()> {
    let (mut reader, mut pause) = (None, Duration::ZERO);
    loop {
        let found = reader.take().map_or_else(|| Reader::find(&mut client), Ok);
        let round = found.and_then(|found| reader.insert(found).read(&mut client, &position));
        let pauses = match &round {
            Ok(round) => {
                position = round.after.clone();
                pause = if round.posts.is_empty() { pause } else { Duration::ZERO };
                round.pauses.clone()
            }
            Err(Trouble::Passing(_)) => Some(PAUSES_AFTER_TROUBLE),
            Err(Trouble::Lasting(_)) => return rounds.send(round).ok(),
        };
        rounds.send(round).ok()?;
        if let Some(pauses) = pauses {
            pause = (pause * 2).clamp(*pauses.start(), *pauses.end());
            client.rest(pause).ok()?;
        }
    }
}

impl Follower for Following {
    fn next(&mut self, wanted_rows: usize) -> Attempt<Option<Arrivals>> {
        self.wait(Duration::ZERO);
        let Some(round) = &mut self.round else { return self.trouble.clone().map_or(Ok(None), Err) };
        let posts: Vec<Post> = round.posts.drain(..wanted_rows.min(round.posts.len())).collect();
        let identities: Vec<u64> = posts.iter().map(Post::identity).collect();
        self.position.latest = posts.last().map(|post| post.id.clone());
        self.position.seen.extend(&identities);
        self.end_a_finished_round();
        Ok(Some(Arrivals { morsel: self.mapping.morsel(posts), identities }))
    }

    fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    fn lag(&self) -> u64 {
        self.round.as_ref().map_or(0, |round| round.posts.len() as u64)
    }

    fn wait(&mut self, longest: Duration) {
        if self.round.is_some() || matches!(self.trouble, Some(Trouble::Lasting(_))) {
            return;
        }
        let round = match self.rounds.recv_timeout(longest) {
            Ok(round) => round,
            Err(RecvTimeoutError::Timeout) => return,
            Err(RecvTimeoutError::Disconnected) => Err(Error::new("its reply is damaged, and can't be read").into()),
        };
        (self.is_caught_up, self.trouble, self.round) = (false, round.as_ref().err().cloned(), round.ok());
        self.end_a_finished_round();
    }

    fn state(&self) -> Result<Vec<u8>> {
        let mut state = Vec::new();
        saved::put(&mut state, &self.position);
        Ok(state)
    }
}
