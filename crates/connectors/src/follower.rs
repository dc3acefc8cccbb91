//! What the host asks of a reader of an outside stream.

use std::sync::Arc;
use std::time::Duration;

use flowloom_model::Result;
use flowloom_records::stream::Morsel;
use flowloom_store::target::{Parcel, Receipt};

use crate::{Attempt, RemoteTable};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Beginning<'a> {
    /// For a preview: at the oldest record, in the same order each time, and no further than what is there now.
    Present,
    Oldest,
    /// After all that is there.
    Newest,
    /// What [`Follower::state`] gave at a checkpoint.
    Saved(&'a [u8]),
}

/// Given to a run that keeps no state of its own, and so can share a stream's partitions with its like.
#[derive(Debug, Clone)]
pub struct Sharing {
    /// The same for all runs that do the same work, on any machine.
    pub group: String,
    /// Tells the run from all others, and is the same when it is continued.
    pub member: String,
    /// Whether it was told to start over, which it can't while others go on.
    pub restarts: bool,
}

/// Records of one partition.
pub struct Arrivals {
    pub morsel: Morsel,
    /// A number for each record that is the same whenever it is read. Draws and idempotency keys depend on it.
    pub identities: Vec<u64>,
}

/// Rows that go out in one transaction with the position of the stream that they were made from.
pub struct Carried<'a> {
    pub to: Arc<dyn RemoteTable>,
    pub parcel: &'a Parcel,
    pub payload: &'a [u8],
}

pub trait Follower: Send {
    /// What is at hand, which may be nothing although more is on its way. After a passing trouble it is called again.
    fn next(&mut self, wanted_rows: usize) -> Attempt<Option<Arrivals>>;

    /// Whether the server has answered, and all that it had then has been handed out.
    fn is_caught_up(&self) -> bool;

    /// How many records are known to wait. It uses no network.
    fn lag(&self) -> u64;

    /// Returns when there may be records, and after `longest` at the latest.
    fn wait(&mut self, longest: Duration) {
        std::thread::sleep(longest);
    }

    /// Where it is after all that it has handed out. It goes into each checkpoint, and is never empty.
    fn state(&self) -> Result<Vec<u8>>;

    /// Whether it can't go on until [`Follower::saved`] has been called.
    fn wants_checkpoint(&self) -> bool {
        false
    }

    /// Whether rows for this destination are to come through [`Follower::saved`], in place of being delivered.
    fn carries(&self, _to: &dyn RemoteTable) -> bool {
        false
    }

    /// Called when a checkpoint with its state is durable and all other writes are delivered. It gives a receipt for
    /// each of `carried`, which may come again as a parcel does.
    fn saved(&mut self, _carried: &[Carried<'_>]) -> Attempt<Vec<Receipt>> {
        Ok(Vec::new())
    }
}
