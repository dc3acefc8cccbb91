//! What the designer needs to edit and show expressions.

mod completion;
mod rows;
mod summary;

pub use completion::{Completion, CompletionKind, Completions, complete};
pub use rows::{ConditionOperator, ConditionRow, ConditionRows, condition_rows, condition_text};
pub use summary::summary;
