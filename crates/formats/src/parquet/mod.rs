//! Parquet, through Arrow's reader and column writers.

pub(crate) mod conform;
mod packing;
mod pages;
mod read;
mod write;

pub use read::{ParquetFile, ParquetSource};
pub use write::ParquetEncoder;
