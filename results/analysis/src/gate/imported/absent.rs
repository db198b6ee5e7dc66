//! Imported benchmarks whose newest result is a failure, is blank, or is missing from its run.

use std::collections::{BTreeMap, HashMap};

use benchlab_gates::{Gate, GateRow, Verdict};
use benchlab_record::Status;

use crate::gate::picks::Picks;
use crate::history::{Failure, History, Omission, Point, SeriesKey};

/// A host and a benchmark.
pub(super) type Name<'a> = (&'a str, &'a str);

pub(super) struct Absence<'a> {
    pub status: Status,
    pub reason: String,
    pub row: GateRow,
    /// The metrics that it concerns, where `None` stands for all.
    metrics: Vec<Option<&'a str>>,
}

/// `baseline` holds only what forms baselines.
pub(super) fn find<'a>(picks: &Picks<'a>, baseline: &History) -> BTreeMap<Name<'a>, Absence<'a>> {
    let mut absences = omitted(picks, baseline);
    let has_value = |failure: &Failure| {
        let mut keys = (picks.history.named(&failure.benchmark).iter()).map(|series| &series.key);
        let metric = failure.metric.as_ref();
        keys.any(|key| key.host == failure.host && metric.is_none_or(|own| *own == key.metric))
    };
    // A blank row matters only where an older value would pass in its place.
    let mut failures: Vec<_> = picks.failures.iter().copied().collect();
    failures.retain(|failure| failure.status.is_failure() || has_value(failure));
    // The newest of the worst speaks for its benchmark.
    failures.sort_by_key(|failure| failure.status.is_failure());
    for failure in failures {
        let Failure {
            benchmark,
            host,
            reason,
            ..
        } = failure;
        let row = if failure.status.is_failure() {
            let detail = format!("failed in the tool it was imported from: {reason}");
            GateRow::new(benchmark, host, Gate::Status, Verdict::Fail, detail)
        } else {
            GateRow::new(
                benchmark,
                host,
                Gate::Presence,
                Verdict::Inconclusive,
                reason,
            )
        };
        let name = (host.as_str(), benchmark.as_str());
        let mut metrics = absences.remove(&name).map_or(Vec::new(), |own| own.metrics);
        metrics.push(failure.metric.as_deref());
        let absence = Absence {
            status: failure.status,
            reason: reason.clone(),
            row,
            metrics,
        };
        absences.insert(name, absence);
    }
    absences
}

impl Absence<'_> {
    pub(super) fn concerns(&self, key: &SeriesKey) -> bool {
        let fits = |metric: &Option<&str>| metric.is_none_or(|metric| metric == key.metric);
        self.metrics.iter().any(fits)
    }
}

/// A benchmark is missing if one that ran beside it last time has run again. So files that hold
/// different benchmarks say nothing of each other.
fn omitted<'a>(picks: &Picks<'a>, baseline: &History) -> BTreeMap<Name<'a>, Absence<'a>> {
    let history = picks.history;
    // By source: what the newest run of one of its benchmarks makes of an omission.
    let mut rerun = HashMap::new();
    for (place, newest) in &picks.points {
        let facts = history.source(newest).imported.as_ref();
        if let Some(omission) = facts.and_then(|facts| facts.omission) {
            let sources = history.series[*place]
                .points
                .iter()
                .map(|point| point.source);
            let earlier = sources.filter(|source| *source < newest.source);
            rerun.extend(earlier.map(|source| (source, omission)));
        }
    }
    let omitted = |(place, point): (&usize, &&Point)| {
        let (key, omission) = (&history.series[*place].key, rerun.get(&point.source)?);
        let siblings = history.named(&key.benchmark).iter();
        let mut siblings = siblings.filter(|series| series.key.host == key.host);
        let has_run = siblings.any(|series| {
            let last = series.points.last();
            last.is_some_and(|last| last.source > point.source)
        });
        // One that only another branch has is not expected anywhere else.
        baseline.find(key).filter(|_| !has_run)?;
        let (verdict, cause) = match omission {
            Omission::Failure => (Verdict::Fail, "which leaves out a test that fails"),
            Omission::Doubt => (Verdict::Inconclusive, "and may have failed"),
        };
        let reason = format!(
            "was last imported for {}, and is missing from a later run of its tool, {cause}; \
             if that is meant, `benchlab mark retire` or `mark join` it",
            history.source(point).label()
        );
        let absence = Absence {
            status: Status::Skipped,
            row: GateRow::new(&key.benchmark, &key.host, Gate::Presence, verdict, &reason),
            reason,
            metrics: vec![None],
        };
        Some(((key.host.as_str(), key.benchmark.as_str()), absence))
    };
    picks.points.iter().filter_map(omitted).collect()
}
