//! Files, tables and stores behind the engine's `Host`: what a run may touch, and how its writes become durable.

mod address;
mod call_host;
mod file_remote;
mod file_sinks;
mod file_source;
mod journal;
mod locate;
mod models;
mod outbox;
mod outside;
mod patience;
mod read_host;
mod remote;
mod remote_stream;
mod run_host;
pub mod secrets;
mod stream_source;
mod surroundings;
mod table_io;
mod table_reader;
mod tables;
pub mod trust;
mod turns;

pub use call_host::{CallHost, CommitError, Committer, Mark};
pub use file_remote::{is_address, probe_files};
pub use file_source::InputFile;
pub use flowloom_connectors::{Probe, Shape};
pub use journal::{Journal, RunLock, shape_at};
pub use locate::embedded_table;
pub use outbox::{CommitStep, StepWatcher};
pub use read_host::ReadHost;
pub use remote::probe;
pub use run_host::{Group, RunHost, RunSettings};
pub use surroundings::{Clock, InputData, Receiver, Surroundings};
pub use trust::Trust;
pub use turns::{TURN_RETRY, Turns};
