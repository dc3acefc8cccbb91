//! Models that learn one proposition's propensity from its responses.

mod bayes;
mod bins;
mod boosting;
mod counts;
mod follow;
mod model;
mod predictors;
mod report;
mod sample;
mod scorer;
#[cfg(test)]
mod tests;

pub use model::{Changes, Model, Response};
pub use predictors::{Method, Predictors, Settings};
pub use report::{AucPoint, BinReport, CalibrationPoint, ModelReport, PredictorReport};
pub use scorer::Scorer;
