//! What a file says beside its values: where they came from, and what failed.

use benchlab_record::Status;
use serde::{Deserialize, Serialize};

/// The branch of a detached checkout that is no branch's tip. Git allows no branch this name.
pub const DETACHED: &str = "a detached HEAD";

/// A case or an imported benchmark that failed in place of giving a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Failure {
    pub source: u32,
    pub benchmark: String,
    pub host: String,
    /// The one metric that has no value, where its benchmark's others may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    pub status: Status,
    pub reason: String,
}

/// What a file says of one moment, beside its time and commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportFacts {
    pub branch: Option<String>,
    pub dirty: bool,
    /// Whether a row with no commit repeats the one before it, which has the same date.
    pub is_sample: bool,
    pub omission: Option<Omission>,
}

/// What it means when a tool's run lacks a benchmark that its last run had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    /// It may have failed.
    Doubt,
    /// This is how the tool treats every benchmark that fails.
    Failure,
}

impl ImportFacts {
    pub(crate) fn omitting(omission: Omission) -> Self {
        Self {
            omission: Some(omission),
            ..Self::default()
        }
    }
}
