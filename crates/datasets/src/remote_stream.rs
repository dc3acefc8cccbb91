//! A stream in an outside system as the engine's source.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use flowloom_connectors::messages::{Messages, message_schema};
use flowloom_connectors::{Beginning, Follower, Sharing, Trouble};
use flowloom_model::{Error, Result};
use flowloom_records::stream::{Morsel, Rereader, Source, Stream, StreamStart};
use parking_lot::Mutex;

use crate::remote::Connected;

/// How long a server that has gone is left alone.
const PAUSE_AFTER_TROUBLE: Duration = Duration::from_millis(500);
const PREVIEW_WAIT: Duration = Duration::from_millis(20);

/// A run's hold on the stream that it reads, by which its checkpoints get the stream's state.
#[derive(Default)]
pub struct Hold {
    pub sharing: OnceLock<Sharing>,
    /// The state in the checkpoint that the run continues from. It is empty where there is none.
    pub saved: Vec<u8>,
    pub follower: Mutex<Option<Box<dyn Follower>>>,
}

impl Hold {
    pub fn state(&self) -> Result<Vec<u8>> {
        self.follower.lock().as_ref().map_or_else(|| Ok(self.saved.clone()), |follower| follower.state())
    }

    pub fn ask<T>(&self, ask: impl FnOnce(&mut dyn Follower) -> T) -> Option<T> {
        self.follower.lock().as_mut().map(|follower| ask(follower.as_mut()))
    }
}

pub struct RemoteStream {
    remote: Connected,
    hold: Arc<Hold>,
    ends: bool,
    identities: Option<Vec<u64>>,
    /// While the server is gone: since when, and when it was last tried.
    trouble: Option<(Instant, Instant)>,
}

impl RemoteStream {
    pub fn new(remote: Connected, hold: Arc<Hold>) -> Self {
        Self { remote, hold, ends: false, identities: None, trouble: None }
    }

    fn about(&self, error: Error) -> Error {
        error.within(&self.remote.table.label)
    }

    /// A run does not wait here for a server that has gone, so that it can still checkpoint and stop.
    fn at_hand(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        if self.trouble.is_some_and(|(_, tried)| tried.elapsed() < PAUSE_AFTER_TROUBLE) {
            return Ok(None);
        }
        let next = self.hold.ask(|follower| follower.next(wanted_rows.max(1)));
        let since = self.trouble.take().map_or_else(Instant::now, |(since, _)| since);
        match next.unwrap_or_else(|| Err(Trouble::lasting("it has not been opened"))) {
            Ok(arrivals) => Ok(arrivals.map(|arrivals| {
                self.identities = Some(arrivals.identities);
                arrivals.morsel
            })),
            Err(Trouble::Passing(_)) if !self.ends && self.remote.patience.still_waits(since) => {
                self.trouble = Some((since, Instant::now()));
                Ok(None)
            }
            Err(trouble) => Err(self.about(trouble.into())),
        }
    }
}

impl Source for RemoteStream {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        loop {
            let morsel = self.at_hand(wanted_rows)?;
            if morsel.is_some() || !self.ends || self.is_caught_up() {
                return Ok(morsel);
            }
            self.wait(PREVIEW_WAIT)?;
        }
    }

    fn progress(&self) -> Option<f64> {
        None
    }

    fn as_stream(&mut self) -> Option<&mut dyn Stream> {
        Some(self)
    }
}

impl Stream for RemoteStream {
    /// Its position only counts what the run has read. Where it is in the stream is in its state.
    fn seek(&mut self, start: StreamStart) -> Result<u64> {
        let Hold { sharing, saved, follower } = &*self.hold;
        let beginning = match start {
            StreamStart::At(position) => return Ok(position),
            StreamStart::Present => Beginning::Present,
            _ if !saved.is_empty() => Beginning::Saved(saved),
            StreamStart::Oldest => Beginning::Oldest,
            StreamStart::Newest => Beginning::Newest,
        };
        self.ends = beginning == Beginning::Present;
        let sharing = sharing.get().filter(|_| !self.ends);
        *follower.lock() = Some(self.remote.ask(|client| client.clone().follow(beginning, sharing))?);
        Ok(0)
    }

    fn lag(&mut self) -> Result<u64> {
        Ok(self.hold.ask(|follower| follower.lag()).unwrap_or(0))
    }

    fn wait(&mut self, longest: Duration) -> Result<()> {
        match self.trouble {
            Some(_) => std::thread::sleep(longest),
            None => _ = self.hold.ask(|follower| follower.wait(longest)),
        }
        Ok(())
    }

    fn is_caught_up(&self) -> bool {
        self.trouble.is_none() && self.hold.ask(|follower| follower.is_caught_up()).unwrap_or(false)
    }

    fn take_identities(&mut self) -> Option<Vec<u64>> {
        self.identities.take()
    }

    fn rereader(&self) -> Option<Rereader> {
        let schema = message_schema(&self.remote.table.layout);
        Some(Box::new(move |records| Messages::of_failures(records).decode(&schema, |_| "read again".into())))
    }
}
