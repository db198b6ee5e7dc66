//! The gates, and the names that they have in tables and JSON.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    /// The case ran to its end.
    Status,
    /// The case's answers are within their tolerance.
    Parity,
    /// The same input gave the same bytes.
    Determinism,
    /// A kernel compiles. It is judged where no device can run the kernel.
    Compile,
    /// Another check that the runner made and named, such as the validation of a shader.
    Finding(String),
    /// The metric with this name keeps to its budget.
    Budget(String),
    /// Each engine and host that was named or required measured something.
    AskedFor,
    /// The run was not interrupted.
    Run,
    /// The second side of a comparison is no slower than the first.
    Compare,
    /// The metric with this name is no worse than its baseline.
    History(String),
    /// A case that used to be measured still is.
    Presence,
    /// A case that used to be checked still is.
    StillChecked,
    /// No more of a model's nodes run off its device than before.
    Placement,
    /// The store can be read.
    Readable,
}

impl Gate {
    /// The gate that judges the record's finding with this name.
    pub fn of_finding(name: &str) -> Self {
        match name {
            "determinism" => Self::Determinism,
            _ => Self::Finding(name.to_owned()),
        }
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Status => "status",
            Self::Parity => "parity",
            Self::Determinism => "determinism",
            Self::Compile => "compile",
            Self::Finding(name) | Self::Budget(name) => name,
            Self::AskedFor => "asked-for",
            Self::Run => "run",
            Self::Compare => "compare",
            Self::History(metric) => return write!(formatter, "history:{metric}"),
            Self::Presence => "presence",
            Self::StillChecked => "still-checked",
            Self::Placement => "placement",
            Self::Readable => "readable",
        })
    }
}

impl Serialize for Gate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
