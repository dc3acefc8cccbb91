//! Changing records: `set`, and the steps of a data transform.

mod effects;
mod items;
mod list_steps;
mod program;
mod steps;
mod target;

pub use effects::{Effect, EffectKind, Effects, Performer};
pub use program::Program;
pub use target::{Target, check_size};
