//! The raw samples of one metric, and the table of those that the lab measures.

use serde::{Deserialize, Serialize};

use crate::units;

/// Gives each row a variant of [`Metric`], and a constant for its name, by which records key it.
macro_rules! metrics {
    ($($(#[$doc:meta])* $variant:ident, $constant:ident = $name:literal, $unit:expr, $direction:ident;)*) => {
        /// A metric of the lab's own. Engines, scenarios and other tools may add any others.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Metric {
            $($(#[$doc])* $variant,)*
        }

        $($(#[$doc])* pub const $constant: &str = $name;)*

        impl Metric {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn row(self) -> (&'static str, Unit, Direction) {
                match self {
                    $(Self::$variant => ($name, $unit, Direction::$direction),)*
                }
            }
        }
    };
}

metrics! {
    /// The time of one warm call, from inputs in host memory to outputs in host memory.
    Latency, LATENCY = "latency", TIME, LowerIsBetter;
    /// The time by the device's own clock, with inputs resident.
    DeviceTime, DEVICE_TIME = "device-time", TIME, LowerIsBetter;
    /// The time that an engine takes to load a task.
    CreationTime, CREATION_TIME = "creation-time", TIME, LowerIsBetter;
    /// The time of one call, without the loading.
    RunTime, RUN_TIME = "run-time", TIME, LowerIsBetter;
    /// The items done in a second, host to host. It restates the latency.
    Throughput, THROUGHPUT = "throughput", Unit::Rate("items"), HigherIsBetter;

    TimeToFirstToken, TIME_TO_FIRST_TOKEN = "time-to-first-token", TIME, LowerIsBetter;
    TimeBetweenTokens, TIME_BETWEEN_TOKENS = "time-between-tokens", TIME, LowerIsBetter;
    TokensPerSecond, TOKENS_PER_SECOND = "tokens-per-second", Unit::Rate("tokens"), HigherIsBetter;
    /// The prompt's tokens over the time to the first token.
    PromptTokensPerSecond, PROMPT_TOKENS_PER_SECOND = "prompt-tokens-per-second", Unit::Rate("tokens"), HigherIsBetter;
    /// The tokens that the lab counted, whatever the engine says.
    OutputTokens, OUTPUT_TOKENS = "output-tokens", Unit::Plain("tokens"), Neither;

    PeakMemory, PEAK_MEMORY = "peak-memory", SIZE, LowerIsBetter;
    /// The resident memory before the task is loaded, or in a scenario before a call.
    MemoryBefore, MEMORY_BEFORE = "memory-before", SIZE, LowerIsBetter;
    MemoryAfter, MEMORY_AFTER = "memory-after", SIZE, LowerIsBetter;
    /// The buffers that the engine really allocated.
    BufferMemory, BUFFER_MEMORY = "buffer-memory", SIZE, LowerIsBetter;
    /// The most that the process held on its GPU, the context included.
    DeviceMemory, DEVICE_MEMORY = "device-memory", SIZE, LowerIsBetter;
    /// The nodes of a graph that work on its data and ran on another device than the case's.
    NodesElsewhere, NODES_ELSEWHERE = "nodes-elsewhere", Unit::Plain("nodes"), LowerIsBetter;

    /// The power of the whole board, its idle draw included.
    Power, POWER = "power", Unit::Scaled("W"), Neither;
    Energy, ENERGY = "energy-per-call", Unit::Scaled("J"), LowerIsBetter;
    Utilisation, UTILISATION = "utilisation", Unit::Plain("%"), Neither;
    CoreClock, CORE_CLOCK = "core-clock", Unit::Plain("MHz"), Neither;
    MemoryClock, MEMORY_CLOCK = "memory-clock", Unit::Plain("MHz"), Neither;
    Temperature, TEMPERATURE = "temperature", Unit::Plain("°C"), Neither;
}

/// The time from loading to the first answer, with empty caches.
pub const LATENCY_FIRST_USE: &str = "latency.first-use";
/// The time from loading to the first answer, in a new process with filled caches.
pub const LATENCY_COLD: &str = "latency.cold";

const TIME: Unit = Unit::Scaled(units::NANOSECONDS);
const SIZE: Unit = Unit::Scaled(units::BYTES);

/// The unit in which a metric is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A bare number could mean several things, so a budget must give its unit.
    Scaled(&'static str),
    /// A bare number is clear.
    Plain(&'static str),
    /// So many of this noun a second. A workload may name its own items.
    Rate(&'static str),
}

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

impl Metric {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|one| one.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn unit(self) -> Unit {
        self.row().1
    }

    /// Whether the history judges it unless told otherwise. These are measured in every replicate
    /// and restate no other metric. One process or a tail percentile is too noisy for a gate.
    pub fn is_gated(self) -> bool {
        use Metric::*;
        matches!(
            self,
            Latency | DeviceTime | BufferMemory | TimeToFirstToken | TokensPerSecond
        )
    }

    /// Gives the samples this metric's name, unit and direction.
    pub fn measured(self, samples: Vec<f64>) -> Measurement {
        match self.row() {
            (name, Unit::Rate(noun), direction) => {
                Measurement::new(name, &format!("{noun}/s"), direction, samples)
            }
            (name, Unit::Scaled(unit) | Unit::Plain(unit), direction) => {
                Measurement::new(name, unit, direction, samples)
            }
        }
    }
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
