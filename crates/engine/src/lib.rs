//! Checks rules into plans, and runs plans. One planning step gives the markers, the schemas and the operators, so the
//! designer and a run can't disagree.

mod activity;
mod assist;
mod business;
mod calls;
mod cases;
mod checker;
mod computed;
mod data_sets;
mod events;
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
mod strategies;
#[cfg(test)]
mod tests;
mod text;
pub mod view;

pub use checker::Checker;
pub use events::{Bench, BenchRequest};
pub use exec::{Called, Caller, Control, End, Job, Outcome, Progress, RunOptions, Signature, Start, Windows};
pub use flowloom_text::{IntentAccuracy, Loading};
pub use kind::palette;
pub use strategies::adaptive::{ContextReport, ModelCache, model_reports};
pub use strategies::preview::Customers;
pub use text::TextTrial;
pub use view::*;
