//! How often a scenario is invoked, and for what.

use std::fmt;
use std::time::Duration;

use benchlab_record::Pass;

use crate::lifecycle::{Lifecycle, Visit, visits};
use crate::plan::{Method, Timing};

/// Reported invocations in each lifecycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    /// With 0, one unreported invocation still fills the caches.
    pub first_use: u32,
    pub cold: u32,
    /// They follow one unreported warm-up.
    pub warm: u32,
    /// They come last, and report only peak memory.
    pub memory: u32,
    /// How often memory is sampled during those.
    pub memory_interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleKind {
    /// Nothing is reported.
    WarmUp,
    Latency,
    Memory,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) lifecycle: Lifecycle,
    pub(super) kind: SampleKind,
    pub(super) iteration: u32,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            first_use: 1,
            cold: 5,
            warm: 20,
            memory: 3,
            memory_interval: Duration::from_millis(10),
        }
    }
}

impl Counts {
    /// A case's own schedule, with an invocation for each process. Warm calls, which a case makes
    /// in every timing process, here follow the last.
    pub(super) fn steps(self) -> impl Iterator<Item = Step> {
        let method = Method::Time(Timing {
            first_use: self.first_use,
            replicates: self.cold,
            resources: self.memory,
            ..Timing::default()
        });
        let steps = visits(&method).into_iter().map(Step::from);
        let (creating, memory): (Vec<_>, Vec<_>) =
            steps.partition(|step| step.lifecycle != Lifecycle::Warm);
        let warm = |kind, count| {
            (0..count).map(move |iteration| Step {
                lifecycle: Lifecycle::Warm,
                kind,
                iteration,
            })
        };
        (creating.into_iter())
            .chain(warm(SampleKind::WarmUp, self.warm.min(1)))
            .chain(warm(SampleKind::Latency, self.warm))
            .chain(memory)
    }
}

impl From<Visit> for Step {
    fn from(visit: Visit) -> Self {
        let (lifecycle, kind) = match visit.pass {
            Pass::FirstUse if visit.is_reported => (Lifecycle::FirstUse, SampleKind::Latency),
            Pass::FirstUse => (Lifecycle::FirstUse, SampleKind::WarmUp),
            Pass::Timing | Pass::Verify => (Lifecycle::Cold, SampleKind::Latency),
            Pass::Resources => (Lifecycle::Warm, SampleKind::Memory),
        };
        Self {
            lifecycle,
            kind,
            iteration: visit.index,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            SampleKind::WarmUp => "warm-up",
            SampleKind::Latency => "latency",
            SampleKind::Memory => "memory",
        };
        write!(formatter, "{} {kind} {}", self.lifecycle, self.iteration)
    }
}
