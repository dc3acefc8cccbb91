//! Follows a stream: drives what has arrived, lets time pass for the operators, and waits for more.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result};
use flowloom_records::stream::{Stream, StreamStart};

use super::driver::{Deliver, Driven, Driver, Feed, Mark};

/// How often operators are told the time, so that quiet keys' windows close.
const TICK_EVERY: Duration = Duration::from_millis(100);
/// The longest wait for records, which is also how long a stop may take to be noticed.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

impl Feed {
    fn stream(&mut self) -> Result<&mut dyn Stream> {
        self.source.as_stream().ok_or_else(|| Error::new("the source is not a stream"))
    }

    pub fn seek(&mut self, start: StreamStart) -> Result<()> {
        self.position = self.stream()?.seek(start)?;
        self.done = self.position;
        Ok(())
    }
}

/// The state of a stream between two rounds, when no morsel is under way.
pub struct Lull {
    pub position: u64,
    /// Records that have arrived and are not read yet.
    pub lag: u64,
    pub caught_up: bool,
    /// Whether the round read or emitted anything.
    pub eventful: bool,
}

/// Goes on until `between` breaks. Without `ticks`, only records move clocks.
pub fn follow(
    driver: &Driver<'_>,
    feed: &mut Feed,
    ticks: bool,
    deliver: &mut Deliver<'_>,
    mut between: impl FnMut(Lull) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut ticked = Instant::now();
    loop {
        let (start, returns) = (feed.position, driver.pipeline.waiting.returns());
        let pause = |position| (driver.pause)(position) || (position > start && ticked.elapsed() >= TICK_EVERY);
        let is_dry = Driver { pause: &pause, ..*driver }.drive(feed, deliver)? == Driven::Exhausted;
        let caught_up = is_dry && feed.stream()?.is_caught_up();
        let mut eventful = feed.position > start || driver.pipeline.waiting.returns() > returns;
        if ticked.elapsed() >= TICK_EVERY {
            ticked = Instant::now();
            if ticks {
                let harvest = driver.tick(caught_up)?;
                eventful |= harvest.is_eventful();
                let _: ControlFlow<()> = deliver(harvest, Mark { position: feed.position, fraction: None })?;
            }
        }
        let lull = Lull { position: feed.position, lag: feed.stream()?.lag()?, caught_up, eventful };
        if between(lull)?.is_break() {
            return Ok(());
        }
        if is_dry {
            feed.stream()?.wait(LONGEST_WAIT)?;
        }
    }
}
