//! Tells the faults that are worth waiting out from those that are not.

use std::fmt::Display;
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub type Attempt<T> = Result<T, Trouble>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// The server is gone, starting or busy, so the same call may work later.
    Passing(Error),
    Lasting(Error),
}

impl Trouble {
    pub fn passing(reason: impl Display) -> Self {
        Self::Passing(Error::new(reason))
    }

    pub fn lasting(reason: impl Display) -> Self {
        Self::Lasting(Error::new(reason))
    }

    pub fn within(self, place: impl Display) -> Self {
        match self {
            Self::Passing(error) => Self::Passing(error.within(place)),
            Self::Lasting(error) => Self::Lasting(error.within(place)),
        }
    }

    /// Repeats an attempt, with growing pauses, until it works, fails for good or has failed for `patience`.
    pub fn wait_out<T>(
        patience: Duration,
        is_stopped: impl Fn() -> bool,
        mut attempt: impl FnMut() -> Attempt<T>,
    ) -> Result<T> {
        let (mut first_failure, mut pause) = (None, FIRST_PAUSE);
        loop {
            match attempt() {
                Err(Self::Passing(_))
                    if first_failure.get_or_insert_with(Instant::now).elapsed() < patience && !is_stopped() =>
                {
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                ended => return Ok(ended?),
            }
        }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Self {
        let (Trouble::Passing(error) | Trouble::Lasting(error)) = trouble;
        error
    }
}
