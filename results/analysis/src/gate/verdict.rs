//! What a gate can say, and one gate's row.

use std::fmt;

use serde::Serialize;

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
    /// A case's id, or an engine's name or `*` for a gate on a whole engine or host.
    pub case: String,
    pub host: String,
    /// A budget has its metric's name, and a history gate `history:` and that name.
    pub gate: String,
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
    pub level: crate::history::AcceptedLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FirstRuns {
    pub count: usize,
    /// Their median.
    pub value: f64,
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

impl GateRow {
    pub fn new(
        case: &str,
        host: &str,
        gate: &str,
        verdict: Verdict,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            case: case.to_owned(),
            host: host.to_owned(),
            gate: gate.to_owned(),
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
