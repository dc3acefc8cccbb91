//! What differs between rules, and how two edits of them combine. Nothing here does I/O.

mod conflict;
mod diff;
mod graph;
mod merge;
mod merge_lists;
mod pairing;
mod remarks;
mod table;
#[cfg(test)]
mod tests;
mod value;

pub use self::conflict::{Conflict, Keep, conflicts, resolve};
pub use self::diff::{Difference, Mark, RuleDiff, diff, diff_rule};
pub use self::merge::{merge, merge_rule};
pub(crate) use self::pairing::{distance, renamed};
pub use self::remarks::remarks;
pub(crate) use self::value::{same_rule, title_of, without_samples};
