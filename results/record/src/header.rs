//! What is true of a whole part: why it was run, from which sources, on which host.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{FORMAT, METHOD, Selection};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub method: u32,
    pub run: Run,
    /// Rises each time a run is resumed. A later attempt holds all that an earlier one does, and
    /// supersedes it.
    #[serde(default)]
    pub attempt: u32,
    /// Stopped before it had done all that was asked, which fails the `run` gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// Its place among other runs, if its store held a result dated later when it began. One of
    /// the two clocks was wrong, and this run is the newer all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sorts_at: Option<Timestamp>,
    pub host: Host,
    /// Absent where the host died before its runner started.
    pub runner: Option<Runner>,
    /// Every engine that the run would have used, whether or not the host has it.
    pub engines: Vec<EngineReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// Shared by all parts of one invocation.
    pub id: String,
    pub time: Timestamp,
    pub purpose: Purpose,
    /// Decides the order of replicates.
    pub seed: u64,
    pub project: Project,
    pub selection: Selection,
    /// The other options that bear on the results, as typed, such as `--replicates=9`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

/// Only `measure` parts form baselines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Measure,
    Confirm,
    Compare,
    Quick,
    Verify,
}

/// The git state of the project being measured, which need not be the lab's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// Whether tracked files differed from the commit.
    pub dirty: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// The configured name, which identifies series.
    pub name: String,
    /// The machine's own name, which may change from night to night.
    pub node: Option<String>,
    /// Engines whose absence fails the run.
    pub required: Vec<String>,
    /// CPU, cores, memory, OS, kernel and a short list of environment variables.
    pub details: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub version: String,
    pub sha256: String,
    pub opt_level: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineReport {
    pub name: String,
    /// Why it could not run, with the remedy.
    pub unavailable: Option<String>,
}

impl Header {
    /// Of today's format and method, with no runner and no engines yet.
    pub fn new(run: Run, host: Host) -> Self {
        Self {
            format: FORMAT,
            method: METHOD,
            run,
            attempt: 0,
            interrupted: false,
            sorts_at: None,
            host,
            runner: None,
            engines: Vec::new(),
        }
    }
}

impl Run {
    /// Its id sorts by time, and has a random part for hosts that start together.
    pub fn now(purpose: Purpose, project: Project, selection: Selection) -> Self {
        let (time, random) = (Timestamp::now(), RandomState::new().hash_one(()));
        Self {
            id: format!("{}-{:08x}", time.strftime("%Y%m%d-%H%M%S"), random >> 32),
            time,
            purpose,
            seed: random & u64::from(u32::MAX),
            project,
            selection,
            options: Vec::new(),
        }
    }
}
