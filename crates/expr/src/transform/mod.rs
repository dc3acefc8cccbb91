//! Changing records: `set`, and the steps of a data transform.

mod items;
mod list_steps;
mod program;
mod steps;
mod target;

pub use program::Program;
pub use target::{Target, check_size};
