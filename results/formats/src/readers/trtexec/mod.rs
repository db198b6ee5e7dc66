//! TensorRT's trtexec: what it prints, and what `--exportTimes` writes.

pub(super) mod log;
mod name;
pub(super) mod times;
