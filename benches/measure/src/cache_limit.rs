//! How large the cache may be, which a runner enforces when its run ends.

use anyhow::{Context, Result, anyhow};
use benchlab_datasets::cache;
use benchlab_record::units::{BYTES, Quantity};

pub const VARIABLE: &str = "BENCHLAB_CACHE_LIMIT";
const DEFAULT: u64 = 10_000_000_000;

/// In bytes.
pub fn read() -> Result<u64> {
    match std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) {
        Some(text) => parse(&text.to_string_lossy()).context(VARIABLE),
        None => Ok(DEFAULT),
    }
}

/// Reads `20 GB`.
pub fn parse(text: &str) -> Result<u64> {
    match Quantity::parse(text) {
        Ok(Quantity {
            value: value @ 0.0..,
            unit,
        }) if unit == BYTES || value == 0.0 => Ok(value as u64),
        _ => Err(anyhow!(
            "`{text}` is not a size; write one such as \"20 GB\""
        )),
    }
}

/// Evicts after `run`, however that ends, so that deleting disturbs none of its timings.
pub fn enforced_after<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
    let (root, limit) = (cache::root()?, read()?);
    let result = run();
    // The run's results are worth more than the room.
    if let Err(error) = cache::trim(&root, limit) {
        eprintln!("the cache could not be trimmed: {error:#}");
    }
    result
}
