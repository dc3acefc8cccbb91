//! Checks rules into plans, and runs plans. One planning step gives the markers, the schemas and the operators, so the
//! designer and a run can't disagree.

mod activity;
mod assist;
mod business;
mod calls;
mod cases;
mod checker;
pub mod compare;
mod computed;
mod data_sets;
mod events;
mod exec;
mod explain;
mod graph;
mod guarantee;
mod kind;
mod mapping;
mod matching;
mod plan;
pub mod profile;
pub mod references;
mod rules;
mod shapes;
mod shown_scopes;
mod site;
mod sorting;
mod strategies;
mod supply;
pub mod testing;
#[cfg(test)]
mod tests;
mod text;
mod value_at;
pub mod view;

pub use checker::Checker;
pub use data_sets::inner_names::Relabelling;
pub use events::{Bench, BenchRequest};
pub use exec::Sweeper;
pub use exec::{Called, Caller, Control, End, Job, Outcome, Progress, RunOptions, Signature, Start, Windows};
pub use exec::{Grouping, Kept};
pub use explain::{Change, Decision, Explanation, Factor, Fate, Offer, Question, Step, Story};
pub use flowloom_text::{IntentAccuracy, Loading};
pub use kind::palette;
pub use strategies::adaptive::{ContextReport, ModelCache, model_reports};
pub use strategies::funnel::{Audience, Funnel};
pub use strategies::preview::Customers;
pub use supply::{fed_by, has_samples};
pub use text::TextTrial;
pub use value_at::Specimen;
pub use view::*;
