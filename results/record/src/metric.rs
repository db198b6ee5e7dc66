//! The raw samples of one metric, and the names of those that the lab measures.

use serde::{Deserialize, Serialize};

use crate::units;

/// One warm call, from inputs in host memory to outputs in host memory.
pub const LATENCY: &str = "latency";
/// From loading to the first answer, with empty caches.
pub const LATENCY_FIRST_USE: &str = "latency.first-use";
/// From loading to the first answer, in a new process with filled caches.
pub const LATENCY_COLD: &str = "latency.cold";
/// The device's own clock, with inputs resident.
pub const DEVICE_TIME: &str = "device-time";
/// Items a second, host to host. It restates the latency.
pub const THROUGHPUT: &str = "throughput";
pub const PEAK_MEMORY: &str = "peak-memory";
/// The buffers that the engine really allocated.
pub const BUFFER_MEMORY: &str = "buffer-memory";
/// The nodes of a graph that work on its data and ran on another device than the case's.
pub const NODES_ELSEWHERE: &str = "nodes-elsewhere";
pub const TIME_TO_FIRST_TOKEN: &str = "time-to-first-token";
pub const TOKENS_PER_SECOND: &str = "tokens-per-second";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    pub metric: String,
    pub unit: String,
    pub direction: Direction,
    /// In the order taken. Never empty.
    pub samples: Vec<f64>,
    /// Above 1, each sample is the mean of that many very short calls.
    pub calls_per_sample: u32,
    pub stop: Option<Stop>,
    /// Indices of samples taken while the device was throttled or shared. They still count.
    pub disturbed: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    LowerIsBetter,
    HigherIsBetter,
    /// A description, such as a clock rate or a token count, that no gate judges by history.
    Neither,
}

/// Why sampling ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Precision,
    TimeBudget,
    SampleLimit,
    /// It went on until a percentile with a budget was known, or was clearly over the budget.
    Percentile,
}

impl Measurement {
    pub fn new(metric: &str, unit: &str, direction: Direction, samples: Vec<f64>) -> Self {
        Self {
            metric: metric.to_owned(),
            unit: unit.to_owned(),
            direction,
            samples,
            calls_per_sample: 1,
            stop: None,
            disturbed: Vec::new(),
        }
    }

    pub fn nanoseconds(metric: &str, samples: Vec<f64>) -> Self {
        Self::new(
            metric,
            units::NANOSECONDS,
            Direction::LowerIsBetter,
            samples,
        )
    }

    pub fn bytes(metric: &str, bytes: u64) -> Self {
        Self::new(
            metric,
            units::BYTES,
            Direction::LowerIsBetter,
            vec![bytes as f64],
        )
    }
}
