//! Parquet, through Arrow's reader and column writers.

mod checked;
mod claims;
pub(crate) mod conform;
mod packing;
mod pages;
mod read;
mod reading;
mod shared;
mod write;

pub use read::{ParquetFile, ParquetSource};
pub use write::ParquetEncoder;
