//! Parquet, through Arrow's reader and column writers.

mod conform;
mod read;
mod write;

pub use read::{ParquetFile, ParquetSource};
pub use write::ParquetEncoder;
