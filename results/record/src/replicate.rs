//! What one fresh process found. A failure is a result, and only a checked run has samples.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Measurement;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replicate {
    /// The id of its case.
    pub case: String,
    pub pass: Pass,
    /// Counts from 0 within the case and pass.
    pub index: u32,
    pub started: Timestamp,
    pub outcome: Outcome,
}

/// What a process was started for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pass {
    /// To its first answer, with empty caches, which it fills.
    FirstUse,
    /// To its first answer with filled caches, then warm calls.
    Timing,
    /// Memory, power and profile, apart so that they disturb no timing.
    Resources,
    /// Answers and determinism, with no timing.
    Verify,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Outcome {
    Measured {
        measurements: Vec<Measurement>,
        evidence: Box<Evidence>,
    },
    Verified {
        evidence: Box<Evidence>,
    },
    Wrong(Mismatch),
    Invalid {
        reason: String,
    },
    Unsupported {
        reason: String,
    },
    Unavailable {
        reason: String,
    },
    /// As `Unavailable`, for a kernel that `verify` could at least compile.
    Compiled {
        reason: String,
        report: String,
    },
    Skipped {
        reason: String,
    },
    Crashed {
        reason: String,
        log_tail: String,
    },
    TimedOut {
        reason: String,
        log_tail: String,
    },
    Lost {
        reason: String,
    },
}

/// Ordered from best to worst; a case has the worst status of its replicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Measured,
    Verified,
    Skipped,
    Unsupported,
    Unavailable,
    Lost,
    TimedOut,
    Crashed,
    Invalid,
    Wrong,
}

/// What stands beside the numbers of a process that gave right answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The largest difference from the reference, as a share of what the tolerance allows there.
    pub worst_error: Option<f64>,
    /// The largest difference from the reference, in the output's own unit.
    pub worst_difference: Option<f64>,
    /// By output, the tolerance that was worked out for it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tolerance: BTreeMap<String, Allowance>,
    /// Why passing the check does not show that the answers are right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// Whether the process timed a case that had already been found wrong, and checked nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_known_wrong: bool,
    /// Of the outputs for the first set of inputs, at each check.
    pub output_hashes: Vec<String>,
    pub findings: Vec<Finding>,
    /// Metrics that could not be measured, each with the reason.
    pub absent: BTreeMap<String, String>,
    /// Libraries loaded, instruction sets, placement of nodes and the like.
    pub details: BTreeMap<String, String>,
    pub notes: Vec<String>,
    pub profile: Vec<Step>,
}

/// The tolerance that one output was checked with. An element may be off by
/// `absolute + relative × |expected| + max(scale, noise) × rms(expected)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub absolute: f64,
    pub relative: f64,
    pub scale: f64,
    /// What the way in which the reference amplifies rounding calls for.
    pub noise: f64,
    /// The most that the rms of the errors may be, as a share of the output's rms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rms: Option<f64>,
    /// The most that any element may be off, where the rest would admit another input's answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ceiling: Option<f64>,
}

/// The result of a check that only the runner can make. It becomes a gate of this name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub result: FindingResult,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FindingResult {
    Held,
    NotMade,
    /// The check found something that stops nothing here, but is no pass either.
    Doubtful,
    Broken,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub operation: String,
    pub nanoseconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mismatch {
    /// Names the output, the index and both values.
    pub reason: String,
    /// The folder on the measuring host that holds the wrong and the expected outputs.
    pub saved: Option<String>,
}

impl Outcome {
    pub fn status(&self) -> Status {
        match self {
            Self::Measured { .. } => Status::Measured,
            Self::Verified { .. } => Status::Verified,
            Self::Wrong(_) => Status::Wrong,
            Self::Invalid { .. } => Status::Invalid,
            Self::Unsupported { .. } => Status::Unsupported,
            Self::Unavailable { .. } | Self::Compiled { .. } => Status::Unavailable,
            Self::Skipped { .. } => Status::Skipped,
            Self::Crashed { .. } => Status::Crashed,
            Self::TimedOut { .. } => Status::TimedOut,
            Self::Lost { .. } => Status::Lost,
        }
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        match self {
            Self::Measured { evidence, .. } | Self::Verified { evidence } => Some(evidence),
            _ => None,
        }
    }

    pub fn measurements(&self) -> &[Measurement] {
        match self {
            Self::Measured { measurements, .. } => measurements,
            _ => &[],
        }
    }

    /// Why there is no number.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Measured { .. } | Self::Verified { .. } => None,
            Self::Wrong(Mismatch {
                reason,
                saved: Some(folder),
            }) => Some(format!("{reason}; outputs saved in {folder}")),
            Self::Crashed { reason, log_tail } | Self::TimedOut { reason, log_tail }
                if !log_tail.is_empty() =>
            {
                Some(format!("{reason}\n{log_tail}"))
            }
            Self::Wrong(Mismatch { reason, .. })
            | Self::Invalid { reason }
            | Self::Unsupported { reason }
            | Self::Unavailable { reason }
            | Self::Compiled { reason, .. }
            | Self::Skipped { reason }
            | Self::Crashed { reason, .. }
            | Self::TimedOut { reason, .. }
            | Self::Lost { reason } => Some(reason.clone()),
        }
    }
}

impl Status {
    pub fn has_answer(self) -> bool {
        matches!(self, Self::Measured | Self::Verified)
    }

    /// Whether this alone fails the run.
    pub fn is_failure(self) -> bool {
        self >= Self::Lost
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
