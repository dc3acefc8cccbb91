//! Every operation that a user can ask for, once, with no transport.

pub mod add;
pub mod api;
pub mod calls;
mod config;
pub mod connect;
mod designer;
mod examples;
pub mod history;
mod inbox;
mod names;
pub mod project;
mod remote_files;
mod rename;
pub mod runs;
pub mod targets;
pub mod testing;
pub mod transfer;

pub use designer::{App, Listener, Listening, Shell};
pub use flowloom_store::project::Imported;
pub use project::Project;
