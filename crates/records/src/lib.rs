//! Batches of records on Arrow, their text and JSON forms, and the traits between the engine and the outside world.

pub mod allowance;
pub mod arrays;
mod batch;
pub mod builder;
mod carried;
mod column;
pub mod cut;
pub mod date_pattern;
pub mod history;
pub mod host;
mod ids;
pub mod json_read;
pub mod json_write;
pub mod models;
pub mod outside;
pub mod saved;
pub mod scalar_read;
pub mod scalar_write;
pub mod spelling;
pub mod stream;
mod turn;
pub mod wide;

pub use batch::Batch;
pub use carried::Carried;
pub use column::{Column, Rows, Selection};
pub use ids::{Ids, Repeats, mix, mix_text};
pub use turn::{Turn, Turnstile};

/// Turns an error of Arrow's into ours. They arise only past its size limits, and end the run.
pub fn arrow_error(error: arrow::error::ArrowError) -> flowloom_model::Error {
    flowloom_model::Error::new(error)
}
