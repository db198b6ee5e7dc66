//! What a gate can say, and one gate's row.

use std::fmt;

use benchlab_record::{FindingResult, Position};
use serde::{Deserialize, Serialize};

use crate::Gate;
use crate::document::{Cell, Tone};

/// Ordered from least to most in need of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Skipped,
    Improved,
    NoBaseline,
    Inconclusive,
    Suspect,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GateRow {
    /// A case's id, an engine's name, or [`Self::WHOLE_HOST`].
    pub case: String,
    pub host: String,
    pub gate: Gate,
    pub verdict: Verdict,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    #[serde(flatten)]
    pub history: Option<HistoryCheck>,
}

/// A value against its own past, in the metric's unit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HistoryCheck {
    pub baseline: f64,
    pub value: f64,
    /// A value beyond it is at least suspect.
    pub limit: f64,
    pub unit: String,
    /// From the baseline to the value. Absent where the baseline is zero.
    pub percent: Option<f64>,
    /// The same change, positive when it is for the worse.
    pub worsening: f64,
    /// The smallest change that one run alone can show.
    pub detectable_percent: Option<f64>,
    /// The last few values, ending with this one.
    pub recent: Vec<f64>,
    /// Present if the series began clearly better than its baseline, and no level was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_runs: Option<FirstRuns>,
    /// The reason given when this run's level was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
    /// What measuring again gave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub confirmations: Vec<f64>,
    /// Whether this is the first sight of a move, which measuring again could still refute.
    #[serde(skip)]
    pub unconfirmed: bool,
    /// What `mark accept` would record.
    #[serde(skip)]
    pub level: AcceptedLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FirstRuns {
    pub count: usize,
    /// Their median.
    pub value: f64,
}

/// A level that a person has made the baseline of one series. Marks store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AcceptedLevel {
    pub benchmark: String,
    pub metric: String,
    pub host: String,
    /// Absent in the earliest marks, which hold for every series of their name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Variant>,
    /// The position of the run that was accepted.
    pub at: Position,
    pub value: f64,
}

/// What tells apart the series of one benchmark, metric and host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub device: Option<String>,
    pub unit: String,
    pub method: Option<u32>,
}

impl Verdict {
    pub fn fails(self, strict: bool) -> bool {
        self >= if strict { Self::NoBaseline } else { Self::Fail }
    }

    pub fn cell(self) -> Cell {
        let tone = match self {
            Self::Pass => Tone::Good,
            Self::Improved => Tone::Strong,
            Self::Skipped | Self::NoBaseline => Tone::Faint,
            Self::Inconclusive | Self::Suspect => Tone::Warning,
            Self::Fail => Tone::Bad,
        };
        Cell::new(self.to_string(), tone)
    }
}

impl From<FindingResult> for Verdict {
    fn from(result: FindingResult) -> Self {
        match result {
            FindingResult::Held => Self::Pass,
            FindingResult::NotMade => Self::Skipped,
            FindingResult::Doubtful => Self::Inconclusive,
            FindingResult::Broken => Self::Fail,
        }
    }
}

impl GateRow {
    /// Stands in place of a case, for a gate on a whole host.
    pub const WHOLE_HOST: &str = "*";

    pub fn new(
        case: &str,
        host: &str,
        gate: Gate,
        verdict: Verdict,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            case: case.to_owned(),
            host: host.to_owned(),
            gate,
            verdict,
            detail: detail.into(),
            metric: None,
            history: None,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
