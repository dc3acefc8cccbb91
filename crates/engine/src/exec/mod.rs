//! The executor. A source is cut into morsels, and each thread takes one morsel through the whole graph. Steps that
//! depend on order wait for their turn, so no queue grows and results don't depend on the number of threads.

mod applied;
mod atomic;
mod call;
mod control;
mod driver;
mod dry_run;
mod environment;
mod job;
mod ledger;
mod operator;
mod parameters;
mod pass;
mod pipeline;
mod preview;
mod real_time;
mod reprocess;
mod run;
mod spy;
mod sweep;
mod unsaved;
mod waiting;

pub use applied::{Grouping, Kept};
pub use atomic::Holder;
pub use atomic::{AtomicCall, Hold};
pub use call::{Caller, Signature};
pub use control::{Control, End, Outcome, Progress, RunOptions, Start, Windows};
pub use environment::{Setup, set_up};
pub use job::Job;
pub use operator::{Context, Operator};
pub use parameters::bind as bind_parameters;
pub use pipeline::{Callable, Called};
pub use spy::{Peephole, Seen, Spying};
pub use sweep::{Found, Sweep, Sweeper};
