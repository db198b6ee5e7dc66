//! A mix is a group of models that take load together, and that have numbers only together.

use std::time::Duration;

use benchlab_engine::remote::Dialect;
use benchlab_record::{FindingResult, Outcome};
use serde::{Deserialize, Serialize};

/// One model's part in a mix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// The jobs of one mix share this number, and are adjacent in their plan.
    pub mix: usize,
    /// The length of each timed stretch, which is the same for the whole mix.
    pub duration: Duration,
    /// The model's id and dialect on a private server.
    pub id: u32,
    pub dialect: Dialect,
    pub traffic: Traffic,
}

/// How requests are sent to one model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    pub connections: usize,
    pub arrivals: Arrivals,
    /// If set, the rate is only where the search for the highest that keeps this p99 starts.
    pub sought_p99: Option<Duration>,
}

/// Rates are requests a second, over all of a model's connections.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arrivals {
    /// Each connection sends as soon as it has its reply.
    Closed,
    Constant(f64),
    Poisson(f64),
}

impl Arrivals {
    pub fn rate(self) -> Option<f64> {
        match self {
            Self::Closed => None,
            Self::Constant(rate) | Self::Poisson(rate) => Some(rate),
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        match self {
            Self::Closed => Self::Closed,
            Self::Constant(rate) => Self::Constant(rate * factor),
            Self::Poisson(rate) => Self::Poisson(rate * factor),
        }
    }
}

/// Whether one model's outcome stops its whole mix. A broken finding does, because failed
/// requests are all that a client sees of a model that dies on another server.
pub fn is_ended_by(outcome: &Outcome) -> bool {
    let mut findings = outcome.evidence().into_iter().flat_map(|all| &all.findings);
    outcome.status().is_failure() || findings.any(|finding| finding.result == FindingResult::Broken)
}

/// Takes the numbers from the models that outlived a neighbour, because they ran with less
/// company than their series stands for.
pub(crate) fn skip_survivors(ids: &[&str], outcomes: &mut [Outcome]) {
    let failed = outcomes.iter().position(|one| one.status().is_failure());
    let Some(culprit) = failed.or(outcomes.iter().position(is_ended_by)) else {
        return;
    };
    for outcome in outcomes {
        if outcome.status().has_answer() && (failed.is_some() || !is_ended_by(outcome)) {
            *outcome = skipped_for(ids[culprit]);
        }
    }
}

pub(crate) fn skipped_for(neighbour: &str) -> Outcome {
    Outcome::Skipped {
        reason: format!("its neighbour {neighbour} failed, so the whole mix was not measured"),
    }
}
