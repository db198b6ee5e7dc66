//! Everything that a store knows about series, in memory.

mod code;
mod imported;
mod mark;
mod marks;
mod merge;
mod remeasured;
mod selector;
mod series;
mod source;

use std::collections::HashMap;

pub use benchlab_formats::{DETACHED, Failure, ImportFacts, Omission};
pub use benchlab_gates::{AcceptedLevel, Variant};
pub use benchlab_record::Position;
use benchlab_record::Purpose;
use rayon::prelude::*;
use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) use code::is_hash;
pub use mark::{Action, Mark, RetiredCase};
pub(crate) use marks::Marks;
pub(crate) use merge::Contexts;
use remeasured::Remeasured;
pub use selector::{Filter, Pattern, Selector};
pub use series::{MeasuredCase, Point, Series, SeriesKey};
pub(crate) use source::horizon;
pub use source::{Context, DRIVER, PartFacts, Source};

use crate::store::Damage;

/// The branches that form baselines when the settings name none.
pub const USUAL_BRANCHES: [&str; 2] = ["main", "master"];

#[derive(Clone, Debug, Default)]
pub struct History {
    /// By benchmark, metric and host.
    pub series: Vec<Series>,
    /// Oldest first. Filters drop points, never sources, so that places stay valid.
    pub sources: Vec<Source>,
    pub contexts: Vec<Context>,
    pub failures: Vec<Failure>,
    pub(crate) marks: Marks,
    pub(crate) remeasured: Remeasured,
    /// Files that could not be read. No gate passes while there are any.
    pub damage: Vec<Damage>,
}

impl History {
    pub fn source(&self, point: &Point) -> &Source {
        &self.sources[point.source as usize]
    }

    pub fn context(&self, point: &Point) -> &Context {
        &self.contexts[point.context as usize]
    }

    pub fn find(&self, key: &SeriesKey) -> Option<&Series> {
        let place = self
            .series
            .binary_search_by(|series| series.key.identity().cmp(&key.identity()));
        Some(&self.series[place.ok()?])
    }

    /// The series of one benchmark, on every host.
    pub(crate) fn named(&self, benchmark: &str) -> &[Series] {
        let name = |series: &Series| series.key.benchmark.as_str().cmp(benchmark);
        let rest = &self.series[self.series.partition_point(|series| name(series).is_lt())..];
        &rest[..rest.partition_point(|series| name(series).is_eq())]
    }

    /// Keeps what the filter admits.
    pub fn narrow(&mut self, filter: &Filter) {
        let selector = &filter.selector;
        self.series.retain(|series| selector.admits(&series.key));
        self.failures
            .retain(|failure| selector.admits_id(&failure.benchmark, &failure.host));
        self.keep_sources(|source| filter.admits_time(source.time()));
    }

    /// Keeps the points that form baselines and trends: those of clean, full runs on the main
    /// branch that nobody has set aside.
    pub fn keep_baseline(&mut self, configured_branch: Option<&str>) {
        let branch = self.baseline_branch(configured_branch).map(str::to_owned);
        self.drop_set_aside();
        self.remeasured = Remeasured::collect(self);
        self.keep_sources(|source| source.forms_baseline(branch.as_deref()));
        self.pool_samples();
    }

    /// The configured one, else `main` or `master` if either was measured, else the first measured.
    pub fn baseline_branch<'a>(&'a self, configured: Option<&'a str>) -> Option<&'a str> {
        let full = || (self.sources.iter()).filter(|source| source.purpose() == Purpose::Measure);
        let usual = || {
            USUAL_BRANCHES
                .into_iter()
                .find(|usual| full().any(|source| source.branch() == Some(usual)))
        };
        // After imports that name no branch, the first that does is likely a pull request's, so
        // only the very first import can choose.
        let first = || {
            let measured = full().filter(|source| source.part.is_some());
            let mut branches = measured.chain(full().take(1)).filter_map(Source::branch);
            branches.find(|branch| *branch != DETACHED)
        };
        configured.or_else(usual).or_else(first)
    }

    /// A resumed run stores a host's part again, whole, and only the last attempt counts.
    pub(crate) fn drop_superseded(&mut self) {
        let share = |part: &PartFacts| {
            (
                part.run.clone(),
                part.host.clone(),
                part.purpose,
                part.selection.shard,
            )
        };
        let mut last = HashMap::new();
        for part in self
            .sources
            .iter()
            .filter_map(|source| source.part.as_deref())
            .filter(|part| part.attempt > 0)
        {
            let attempt = last.entry(share(part)).or_default();
            *attempt = part.attempt.max(*attempt);
        }
        if !last.is_empty() {
            let is_last = |part: &PartFacts| {
                last.get(&share(part))
                    .is_none_or(|last| part.attempt == *last)
            };
            self.keep_sources(|source| source.part.as_deref().is_none_or(is_last));
        }
    }

    /// Keeps the points and failures of some sources.
    pub fn keep_sources(&mut self, keep: impl Fn(&Source) -> bool) {
        let kept: Vec<bool> = self.sources.iter().map(keep).collect();
        if kept.contains(&false) {
            let thin =
                |series: &mut Series| series.points.retain(|point| kept[point.source as usize]);
            self.series.par_iter_mut().for_each(thin);
            self.failures
                .retain(|failure| kept[failure.source as usize]);
        }
        self.series.retain(|series| !series.points.is_empty());
    }
}

/// Sixteen hexadecimal digits that depend only on the value's JSON.
pub(crate) fn short_hash(value: &impl Serialize) -> String {
    let text = serde_json::to_vec(value).expect("ids are made from plain data");
    hex::encode(&Sha256::digest(text)[..8])
}
