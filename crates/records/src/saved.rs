//! Values written one after another, for the state that operators keep on disk.

use flowloom_model::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn put(out: &mut Vec<u8>, value: &impl Serialize) {
    *out = postcard::to_extend(value, std::mem::take(out)).expect("state has only plain values and sized collections");
}

/// Reads the next value, and leaves `bytes` after it.
pub fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    let (value, rest) =
        postcard::take_from_bytes(bytes).map_err(|error| Error::new(error).within("the saved state is damaged"))?;
    *bytes = rest;
    Ok(value)
}
