//! The expression language: parsed, typed, and evaluated a column at a time with failures for single rows.

mod aggregate;
mod code;
mod compiler;
mod conversion;
mod editor;
mod frame;
mod functions;
mod kernels;
mod lower;
mod noting;
mod operators;
pub mod prefetch;
mod problems;
mod reasons;
mod rules;
mod selection;
mod slip;
mod stray_keys;
mod syntax;
#[cfg(test)]
mod tests;
mod transform;

pub use aggregate::{Accumulators, Aggregates, Move, WindowAggregates, WindowStates, WindowTotals};
pub use code::Expr;
pub use compiler::{Compiler, MAX_PASSED_ON, Probe, Scope, TOO_MUCH_PASSED_ON, WhenTests};
pub use conversion::{Clash, Conversion, Projection, common_type, united};
pub use editor::{
    Completion, CompletionKind, Completions, ConditionOperator, ConditionRow, ConditionRows, complete, condition_rows,
    condition_text, summary,
};
pub use frame::{Clock, Failures, Frame};
pub use functions::{FunctionHelp, functions};
pub use kernels::order::sort_rows;
pub use rules::Parameters;
pub use selection::{database_column, database_tests, database_total};
pub use stray_keys::stray_keys;
pub use transform::{Effect, EffectKind, Effects, Performer, Program, Target};
