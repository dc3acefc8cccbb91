//! Checks rules into plans, and runs plans. One planning step gives the markers, the schemas and the operators, so the
//! designer and a run can't disagree.

mod assist;
mod business;
mod checker;
mod computed;
mod data_sets;
mod exec;
mod graph;
mod kind;
mod mapping;
mod matching;
mod plan;
mod rules;
mod shapes;
mod site;
mod sorting;
#[cfg(test)]
mod tests;
pub mod view;

pub use checker::Checker;
pub use exec::{Called, Caller, Control, End, Job, Outcome, Progress, RunOptions, Signature, Start, Windows};
pub use kind::palette;
pub use view::*;
